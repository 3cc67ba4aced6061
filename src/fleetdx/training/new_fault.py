"""The hypothesis of a fault that the history does not hold, learned by hiding faults that it does."""

from collections.abc import Callable
from functools import partial
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints
from fleetdx.engine.model.model import Model
from fleetdx.engine.verdict.new_fault import signs_of
from fleetdx.training.softmax import fit_softmax
from fleetdx.training.trial import Cases, Tried
from fleetdx.training.tuning import Choosing, Expecting

Run = Callable[[Cases, Callable[[Model], Model]], Tried]  # held-out cases, by their folds' models so changed


def new_fault_odds(run: Run, cases: Cases, model: Model) -> Floats | None:
    """A logistic regression, with an intercept for `ok` and one for repairs, as `Fit.new_fault` holds it.

    It tells the held-out cases from the faulty ones among them, diagnosed again with a fault of theirs
    ruled out. A share of the faults is ruled out at a time.
    """
    group = {fault: at % Choosing.folds for at, fault in enumerate(model.faults)}
    tried, weights, is_new = (
        [run(cases, lambda same: same)],
        [cases.weights],
        [np.zeros(len(cases.faults), int)],
    )
    for turn in set(group.values()):
        shares = np.array([fmean([group[f] == turn for f in faults] or [0]) for faults in cases.faults])
        if len(rows := np.flatnonzero(shares)):
            hidden = np.array([at == turn for at in group.values()])
            tried.append(run(cases.take(rows), partial(_without, hidden)))
            weights.append((cases.weights * shares)[rows])
            is_new.append(np.ones(len(rows), int))
    verdicts = np.array([verdict for one in tried for verdict, _ in one.verdicts])
    signs = np.vstack([signs_of(one.surprise, one.doubt) for one in tried])
    acted, new = verdicts != "escalate", np.concatenate(is_new)
    if not new[acted].any():
        return None
    inputs = np.column_stack([signs, verdicts == "repair"])[acted]
    *for_ok, of_repair = _regression(inputs, new[acted], np.concatenate(weights)[acted] * len(cases.faults))
    return np.array([for_ok, np.add(for_ok, [of_repair, 0, 0])])


def _regression(inputs: Floats, is_new: Ints, weights: Floats) -> Floats:
    """No sign may make a new fault less likely. The stand-ins are then made as rare as new faults are."""
    centres = np.append(0, weights @ inputs[:, 1:] / weights.sum())
    both = np.stack([0 * inputs.T, (inputs - centres).T], axis=-1)
    prior, least = (np.zeros(len(centres)), np.eye(len(centres))), np.array([-np.inf, 0, 0, -np.inf])
    slopes = fit_softmax(both, 0.0, is_new, weights, prior, least)
    slopes[0] += np.log(Expecting.new_faults) - slopes @ centres
    return slopes


def _without(faults: Flags, model: Model) -> Model:
    """The same model, to which these faults are all but impossible."""
    assert model.calibration
    never, calibration = -1000.0 * faults, model.calibration
    by_outcome = np.outer(never, [1, 0]) if model.per_fault else model.named.naming[:, :-1] @ never
    return replace(
        model,
        calibration=replace(calibration, offsets=calibration.offsets + by_outcome),
        set_priors=replace(model.set_priors, by_fault=model.set_priors.by_fault + never),
    )
