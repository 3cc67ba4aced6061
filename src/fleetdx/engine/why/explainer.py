"""The why of a hypothesis: its prior, the readings that moved it most, and the rest."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, repeat
from operator import itemgetter
from struct import Struct
from typing import NamedTuple, TypeVar

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Change, Confidence, Value, Why
from fleetdx.domain.names import spell_number
from fleetdx.engine.compiled import Bins, Flags, Ints, compiled
from fleetdx.engine.methods.beliefs import Weighing
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.usual import HIGH, LOW
from fleetdx.engine.readings.evidence import Answers, Evidence
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.tables.credits import SUBTRACTED
from fleetdx.engine.why.attribution import ReadingRoles, sum_context, sum_relations, sum_sensors
from fleetdx.engine.why.bounds import UsualLookup, edge, worked_out
from fleetdx.engine.why.feed_lines import FeedLines
from fleetdx.engine.why.leading import Leading, pick_leading

DECIMALS = 5
UNIT = 10.0**DECIMALS
_WORKED_OUT = SUBTRACTED - 1  # in place of an event: its bound is worked out for the case
_KEY = Struct("4d")  # of a line: its packed event, the bound, and the two ends of the usual range
_Line = tuple[str, str, tuple[float, float] | None, tuple[str, ...]]  # a reading, its event, `usual`, `given`
_CELLS_AT_ONCE = 1 << 17  # cases times readings: keeps the credits in the processor's cache
_Item = TypeVar("_Item")


class Explanations(NamedTuple):
    """One entry for each pair of a case and a hypothesis, in the order of the cases."""

    cases: Ints
    hypotheses: Ints
    probabilities: Floats
    shown: Leading


class _ChangesInARow(NamedTuple):
    """The changes of all whys, rounded, those of each why after those of the last."""

    priors: Floats  # by why
    rests: Floats  # by why
    sizes: Ints  # by why: how many changes it has
    cases: Ints  # by change
    hypotheses: Ints  # by change
    readings: Ints  # by change
    events: Ints  # by change, packed as `_spell_line` takes them
    values: Floats  # two by changes: the value, over its confidence
    changes: Floats  # by change: its size
    unusual: Ints  # the changes whose value is more than a certain number


class _BoundRules(NamedTuple):
    """What the bound of an event is worked out from."""

    varies: Flags  # by reading: its usual range depends on the case
    moves: Flags  # hypotheses by sides by readings
    sources: Ints  # as in `Relations`
    factors: Floats
    cuts: Floats  # those of all relations
    starts: Ints  # by relation: its first among `cuts`


class Explainer:
    def __init__(self, weighing: Weighing, model: Model) -> None:
        self._weighing, self._model, self._readings = weighing, model, model.readings
        self._priors = list(model.priors.values())
        self._roles = [ReadingRoles.of(model, hypothesis) for hypothesis in range(len(self._priors))]
        self.usual = UsualLookup(model)
        self.feed = FeedLines(model, model.looks) if model.looks else None
        self._names = self.feed.sensors if self.feed else [reading.name for reading in model.readings]
        self._numeric = np.array([reading.kind == "number" for reading in model.readings], bool)
        self._step = max(_CELLS_AT_ONCE // max(len(model.asked), 1), 16)
        self._line = lru_cache(maxsize=1 << 17)(self._spell_line)
        cuts = [relation.cuts for relation in model.relations]
        self._bound_rules = _BoundRules(
            varies=self.usual.varies,
            moves=np.array([roles.moves for roles in self._roles]),
            sources=model.related.sources,
            factors=model.related.factors,
            cuts=np.concatenate([*cuts, [np.nan]]),
            starts=np.cumsum([0, *map(len, cuts)]),
        )

    def explain(
        self, values: Floats, answers: Answers, probabilities: Floats, cases: Ints, hypotheses: Ints
    ) -> Explanations:
        reached, shown = np.empty(len(cases)), Leading.empty(len(cases))
        for hypothesis in set(hypotheses.tolist()):
            entries, rows = _entries_of(hypothesis, cases, hypotheses, probabilities, reached)
            for start in range(0, len(entries), self._step):
                some = slice(start, start + self._step)
                credits = self._weighing.credit(answers.take(rows[some]), hypothesis)
                asked = self._attribute(credits.changes, values, rows[some], self._roles[hypothesis])
                pick_leading(credits, asked, self._priors[hypothesis], reached, entries[some], shown)
        return Explanations(cases, hypotheses, reached, shown)

    def whys(self, explanations: Explanations, evidence: Evidence, answers: Answers) -> Iterator[Why]:
        """The explanations as messages, each made when it is read. They add up after rounding too."""
        row = _in_a_row(explanations, answers.bins, evidence.values, evidence.confidences, self._numeric)
        sent: list[Value] = row.values[0].tolist()
        if len(row.unusual):
            spelled = row.readings[row.unusual].tolist(), *row.values[:, row.unusual].tolist()
            for at, reading, number, confidence in zip(row.unusual.tolist(), *spelled, strict=True):
                sent[at] = as_sent(self._readings[reading], number, confidence)
        ranges = self.usual.ranges(evidence.values, row.cases, row.readings)
        keys = _line_keys(self._bound_rules, row, evidence.values, ranges).view(f"V{_KEY.size}")
        lines = list(map(self._line, keys.ravel().tolist()))
        names, events, usual, given = (map(itemgetter(field), lines) for field in range(4))
        changes: Iterator[Change] = map(Change, names, events, sent, row.changes.tolist(), usual, given)
        if self.feed:
            every = list(changes)
            for change, case, reading in zip(every, row.cases.tolist(), row.readings.tolist(), strict=True):
                self.feed.reword(change, reading, evidence, case)
            changes = iter(every)
        return map(Why, row.priors.tolist(), row.rests.tolist(), map(list, runs_of(changes, row.sizes)))

    def _attribute(self, changes: Floats, values: Floats, rows: Ints, roles: ReadingRoles) -> Ints:
        """Move each change to the reading that it is put down to. For the result, see `sum_relations`."""
        usual, sources = self._model.usual, self._model.related.sources
        asked = np.empty((len(rows), len(self._readings)), np.int64)
        if usual and (len(sources) or len(roles.context)):
            places = usual.places(values := values[rows])
        else:
            places = np.zeros(asked.shape)
        sum_relations(changes, places, sources, roles.ranks, asked)
        if len(roles.context):
            sum_context(changes, places, values, roles)
        if self.feed:
            sum_sensors(changes, self.feed.groups)
        return asked

    def _spell_line(self, key: bytes) -> _Line:
        event_key, bound, low, high = _KEY.unpack(key)
        packed = int(event_key)
        at, last, actual = (packed >> shift & 0xFFFF for shift in (32, 16, 0))
        reading = self._readings[at]
        if last == SUBTRACTED:
            event = f"{reading.name} is put down to another fault"
        elif last == _WORKED_OUT:
            event = f"{reading.name} {'>' if actual else '<='} {spell_number(bound)}"
        else:
            event = reading.answer(last, actual)
        return self._names[at], event, (low, high) if low <= high else None, self.usual.given[at]


def runs_of(items: Iterator[_Item], sizes: Ints) -> Iterator[Iterator[_Item]]:
    """The items in runs of these sizes. Each run must be read to its end before the next."""
    return map(islice, repeat(items), sizes.tolist())


@compiled
def _line_keys(rules: _BoundRules, row: _ChangesInARow, values: Floats, ranges: Floats) -> Floats:
    """A `_KEY` for each change. The ends of the usual range are out of order if there is none.

    The event of a number that follows conditions, or that a relation speaks for, becomes `_WORKED_OUT`.
    """
    varies, moves, sources, factors = rules.varies, rules.moves, rules.sources, rules.factors
    cuts, starts = rules.cuts, rules.starts
    cases, hypotheses, readings, events = row.cases, row.hypotheses, row.readings, row.events
    keys = np.zeros((len(readings), 4))
    for at, reading in enumerate(readings):
        value, low, high = values[cases[at], reading], ranges[at, LOW], ranges[at, HIGH]
        keys[at, 2], keys[at, 3] = (low, high) if low <= high else (1.0, 0.0)
        relation, last = (events[at] >> 48) + reading - len(varies), events[at] >> 16 & 0xFFFF
        keys[at, 0] = events[at] & (1 << 48) - 1
        if last == SUBTRACTED or np.isnan(value):
            continue
        if varies[reading]:
            by = hypotheses[at]
            keys[at, 1] = edge(value, low, high, moves[by, LOW, reading], moves[by, HIGH, reading])
        elif relation >= 0:
            cut = cuts[min(starts[relation] + last, len(cuts) - 1)]
            keys[at, 1] = worked_out(values[cases[at]], sources[relation], factors[relation], cut, reading)
        else:
            continue
        keys[at, 0] = reading << 32 | _WORKED_OUT << 16 | (value > keys[at, 1])
    return keys


@compiled
def _entries_of(
    hypothesis: int, cases: Ints, hypotheses: Ints, probabilities: Floats, reached: Floats
) -> tuple[Ints, Ints]:
    """The entries of one hypothesis, and their cases. Fills in the probability that each reached."""
    entries, rows, count = np.empty(len(cases), np.int64), np.empty(len(cases), np.int64), 0
    for entry in range(len(cases)):
        if hypotheses[entry] == hypothesis:
            entries[count], rows[count], count = entry, cases[entry], count + 1
            reached[entry] = probabilities[cases[entry], hypothesis]
    return entries[:count], rows[:count]


@compiled
def _in_a_row(
    explanations: Explanations, bins: Bins, case_values: Floats, confidences: Floats, numeric: Flags
) -> _ChangesInARow:
    """`bins`, `case_values` and `confidences` are cases by readings, and `numeric` is by reading."""
    cases, probabilities, shown = explanations.cases, explanations.probabilities, explanations.shown
    hypotheses = explanations.hypotheses
    priors, top_readings, top_asked = shown.priors, shown.readings, shown.asked
    top_events, top_changes = shown.events, shown.changes
    count = (top_readings >= 0).sum()
    rounded, rests, sizes = np.empty(len(cases)), np.empty(len(cases)), np.zeros(len(cases), np.int64)
    readings, events, unusual = (
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
    )
    of_cases, of_hypotheses = np.empty(count, np.int64), np.empty(count, np.int64)
    values, changes, at, others = np.ones((2, count)), np.empty(count), 0, 0
    for entry, case in enumerate(cases):
        rounded[entry] = units(priors[entry]) / UNIT
        rest = units(probabilities[entry]) - units(priors[entry])
        for rank, reading in enumerate(top_readings[entry]):
            if reading < 0:
                break
            asked, high = top_asked[entry, rank], top_events[entry, rank]
            actual = np.int64(bins[case, reading])
            plain = numeric[reading] and actual != UNKNOWN
            # Of a number's bin only its side of the cut matters, which keeps the distinct events few.
            side = high + (actual > high) if plain and high < SUBTRACTED else actual
            readings[at], events[at] = reading, (asked - reading) << 48 | reading << 32 | high << 16 | side
            of_cases[at], of_hypotheses[at] = case, hypotheses[entry]
            values[0, at], values[1, at] = (
                case_values[case, reading],
                confidences[case, reading] if confidences.size else 1.0,
            )
            changes[at] = units(top_changes[entry, rank]) / UNIT
            rest -= units(top_changes[entry, rank])
            unusual[others] = at
            others += not plain or values[1, at] < 1
            sizes[entry] += 1
            at += 1
        rests[entry] = rest / UNIT
    return _ChangesInARow(
        priors=rounded,
        rests=rests,
        sizes=sizes,
        cases=of_cases,
        hypotheses=of_hypotheses,
        readings=readings,
        events=events,
        values=values,
        changes=changes,
        unusual=unusual[:others],
    )


@compiled
def units(probability: float) -> int:
    """In the last decimal that messages keep."""
    return int(np.rint(probability * UNIT))


def as_sent(reading: Reading, number: float, confidence: float) -> Value:
    """A reading as it was sent."""
    value: bool | float | str | None = number
    if number != number:
        return None
    if reading.kind == "label":
        value = reading.labels[int(number)] if number < len(reading.labels) else None
    elif reading.is_yes_no and number in (0, 1):
        value = bool(number)
    return value if confidence == 1 else Confidence(confidence, None if value is True else value)
