"""The hypothesis of a fault that the history does not hold, learned by hiding faults that it does."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints
from fleetdx.engine.model.model import Model
from fleetdx.engine.verdict.new_fault import NO_NEW_FAULT, signs_of
from fleetdx.training.softmax import fit_softmax
from fleetdx.training.trial import Cases, Tried
from fleetdx.training.tuning import Choosing, Expecting

Run = Callable[[Cases, Callable[[Model], Model]], Tried]  # held-out cases, by their folds' models so changed


def new_fault_odds(run: Run, cases: Cases, truth: Ints, model: Model) -> Floats:
    """A logistic regression for `ok` and one for repairs, as `Fit.new_fault` holds them.

    It tells the held-out cases from the faulty ones among them, diagnosed again with their fault ruled out.
    A share of the faults is ruled out at a time.
    """
    named, group = model.named.naming[truth, :-1], np.arange(len(model.faults)) % Choosing.folds
    tried, weights, is_new = (
        [run(cases, lambda same: same)],
        [cases.weights],
        [np.zeros(len(truth), np.int64)],
    )
    for hidden in (group == at for at in np.unique(group)):
        if len(rows := np.flatnonzero(named @ hidden)):
            tried.append(run(cases.take(rows), lambda whole: _without(whole, hidden)))  # noqa: B023
            weights.append(cases.weights[rows] / named[rows].sum(axis=1))
            is_new.append(np.ones(len(rows), np.int64))
    verdicts = np.array([verdict for one in tried for verdict, _ in one.verdicts])
    signs = np.vstack([signs_of(one.surprise, one.doubt) for one in tried])
    weight, new = np.concatenate(weights) * len(truth), np.concatenate(is_new)
    return np.array(
        [
            _regression(signs[acted], new[acted], weight[acted])
            for acted in (verdicts == "ok", verdicts == "repair")
        ]
    )


def _regression(signs: Floats, is_new: Ints, weights: Floats) -> Floats:
    """No sign may make a new fault less likely. The stand-ins are then made as rare as new faults are."""
    if not is_new.any():
        return np.array(NO_NEW_FAULT[0])
    centres = np.append(0, weights @ signs[:, 1:] / weights.sum())
    inputs = np.stack([0 * signs.T, (signs - centres).T], axis=-1)
    prior = np.zeros(len(centres)), np.eye(len(centres))
    slopes = fit_softmax(inputs, 0.0, is_new, weights, prior, least=NO_NEW_FAULT[0])
    slopes[0] += np.log(Expecting.new_faults) - slopes @ centres
    return slopes


def _without(model: Model, faults: Flags) -> Model:
    """The same model, to which these faults are all but impossible."""
    assert model.calibration
    never, calibration = -1000.0 * faults, model.calibration
    by_outcome = np.outer(never, [1, 0]) if model.per_fault else model.named.naming[:, :-1] @ never
    return replace(
        model,
        calibration=replace(calibration, offsets=calibration.offsets + by_outcome),
        set_priors=replace(model.set_priors, by_fault=model.set_priors.by_fault + never),
    )
