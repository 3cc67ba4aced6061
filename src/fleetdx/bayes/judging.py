"""From beliefs to verdicts: the choice of least cost, unless something sends the case to a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.beliefs import Beliefs
from fleetdx.bayes.compiled import Array
from fleetdx.bayes.evidence import Answers, Evidence
from fleetdx.bayes.fit import Misfit, misfit
from fleetdx.bayes.model import Model
from fleetdx.bayes.verdict import Chooser
from fleetdx.costs import Costs
from fleetdx.messages import Reason, Verdict
from fleetdx.names import Faults, key

# Where several hold, the last is given.
_REASONS: list[Reason | None] = [
    None,
    "unknown_code",
    "critical_code",
    "unsure",
    "poor_fit",
    "too_few_readings",
]
_CODE = {reason: code for code, reason in enumerate(_REASONS)}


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
        cases, repaired = np.nonzero(self.repairs)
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
        self._model, self._chooser = model, Chooser(model.faults, costs)
        self._least_known, self._most_surprise = (
            np.array(model.fit.least_known),
            np.array(model.fit.most_surprise),
        )
        self._formula_alone = not model.is_trained and model.options.method == "exclusive"

    def verdicts(self, evidence: Evidence, answers: Answers, beliefs: Beliefs) -> Verdicts:
        model = self._model
        repairs, acting, escalating, unsure = self._chooser.choose(beliefs, model.options)
        found = misfit(model.fit, model.symptoms, answers.bins, repairs)
        repairing = repairs.any(axis=1)
        kind, escalations = repairing.view(np.uint8), np.zeros(len(repairs), np.uint8)
        for reason, cases in (
            ("unknown_code", evidence.unknown_code),
            ("critical_code", evidence.critical_code),
        ):
            if cases:
                escalations[[case for case in cases if not repairing[case]]] = _CODE[reason]  # type: ignore[index]
        poor = ~repairing & (not model.named.may_be_ok)
        if not self._formula_alone:
            poor |= found.groundless | (found.surprise > self._most_surprise[kind])
        escalations[poor] = _CODE["poor_fit"]
        escalations[unsure | (not model.beats_people)] = _CODE["unsure"]
        escalations[(found.known < self._least_known[kind]) | (found.known == 0)] = _CODE["too_few_readings"]
        escalated = escalations > 0
        repairs[escalated] = False
        return Verdicts(model.faults, repairs, escalations, np.where(escalated, escalating, acting), found)
