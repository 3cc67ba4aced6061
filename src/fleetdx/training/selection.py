"""Choosing rows, calibration, method and limits by what they cost on held-out cases."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np
from msgspec import structs

from fleetdx.domain.batch import Floats
from fleetdx.engine.methods.exclusive import missing
from fleetdx.engine.methods.per_fault import by_fault
from fleetdx.engine.model.calibration import Calibration
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import Method
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.flat import FlatTable
from fleetdx.engine.tables.symptoms import symptom_table
from fleetdx.evaluation.difference import FEWEST_CASES, Difference
from fleetdx.training.calibration import Target, calibrated, shows_skill
from fleetdx.training.doubles import with_doubles
from fleetdx.training.learners.kinds import Mix
from fleetdx.training.new_fault import new_fault_odds
from fleetdx.training.samples.sample import blanked, spread_over_folds
from fleetdx.training.trial import Cases, Trial, Tried
from fleetdx.training.tuning import Choosing, Expecting

Skill = Literal["shown", "none", "untested"]


@dataclass(frozen=True, eq=False)
class Choice:
    """All that held-out cases decide. `settled` applies it to a fold's model or to the final one."""

    rows: Mix  # none where only the symptoms decide, or the priors
    calibration: Calibration
    skill: Skill
    method: Method = "exclusive"
    trust: float = 1.0
    new_fault: Floats | None = None

    def settled(self, model: Model) -> Model:
        calibration = self.calibration
        if not self.rows:
            calibration = Calibration.plain(len(model.outcomes), calibration.usual)
            weights = model.outcome_priors * model.means.weights.sum()
            if self.skill == "none":
                table = FlatTable.of_priors(weights)
            else:
                table = symptom_table(model.symptoms, model.readings, model.named, weights)
            model = structs.replace(model, parts=[table])
        return structs.replace(
            model,
            calibration=calibration,
            per_fault="per-fault" in self.rows,
            options=structs.replace(model.options, method=self.method),
            set_priors=structs.replace(model.set_priors, trust=self.trust),
            fit=structs.replace(model.fit, new_fault=self.new_fault),
            beats_people=self.skill != "untested",
        )


class Selector:
    """`whole` is the model of every case, as yet without tables."""

    def __init__(self, trial: Trial, cases: Cases, whole: Model, rng: np.random.Generator) -> None:
        self._trial, self._cases, self._whole, self._rng = trial, cases, whole, rng
        position = {outcome: at for at, outcome in enumerate(whole.outcomes)}
        self._truth = np.array([position[faults] for faults in cases.faults])

    def choose(self, mixes: list[Mix], learned_priors: Floats) -> Choice:
        choice = self._cheapest(self._calibrated(mixes, learned_priors), self._cases)
        if choice.skill == "none":
            return replace(choice, rows=())
        cases = with_doubles(self._cases, self._whole, self._rng)
        methods = [
            replace(choice, method=method, trust=trust)
            for method in _methods(self._whole)
            for trust in (Choosing.trusts if method == "sets" else [1.0])
        ]
        choice = self._cheapest(methods, cases)
        if choice.method == "sets" and self._whole.settings.rows == "auto":
            choice = replace(choice, rows=())
        odds = new_fault_odds(partial(self._run, choice), cases, self._whole)
        return replace(choice, new_fault=odds)

    def _calibrated(self, mixes: list[Mix], learned_priors: Floats) -> list[Choice]:
        """Calibrate each mix on the cases as they are, and on copies that have lost readings."""
        cases, model, size = self._cases, self._whole, len(self._cases.bins)
        sent, copies = slice(len(model.readings)), cases.bins.copy()
        lost = self._rng.uniform(0, Expecting.gaps, (size, 1))
        copies[:, sent] = blanked(cases.bins[:, sent], lost, self._rng)
        model.related.forget(copies, cases.bins)
        bins = np.vstack([cases.bins, copies])
        shares = self._trial.shares(cases._replace(bins=bins, folds=np.tile(cases.folds, 2)))
        # An outcome that no other fold holds cannot be diagnosed. It teaches a due humility about new ones,
        # unless there is little else to go by.
        testable = spread_over_folds(self._truth, cases.folds)
        too_few = testable.sum() < FEWEST_CASES
        truth, weights = np.tile(self._truth, 2), np.tile(cases.weights * size * (testable | ~too_few), 2)
        usual = model.fit.importance * (cases.weights @ (cases.bins[:, sent] != UNKNOWN))
        of_outcomes = Target(truth, weights, missing(bins, usual), learned_priors, model.outcome_priors)
        choices = []
        for mix in mixes:
            of_mix, target = [share for kind in mix for share in shares[kind]], of_outcomes
            if "per-fault" in mix:
                of_mix = by_fault(of_mix, len(model.faults))
                target = target.per_fault(model.named.naming[:, :-1])
            calibration = calibrated(of_mix, target, usual)
            if shows_skill(of_mix, target, np.flatnonzero(testable)):
                choices.append(Choice(mix, calibration, "shown"))
            else:
                choices.append(Choice(mix, calibration, "untested" if too_few else "none"))
        return choices

    def _cheapest(self, choices: list[Choice], cases: Cases) -> Choice:
        """Each in turn takes the place of the best so far, if it costs less beyond noise."""
        excess, best = cache(lambda choice: self._run(choice, cases).excess), choices[0]
        for other in choices[1:]:
            if Difference.of(excess(best) - excess(other), cases.weights).beyond_noise:
                best = other
        return best

    def _run(self, choice: Choice, cases: Cases, changed: Callable[[Model], Model] = lambda m: m) -> Tried:
        return self._trial.run(cases, choice.rows, lambda model: changed(choice.settled(model)))


def _methods(model: Model) -> list[Method]:
    if model.settings.method:
        return [model.settings.method]
    if model.settings.per_model:  # these two let a second fault through
        return ["subtract", "sets"]
    return ["exclusive", "sets", "subtract"] if len(model.faults) > 1 else ["exclusive", "sets"]
