"""From beliefs to verdicts: the choice of least cost, unless something sends the case to a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.beliefs import Beliefs
from fleetdx.bayes.compiled import Array, compiled
from fleetdx.bayes.evidence import Answers, Evidence
from fleetdx.bayes.fit import Misfit, misfit
from fleetdx.bayes.model import Model
from fleetdx.bayes.unseen import Unseen
from fleetdx.bayes.verdict import Chooser
from fleetdx.costs import Costs
from fleetdx.messages import Reason, Verdict
from fleetdx.names import Faults, key

# `Unseen` gives the code of a poor fit.
_REASONS: list[Reason | None] = [
    None,
    "poor_fit",
    "unknown_code",
    "critical_code",
    "unsure",
    "too_few_readings",
]
_POOR_FIT, _UNKNOWN_CODE, _CRITICAL_CODE, _UNSURE, _TOO_FEW_READINGS = range(1, len(_REASONS))


@dataclass(frozen=True)
class Verdicts:
    """`repairs` is cases by `names`; `escalations` is 0, or the reason's code."""

    names: Sequence[str]
    repairs: Array
    escalations: Array
    expected_costs: Floats
    misfit: Misfit

    @cached_property
    def faults(self) -> list[Faults]:
        faults: list[Faults] = [()] * len(self.repairs)
        cases, repaired = self.repairs.nonzero()
        for case, fault in zip(cases.tolist(), repaired.tolist(), strict=True):
            own = self.names[fault]
            faults[case] = tuple(sorted((*faults[case], own), key=key)) if faults[case] else (own,)
        return faults

    @cached_property
    def reasons(self) -> list[Reason | None]:
        return [_REASONS[code] for code in self.escalations.tolist()]

    @cached_property
    def verdicts(self) -> list[Verdict]:
        both = zip(self.reasons, self.faults, strict=True)
        return ["escalate" if reason else "repair" if faults else "ok" for reason, faults in both]


class Judge:
    def __init__(self, model: Model, costs: Costs) -> None:
        self._model, self._chooser = model, Chooser(model.faults, costs, model.fit.least_saving)
        self._unseen = Unseen(model)
        fit_counts = model.is_trained or model.options.method != "exclusive"  # else it is the formula alone
        self._limits = np.array([model.fit.least_known, model.fit.most_surprise], np.float64)
        self._rules = fit_counts, model.named.may_be_ok, bool(model.beats_people)

    def verdicts(self, evidence: Evidence, answers: Answers, beliefs: Beliefs) -> Verdicts:
        model = self._model
        choices = self._chooser.choose(beliefs, model.options)
        found = misfit(model.fit, model.symptoms, answers.bins, choices.repairs)
        escalations = self._unseen.cases(evidence.values, answers.bins)
        for code, cases in (_UNKNOWN_CODE, evidence.unknown_code), (_CRITICAL_CODE, evidence.critical_code):
            if cases:
                escalations[list(cases)] = code
        _escalate(*choices, *found, self._limits, *self._rules, escalations)
        return Verdicts(model.faults, choices.repairs, escalations, choices.acting_costs, found)


@compiled
def _escalate(
    repairs: Array,
    costs: Array,
    escalating_costs: Array,
    unsure: Array,
    known: Array,
    surprise: Array,
    groundless: Array,
    limits: Array,
    fit_counts: bool,
    may_be_ok: bool,
    beats_people: bool,
    escalations: Array,
) -> None:
    """Give each case its reason, if any. An escalated case loses its repairs, and takes a person's cost."""
    for case in range(len(repairs)):
        repairing = repairs[case].any()
        least_known, most_surprise = limits[0, int(repairing)], limits[1, int(repairing)]
        if known[case] < least_known or known[case] == 0:
            escalations[case] = _TOO_FEW_READINGS
        elif unsure[case] or not beats_people:
            escalations[case] = _UNSURE
        elif not (repairing or may_be_ok) or (
            fit_counts and (groundless[case] or surprise[case] > most_surprise)
        ):
            escalations[case] = _POOR_FIT
        elif repairing:
            escalations[case] = 0  # a code or an unseen reading only keeps a case from being `ok`
        if escalations[case]:
            repairs[case], costs[case] = False, escalating_costs[case]
