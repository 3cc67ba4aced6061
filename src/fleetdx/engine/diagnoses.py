"""The diagnoses of a batch, held in columns and made into messages only when they are read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import overload

import msgspec
import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Diagnosis, Gist, Reason, Verdict, decode_diagnosis
from fleetdx.domain.names import Faults
from fleetdx.domain.wording import SURE, SUSPECTED
from fleetdx.engine.compiled import Flags, Records, UInt8s, compiled, how_many
from fleetdx.engine.json_lines import BatchNumbers, JsonWriter
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.model.model import Model
from fleetdx.engine.ranking import largest
from fleetdx.engine.readings.evidence import Answers, Evidence
from fleetdx.engine.verdict.stage import Verdicts
from fleetdx.engine.why.explainer import Explainer
from fleetdx.engine.why.leading import UNIT, WHY
from fleetdx.engine.why.unexplained import Leftovers


@dataclass(repr=False, eq=False)
class DiagnosedBatch(Sequence[Diagnosis]):
    """Each reading of the messages writes their JSON afresh, and iteration decodes that a line at a time."""

    model: Model
    costs: Costs
    name: str | None
    evidence: Evidence
    answers: Answers
    beliefs: Beliefs
    judged: Verdicts
    explainer: Explainer
    leftovers: Leftovers
    writer: JsonWriter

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
        return map(decode_diagnosis, self.json_messages())

    def gists(self) -> list[Gist]:
        costs, strangers = np.rint(self.expected_costs * UNIT) / UNIT, self.evidence.strangers
        unknown = map(strangers.get, range(len(self)), repeat(()))
        said = self.verdicts, self.faults, self.reasons, costs.tolist(), self.judged.audits
        return list(map(Gist, *said, unknown))

    def json_messages(self) -> list[bytes]:
        return bytes(self.json_lines()).split(b"\n")[:-1]

    def json_lines(self) -> bytes | memoryview:
        evidence, whys, size = self.evidence, self.explanations, len(self)
        lines, words, word_count = self.explainer.wordings.lines(whys, evidence, self.answers.bins)
        unexplained = self.leftovers.of(evidence, self.answers, self.probabilities, self.judged)
        written = self.writer.lines(
            BatchNumbers(self.expected_costs, self.probabilities, whys, lines),
            words,
            word_count,
            case_id=evidence.ids or [""],
            revision=self.judged.revisions,
            model=[self.name],
            verdict=self.verdicts,
            faults=self.faults,
            reason=self.reasons,
            audit=self.judged.audits,
            unknown_readings=_by_case(evidence.strangers, size),
            asset=evidence.assets or [None],
            time=evidence.times or [None],
            unexplained=_by_case(unexplained, size),
        )
        if feed := self.explainer.feed:
            diagnoses = list(map(decode_diagnosis, bytes(written).splitlines()))
            feed.reword(diagnoses, whys, evidence)
            return msgspec.json.Encoder().encode_lines(diagnoses)
        return written

    @overload
    def __getitem__(self, at: int) -> Diagnosis: ...
    @overload
    def __getitem__(self, at: slice) -> list[Diagnosis]: ...
    def __getitem__(self, at: int | slice) -> Diagnosis | list[Diagnosis]:
        return self._messages[at]

    @cached_property
    def _messages(self) -> list[Diagnosis]:
        return list(self)


def _by_case(some: Mapping[int, Sequence[object]], size: int) -> list[Sequence[object]]:
    return list(map(some.get, range(size), repeat(()))) if some else [()]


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
        wanted = how_many(sizes >= SURE) + 2 if escalations[case] else 1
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
