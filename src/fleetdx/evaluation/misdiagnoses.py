"""Where a verdict and what people found disagree, and the readings that led there."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest

from msgspec import Struct

from fleetdx.domain.batch import Batch
from fleetdx.domain.messages import Case, Why
from fleetdx.domain.names import OK, Faults, key
from fleetdx.engine.diagnoser import Diagnoser


class MistakeGroup(Struct):
    """All the cases on which `named` was said and `real` was found. Empty is `ok`."""

    named: Faults
    real: Faults
    cases: int
    excess: float


class Misdiagnosis(Struct):
    """`why` covers what was said wrongly and what was missed. It is None for a fault unknown to the model."""

    case_id: str
    named: Faults
    real: Faults
    excess: float
    why: dict[str, Why | None]


class Specimens:
    """The first cases of each kind of mistake, of which `limit` in all are to be explained."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept: dict[tuple[Faults, ...], list[Batch]] = defaultdict(list)
        self._in_turn: Counter[int] = Counter()  # how many kinds have a first case, a second, and so on

    def offer(self, batch: Batch, mistaken: Iterable[tuple[int, tuple[Faults, ...]]]) -> None:
        """`mistaken` has rows of the batch, each with the faults named and the real ones."""
        full = set()
        for row, kind in mistaken:
            turn = len(self._kept[kind])
            if kind in full or sum(map(self._in_turn.__getitem__, range(turn))) >= self._limit:
                full.add(kind)
            else:
                self._kept[kind].append(batch.take([row]))
                self._in_turn[turn] += 1

    def explained(self, diagnoser: Diagnoser, mistakes: Sequence[MistakeGroup]) -> list[Misdiagnosis]:
        """A case of each kind of mistake in turn, so that a few show the range."""
        turns = zip_longest(*([(m, one) for one in self._kept[m.named, m.real]] for m in mistakes))
        return [
            Misdiagnosis(
                case.case_id,
                m.named,
                m.real,
                m.excess / m.cases,
                whys(diagnoser, case, contested(m.named, m.real)),
            )
            for m, one in islice((pick for turn in turns for pick in turn if pick), self._limit)
            for case in one.cases()
        ]


def contested(named: Sequence[str], real: Sequence[str]) -> list[str]:
    """What was said wrongly, then what was missed.

    >>> contested(["turbo", "egr"], ["EGR", "injector"]), contested([], ["turbo"]), contested([], [])
    (['turbo', 'injector'], ['ok', 'turbo'], [])
    """
    said, found = named or [OK], real or [OK]
    agreed = set(map(key, said)) & set(map(key, found))
    return [hypothesis for hypothesis in (*said, *found) if key(hypothesis) not in agreed]


def whys(diagnoser: Diagnoser, case: Case, hypotheses: Iterable[str]) -> dict[str, Why | None]:
    known = {key(hypothesis): hypothesis for hypothesis in (*diagnoser.model.faults, OK)}
    return {h: diagnoser.why(case, known[key(h)])[1] if key(h) in known else None for h in hypotheses}
