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
from fleetdx.engine.compiled import Flags, Ints, Records, UInt8s, compiled
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.model.model import Model
from fleetdx.engine.ranking import largest
from fleetdx.engine.readings.evidence import Answers, Evidence
from fleetdx.engine.verdict.stage import Verdicts
from fleetdx.engine.why.explainer import Explainer, runs_of
from fleetdx.engine.why.leading import UNIT, WHY, units
from fleetdx.engine.why.unexplained import Leftovers

_LEADING = 5  # hypotheses that a diagnosis always lists
_NOTABLE = 0.01  # and any other from this probability up


@dataclass(repr=False, eq=False)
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
    def explanations(self) -> Records:
        """The `WHY` of each fault to repair, else of the leading hypothesis and an escalation's suspects."""
        whys = _to_explain(self.probabilities, self.judged.suspected, self.judged.escalations)
        return self.explainer.explain(self.answers, self.judged.residuals, self.probabilities, whys)

    def __len__(self) -> int:
        return len(self.evidence)

    def __iter__(self) -> Iterator[Diagnosis]:
        name_of, size = [*self.model.faults, OK].__getitem__, len(self)
        explained, strangers = self.explanations, self.evidence.strangers
        whys = self.explainer.whys(explained, self.evidence, self.answers.bins)
        named = zip(map(name_of, explained["hypothesis"].tolist()), whys, strict=True)
        sizes, listed, leading, costs = _to_list(self.probabilities, explained, self.expected_costs)
        unexplained = self.leftovers.of(self.evidence, self.answers, self.probabilities, self.judged)
        return map(
            Diagnosis,
            self.evidence.ids or [""] * size,
            self.judged.revisions,
            [self.name] * size,
            self.verdicts,
            map(list, self.faults),
            self.reasons,
            costs.tolist(),
            map(dict, runs_of(zip(map(name_of, listed.tolist()), leading.tolist(), strict=True), sizes[0])),
            self.judged.audits,
            map(dict, runs_of(named, sizes[1])),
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


@compiled
def _to_explain(probabilities: Floats, repairs: Flags, escalations: UInt8s) -> Records:
    """A `WHY` for each pair of a case and a hypothesis. An escalation's are its sure faults and the next."""
    faults, pairs = repairs.shape[1], [(0, 0)][:0]
    sizes, order = np.empty(faults + 1), np.zeros(faults + 1, np.int64)
    for case in range(len(repairs)):
        first, order[0] = len(pairs), 0
        for fault in range(faults):
            if repairs[case, fault]:
                pairs.append((case, fault))
        if len(pairs) > first:
            continue
        for at in range(faults + 1):
            sizes[at] = probabilities[case, at]
        wanted = (sizes >= SURE).sum() + 2 if escalations[case] else 1
        for fault in order[: largest(sizes, faults + 1, order[:wanted])]:
            if fault < faults and escalations[case]:
                if probabilities[case, fault] >= (SUSPECTED if len(pairs) > first else 1 / UNIT):
                    pairs.append((case, fault))
                if probabilities[case, fault] < SURE:
                    break
        if len(pairs) == first or order[0] == faults:
            pairs.append((case, order[0]))
    whys = np.empty(len(pairs), WHY)
    for entry, (case, hypothesis) in enumerate(pairs):
        whys[entry]["case"], whys[entry]["hypothesis"] = case, hypothesis
    return whys


@compiled
def _to_list(probabilities: Floats, whys: Records, costs: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """How many hypotheses each case lists, over how many it explains; then those listed, likeliest first.

    Last come their probabilities and the cases' costs, both rounded.
    """
    sizes, width = np.zeros((2, len(probabilities)), np.int64), probabilities.shape[1]
    listed, rounded = np.empty(probabilities.size + 1, np.int64), np.empty(probabilities.size)
    unlisted, owed, count, entry = np.empty(width), np.zeros(width, np.bool_), 0, 0
    for case in range(len(probabilities)):
        notable, owed[:] = 0, False
        while entry < len(whys) and whys[entry]["case"] == case:
            owed[whys[entry]["hypothesis"]], sizes[1, case], entry = True, sizes[1, case] + 1, entry + 1
        for at in range(width):
            unlisted[at] = np.rint(probabilities[case, at] * UNIT)
            notable += unlisted[at] >= _NOTABLE * UNIT
        found = largest(unlisted, width, listed[count : count + min(max(notable, _LEADING), width)])
        owed[listed[count : count + found]] = False
        for at in range(width if owed.any() else 0):  # a hypothesis with a why is listed, however unlikely
            listed[count + found], found = at, found + owed[at]
        for at in range(count, count + found):
            rounded[at] = units(probabilities[case, listed[at]]) / UNIT
        sizes[0, case], count = found, count + found
    return sizes, listed[:count], rounded[:count], np.rint(costs * UNIT) / UNIT
