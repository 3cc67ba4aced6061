"""The one place where a verdict is decided: the least cost, unless something sends the case to a person."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Reason, Verdict
from fleetdx.domain.names import Faults, key
from fleetdx.engine.compiled import Flags, UInt8s, compiled, how_many
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.evidence import Answers, Evidence
from fleetdx.engine.verdict.least_cost import Cheapest, LeastCost
from fleetdx.engine.verdict.misfit import FitRules, Misfit, misfit
from fleetdx.engine.verdict.new_fault import NO_NEW_FAULT, signs_of
from fleetdx.engine.verdict.novelty import Novelty

_VERDICTS: list[Verdict] = ["ok", "repair", "escalate"]
_REASONS: list[Reason | None] = [
    None,
    "poor_fit",
    "unknown_code",
    "critical_code",
    "unsure",
    "too_few_readings",
    "repeat_fault",
]
_POOR_FIT, _UNKNOWN_CODE, _CRITICAL_CODE, _UNSURE, _TOO_FEW_READINGS, _REPEAT_FAULT = range(1, len(_REASONS))


class Circumstances(Protocol):
    """What a service knows of a batch's cases beyond their readings. Each is asked once, in this order."""

    @property
    def revisions(self) -> Sequence[int]: ...

    @property
    def bygone(self) -> bool:
        """The cases are of looks that raised nothing at the time, so `ok` is what was said of them."""
        ...

    def repeats(self, named: Sequence[Faults]) -> Sequence[int]:
        """The positions of the cases whose asset has just had one of these faults repaired."""
        ...

    def audits(self, confident: Sequence[bool], expected_costs: Floats) -> Sequence[bool]:
        """Which of the confident verdicts a person checks all the same."""
        ...


@dataclass
class Verdicts:
    """Final. `repairs` and `suspected` are cases by `names`; `escalations` is 0, or the reason's code."""

    names: Sequence[str]
    repairs: Flags
    suspected: Flags  # the repairs, and those that a person must look at as they were just made
    escalations: UInt8s
    expected_costs: Floats
    misfit: Misfit
    doubts: Floats
    residuals: Floats  # as `usual.residuals` gives them
    revisions: Sequence[int]
    audits: Sequence[bool]

    @cached_property
    def faults(self) -> list[Faults]:
        return _named(self.repairs, self.names)

    @cached_property
    def reasons(self) -> list[Reason | None]:
        return list(map(_REASONS.__getitem__, self.escalations.tolist()))

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return list(map(_VERDICTS.__getitem__, _kinds(self.repairs, self.escalations).tolist()))


class _EscalationRules(NamedTuple):
    least_known: Floats  # for `ok` and for a repair, as in `Fit`
    most_surprise: Floats  # the same two
    new_fault: Floats  # the same two
    fit_counts: bool  # else it is the formula alone
    may_be_ok: bool
    beats_people: bool


class VerdictStage:
    def __init__(self, model: Model, costs: Costs) -> None:
        costs = model.looks.timing.applied(costs) if model.looks else costs
        self._model, self._chooser = model, LeastCost(model.faults, costs, model.fit.least_saving)
        self._novelty, self._fit_rules = Novelty(model), FitRules.of(model.fit, model.symptoms)
        self._rules = _EscalationRules(
            least_known=np.array(model.fit.least_known, np.float64),
            most_surprise=np.array(model.fit.most_surprise, np.float64),
            new_fault=NO_NEW_FAULT if model.fit.new_fault is None else model.fit.new_fault,
            fit_counts=model.is_trained or model.options.method != "exclusive",
            may_be_ok=model.named.may_be_ok,
            beats_people=bool(model.beats_people),
        )

    def verdicts(
        self,
        evidence: Evidence,
        answers: Answers,
        beliefs: Beliefs,
        circumstances: Circumstances | None = None,
    ) -> Verdicts:
        model = self._model
        choices = self._chooser.choose(beliefs, model.options)
        misfits = misfit(self._fit_rules, answers.bins, choices.repairs)
        residuals = self._novelty.residuals(evidence.values, len(answers.bins))
        novel = self._novelty.escalates(residuals, answers.bins, choices.repairs, choices.unsure)
        escalations = np.zeros(len(novel), np.uint8)
        for code, cases in (
            (_POOR_FIT, evidence.no_reading),
            (_UNKNOWN_CODE, evidence.unknown_code),
            (_CRITICAL_CODE, evidence.critical_code),
        ):
            if cases:
                escalations[list(cases)] = code
        _escalate(choices, misfits, novel, self._rules, escalations)
        repairs = suspected = choices.repairs
        revisions: Sequence[int] = [1] * len(repairs)
        audits: Sequence[bool] = [False] * len(repairs)
        if circumstances:
            if circumstances.bygone:
                repairs[:], escalations[:] = False, 0
            if repeats := list(circumstances.repeats(_named(suspected, model.faults))):
                repairs = suspected.copy()
                repairs[repeats], escalations[repeats] = False, _REPEAT_FAULT
                choices.acting_costs[repeats] = choices.escalating_costs[repeats]
            revisions, audits = (
                circumstances.revisions,
                circumstances.audits((escalations == 0).tolist(), choices.acting_costs),
            )
        return Verdicts(
            model.faults,
            repairs,
            suspected,
            escalations,
            choices.acting_costs,
            misfits,
            choices.doubts,
            residuals,
            revisions,
            audits,
        )


@compiled
def _kinds(repairs: Flags, escalations: UInt8s) -> UInt8s:
    """By case: its place in `_VERDICTS`."""
    kinds = np.empty_like(escalations)
    for case in range(len(kinds)):
        kinds[case] = 2 if escalations[case] else how_many(repairs[case]) > 0
    return kinds


def _named(repairs: Flags, names: Sequence[str]) -> list[Faults]:
    """Cases share the work and the tuple of each set of faults."""
    if not repairs.size:
        return [()] * len(repairs)
    packed = np.packbits(repairs, axis=1)
    rows = packed.view(f"V{packed.shape[1]}").ravel().tolist()
    named = {row: _marked(row, names) for row in set(rows)}
    return list(map(named.__getitem__, rows))


def _marked(row: bytes, names: Sequence[str]) -> Faults:
    marks, found = int.from_bytes(row), []
    while marks:
        found.append(names[8 * len(row) - marks.bit_length()])
        marks ^= 1 << marks.bit_length() - 1
    return tuple(sorted(found, key=key) if len(found) > 1 else found)


@compiled
def _escalate(
    choices: Cheapest, misfits: Misfit, novel: Flags, rules: _EscalationRules, escalations: UInt8s
) -> None:
    """Give each case its reason, if any. An escalated case loses its repairs, and takes a person's cost."""
    repairs, costs, escalating_costs, unsure, doubts, stakes = choices
    least_known, most_surprise, new_fault, fit_counts, may_be_ok, beats_people = rules
    (known, surprise, groundless), signs = misfits, signs_of(misfits.surprise, doubts)
    for case in range(len(repairs)):
        repairing, log_odds = how_many(repairs[case]) > 0, 0.0
        for sign in range(signs.shape[1]):
            log_odds += new_fault[int(repairing), sign] * signs[case, sign]
        risk = np.exp(min(log_odds, 0)) * stakes[case]  # what a new fault adds to the cost of acting
        if known[case] < least_known[int(repairing)] or known[case] == 0:
            escalations[case] = _TOO_FEW_READINGS
        elif novel[case]:
            escalations[case] = _POOR_FIT
        elif unsure[case] or not beats_people:
            escalations[case] = _UNSURE
        elif not (repairing or may_be_ok) or (
            fit_counts and (groundless[case] or surprise[case] > most_surprise[int(repairing)])
        ):
            escalations[case] = _POOR_FIT
        elif log_odds > 0 or (risk and costs[case] + risk >= escalating_costs[case]):
            escalations[case] = _POOR_FIT if log_odds > 0 or risk > costs[case] else _UNSURE
        elif repairing:
            escalations[case] = 0  # a code or a dead sensor only keeps a case from being `ok`
        if escalations[case]:
            repairs[case], costs[case] = False, escalating_costs[case]
