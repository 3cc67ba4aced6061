"""The diagnoses of a batch, held in columns and made into messages only when they are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import overload

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Diagnosis, Reason, Verdict
from fleetdx.domain.names import OK, Faults
from fleetdx.domain.wording import SURE, SUSPECTED
from fleetdx.engine.compiled import Flags, Ints, UInt8s, compiled
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.evidence import Answers, Evidence
from fleetdx.engine.verdict.stage import Verdicts
from fleetdx.engine.why.explainer import UNIT, Explainer, Explanations, runs_of, units
from fleetdx.engine.why.unexplained import Leftovers

_LEADING = 5  # hypotheses that a diagnosis always lists
_NOTABLE = 0.01  # and any other from this probability up


@dataclass(frozen=True, repr=False, eq=False)
class DiagnosedBatch(Sequence[Diagnosis]):
    """Each iteration makes the messages afresh, one at a time.

    So a reader that writes each out and drops it gives the garbage collector nothing to do.
    """

    model: Model
    costs: Costs
    name: str | None
    evidence: Evidence
    answers: Answers
    beliefs: Beliefs
    judged: Verdicts
    explainer: Explainer
    leftovers: Leftovers

    @property
    def verdicts(self) -> list[Verdict]:
        return self.judged.verdicts

    @property
    def faults(self) -> list[Faults]:
        return self.judged.faults

    @property
    def reasons(self) -> list[Reason | None]:
        return self.judged.reasons

    @property
    def expected_costs(self) -> Floats:
        return self.judged.expected_costs

    @property
    def probabilities(self) -> Floats:
        """Cases by the model's faults and then `ok`."""
        return self.beliefs.probabilities

    @cached_property
    def explanations(self) -> Explanations:
        """The why of each fault to repair, else of the leading hypothesis and an escalation's suspects."""
        cases, hypotheses = _to_explain(self.probabilities, self.judged.suspected, self.judged.escalations)
        return self.explainer.explain(
            self.evidence.values, self.answers, self.probabilities, cases, hypotheses
        )

    def __len__(self) -> int:
        return len(self.evidence)

    def __iter__(self) -> Iterator[Diagnosis]:
        hypotheses, size = [*self.model.faults, OK], len(self)
        explained, strangers = self.explanations, self.evidence.strangers
        whys = self.explainer.whys(explained, self.evidence, self.answers)
        named = zip(map(hypotheses.__getitem__, explained.hypotheses.tolist()), whys, strict=True)
        unexplained = self.leftovers.of(self.evidence, self.answers, self.probabilities, self.judged)
        return map(
            Diagnosis,
            self.evidence.ids or [""] * size,
            self.judged.revisions,
            [self.name] * size,
            self.verdicts,
            map(list, self.faults),
            self.reasons,
            _rounded(self.expected_costs).tolist(),
            self._leading(hypotheses),
            self.judged.audits,
            map(dict, runs_of(named, np.bincount(explained.cases, minlength=size))),
            (list(strangers.get(case, ())) for case in range(size)),
            self.evidence.assets or [None] * size,
            self.evidence.times or [None] * size,
            (unexplained.get(case, []) for case in range(size)),
        )

    @overload
    def __getitem__(self, at: int) -> Diagnosis: ...
    @overload
    def __getitem__(self, at: slice) -> list[Diagnosis]: ...
    def __getitem__(self, at: int | slice) -> Diagnosis | list[Diagnosis]:
        return self._messages[at]

    @cached_property
    def _messages(self) -> list[Diagnosis]:
        return list(self)

    def _leading(self, hypotheses: list[str]) -> Iterator[dict[str, float]]:
        explained = self.explanations
        sizes, listed, probabilities = _to_list(self.probabilities, explained.cases, explained.hypotheses)
        pairs = zip(map(hypotheses.__getitem__, listed.tolist()), probabilities.tolist(), strict=True)
        return map(dict, runs_of(pairs, sizes))


@compiled
def _rounded(costs: Floats) -> Floats:
    rounded: Floats = np.rint(costs * UNIT) / UNIT
    return rounded


@compiled
def _to_explain(probabilities: Floats, repairs: Flags, escalations: UInt8s) -> tuple[Ints, Ints]:
    """Pairs of a case and a hypothesis. An escalation has its sure faults, and the likeliest in doubt."""
    size, faults = 2 * len(repairs) + repairs.sum() + (probabilities >= SURE).sum(), repairs.shape[1]
    cases, hypotheses, count = np.empty(size, np.int64), np.empty(size, np.int64), 0
    for case in range(len(repairs)):
        first = count
        for fault in range(faults):
            if repairs[case, fault]:
                cases[count], hypotheses[count], count = case, fault, count + 1
        if count > first:
            continue
        leader = probabilities[case].argmax()
        if escalations[case] and faults:
            left = probabilities[case, :faults].copy()
            fault = int(left.argmax())
            while left[fault] >= (SUSPECTED if count > first else 1 / UNIT):
                cases[count], hypotheses[count], count = case, fault, count + 1
                if left[fault] < SURE:
                    break
                left[fault] = 0.0
                fault = int(left.argmax())
        if count == first or leader == faults:
            cases[count], hypotheses[count], count = case, leader, count + 1
    return cases[:count], hypotheses[:count]


@compiled
def _to_list(probabilities: Floats, cases: Ints, hypotheses: Ints) -> tuple[Ints, Ints, Floats]:
    """The hypotheses that each case lists, likeliest first: how many, which, and their probabilities."""
    explained = np.zeros(probabilities.shape, np.bool_)
    for entry in range(len(cases)):
        explained[cases[entry], hypotheses[entry]] = True
    sizes, unlisted = np.zeros(len(probabilities), np.int64), np.empty(probabilities.shape[1], np.int64)
    listed, rounded, count = np.empty(probabilities.size, np.int64), np.empty(probabilities.size), 0
    for case in range(len(probabilities)):
        owed = explained[case].sum()
        for hypothesis in range(len(unlisted)):
            unlisted[hypothesis] = units(probabilities[case, hypothesis])
        for rank in range(len(unlisted)):
            top = unlisted.argmax()
            if (
                unlisted[top] >= units(_NOTABLE)
                or (rank < _LEADING and unlisted[top] > 0)
                or explained[case, top]
            ):
                listed[count], rounded[count], count = top, unlisted[top] / UNIT, count + 1
                sizes[case] += 1
                owed -= explained[case, top]
            elif not owed:
                break
            unlisted[top] = -1
    return sizes, listed[:count], rounded[:count]
