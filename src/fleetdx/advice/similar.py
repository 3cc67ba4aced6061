"""The confirmed cases most like a case, among the examples that a model has been given.

Two values are as far apart as the share of examples that lies between them, so units do not matter.
Readings count by their importance to the model, and those that the case lacks do not count.
"""

from collections.abc import Callable, Iterable
from typing import ClassVar, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from fleetdx.advice.made_up import made_up_values
from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Case
from fleetdx.domain.names import Faults, key
from fleetdx.engine.compiled import Bins, Flags, Ints, UInt8s, UInt16s, compiled
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Examples, Model
from fleetdx.engine.readings.evidence import Evidence
from fleetdx.engine.readings.reading import UNKNOWN, Reading

RANKS = 128  # a known value's rank is below this
NO_RANK = 255
_UNLIKE = RANKS // 2 - 1  # values half of the examples apart are as unlike as two labels
_WEIGHT = 1000  # what the readings' whole weights add up to, so that a distance fits 16 bits
_IMAGINED = 1024


class Similar(Struct, frozen=True, gc=False):
    """`similarity` is 1 where every known reading agrees, and 0 where none does."""

    case_id: str
    faults: Faults
    similarity: float


class Nearest(NamedTuple):
    """Cases by neighbours, the nearest first."""

    examples: Ints
    similarities: Floats


def with_examples(
    model: Model, confirmed: Iterable[tuple[Case, Faults]], today: Callable[[Faults], Faults] = tuple
) -> Model:
    """The model with these cases to show as similar ones, but for those of an outcome that it never saw.

    `today` gives an outcome of the model under the names that the cases use.
    """
    positions = {frozenset(map(key, today(outcome))): at for at, outcome in enumerate(model.outcomes)}
    found = ((case, positions.get(frozenset(map(key, faults)))) for case, faults in confirmed)
    if not (known := [(case, at) for case, at in found if at is not None]):
        return model
    cases, outcomes = zip(*known, strict=True)
    values = Diagnoser(model).evidence(cases).values
    return replace(model, examples=Examples([case.case_id for case in cases], np.array(outcomes), values))


def similar_cases(diagnoser: Diagnoser, evidence: Evidence, count: int = 3) -> list[list[Similar]]:
    """For each case, the most similar confirmed ones. A case is not listed as like itself."""
    model = diagnoser.model
    if model.examples is None:
        return [[] for _ in range(len(evidence))]
    nearest = Neighbours.confirmed(diagnoser).nearest(diagnoser.reader.answers(evidence).bins, count + 1)
    ids, outcomes = model.examples.ids, model.examples.outcomes[nearest.examples].tolist()
    found = zip(nearest.examples.tolist(), outcomes, nearest.similarities.round(3).tolist(), strict=True)
    return [
        [
            Similar(ids[example], model.outcomes[outcome], similarity)
            for example, outcome, similarity in zip(*neighbours, strict=True)
            if similarity > 0 and ids[example] != case_id
        ][:count]
        for case_id, neighbours in zip(evidence.ids or [""] * len(evidence), found, strict=True)
    ]


class Neighbours:
    """A model's examples, ready to search. `bins` and `ranks` are readings by examples."""

    _built: ClassVar[WeakKeyDictionary[Diagnoser, "Neighbours"]] = WeakKeyDictionary()
    _confirmed: ClassVar[WeakKeyDictionary[Diagnoser, "Neighbours"]] = WeakKeyDictionary()

    def __init__(self, model: Model, bins: Bins, outcomes: Ints) -> None:
        self.bins, self.outcomes = np.ascontiguousarray(bins.T), outcomes
        self.labelled = np.array([reading.kind == "label" for reading in model.readings], bool)
        tables = [_ranks(reading, column) for reading, column in zip(model.readings, self.bins, strict=False)]
        self._starts, self._table = np.cumsum([0, *map(len, tables)]), np.concatenate(tables)
        self.ranks = np.ascontiguousarray(self._ranked(bins).T)
        self._weights = np.diff(np.rint(model.fit.importance.cumsum() * _WEIGHT), prepend=0).astype(np.uint16)

    @classmethod
    def of(cls, diagnoser: Diagnoser) -> "Neighbours":
        """The model's examples, if it has any, and then made-up cases of every outcome."""
        if diagnoser not in cls._built:
            model = diagnoser.model
            if model.sketch:
                outcomes = model.sketch.outcomes[:_IMAGINED]
                values = made_up_values(model, model.sketch, outcomes)
                if model.examples:
                    values = np.vstack([model.examples.values, values])
                    outcomes = np.append(model.examples.outcomes, outcomes)
                cls._built[diagnoser] = cls._of_values(diagnoser, values, outcomes)
            else:
                cls._built[diagnoser] = cls(model, *_imagined(model))
        return cls._built[diagnoser]

    @classmethod
    def confirmed(cls, diagnoser: Diagnoser) -> "Neighbours":
        """The examples alone."""
        if diagnoser not in cls._confirmed and (examples := diagnoser.model.examples):
            cls._confirmed[diagnoser] = cls._of_values(diagnoser, examples.values, examples.outcomes)
        return cls._confirmed[diagnoser]

    @classmethod
    def _of_values(cls, diagnoser: Diagnoser, values: Floats, outcomes: Ints) -> "Neighbours":
        return cls(diagnoser.model, diagnoser.reader.answers(Evidence.of_values(values)).bins, outcomes)

    def nearest(self, bins: Bins, count: int) -> Nearest:
        ranks, count = self._ranked(bins), min(count, len(self.outcomes))
        examples, similarities = _nearest(ranks, self.ranks, self._weights, self.labelled, count)
        return Nearest(examples, similarities)

    def _ranked(self, bins: Bins) -> UInt8s:
        last = np.diff(self._starts) - 1
        ranks: UInt8s = self._table[self._starts[:-1] + np.minimum(bins[:, : len(last)], last)]
        return ranks


def _ranks(reading: Reading, bins: Bins) -> UInt8s:
    """The rank of each of the reading's bins, and then that of an unknown value."""
    counts = np.bincount(bins[bins != UNKNOWN], minlength=reading.size) + 1e-9
    if reading.kind == "label":  # only equality matters; the rarest share a rank
        ranks = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), RANKS - 1)
    else:
        ranks = (counts.cumsum() - counts / 2) / counts.sum() * (RANKS - 1)
    return np.append(ranks, NO_RANK).astype(np.uint8)


def _imagined(model: Model) -> tuple[Bins, Ints]:
    """The bins and outcomes of cases such as a written table describes, since it has no sketch."""
    rng, symptoms = np.random.default_rng(0), model.symptoms
    outcomes = rng.choice(len(model.outcomes), _IMAGINED, p=model.outcome_priors)
    unexplained = np.log(np.maximum(1 - symptoms.strengths, 1e-12))
    absent = (1 - symptoms.leaks) * np.exp(model.named.naming[outcomes, :-1] @ unexplained)
    bins, draws = np.tile(symptoms.normal, (_IMAGINED, 1)), rng.random((_IMAGINED, len(model.asked)))
    for symptom in np.argsort(absent.mean(axis=0)):  # a rarer one lies farther out, and has the last word
        reading, low, high = symptoms.events[symptom].item()
        shown = draws[:, reading] >= absent[:, symptom]
        bins[shown, reading] = np.clip(symptoms.normal[reading], low, high)
    return bins, outcomes


@compiled
def _nearest(
    cases: UInt8s, examples: UInt8s, weights: UInt16s, labelled: Flags, count: int
) -> tuple[Ints, Floats]:
    """Of two examples that are as near, the earlier comes first."""
    found, similarities = np.empty((len(cases), count), np.int64), np.empty((len(cases), count))
    sums, least = np.empty(examples.shape[1], np.uint16), np.empty(count, np.int64)
    for case in range(len(cases)):
        farthest = _distances(cases[case], examples, weights, labelled, sums)
        least[:] = to_beat = 1 << 16
        for example in range(len(sums)):
            if sums[example] < to_beat:
                at = count - 1
                while at and least[at - 1] > sums[example]:
                    least[at], found[case, at] = least[at - 1], found[case, at - 1]
                    at -= 1
                least[at], found[case, at] = sums[example], example
                to_beat = least[-1]
        for at in range(count):
            similarities[case, at] = (farthest - least[at]) / max(farthest, 1)
    return found, similarities


@compiled
def _distances(case: UInt8s, examples: UInt8s, weights: UInt16s, labelled: Flags, sums: UInt16s) -> int:
    """Fills `sums` with each example's distance, and returns the greatest that one could be."""
    sums[:], farthest = 0, 0
    for reading in range(len(examples)):
        rank, weight, row = case[reading], weights[reading], examples[reading]
        if rank == NO_RANK or weight == 0:
            continue
        farthest += int(weight) * _UNLIKE
        if labelled[reading]:
            for example in range(len(sums)):
                sums[example] += np.uint16(weight * _UNLIKE) * np.uint16(row[example] != rank)
        else:
            for example in range(len(sums)):
                apart = np.uint8(max(row[example], rank) - min(row[example], rank))
                sums[example] += np.uint16(weight * min(apart, np.uint8(_UNLIKE)))
    return farthest
