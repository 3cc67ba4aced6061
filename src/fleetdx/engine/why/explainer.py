"""The why of a hypothesis: its prior, the readings that moved it most, and the rest."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Change, Confidence, Value, Why
from fleetdx.engine.compiled import Bins, Flags, Ints, compiled
from fleetdx.engine.methods.beliefs import Weighing
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.evidence import Answers, Evidence
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.tables.credits import SUBTRACTED
from fleetdx.engine.why.leading import Leading, pick_leading

DECIMALS = 5
UNIT = 10.0**DECIMALS
_CELLS_AT_ONCE = 1 << 17  # cases times readings: keeps the credits in the processor's cache


class Explanations(NamedTuple):
    """One entry for each pair of a case and a hypothesis, in the order of the cases."""

    cases: Ints
    hypotheses: Ints
    probabilities: Floats
    shown: Leading


class _ChangesInARow(NamedTuple):
    """The changes of all whys, rounded. Those of why w are `ends[w]` to `ends[w + 1]`."""

    priors: Floats  # by why
    rests: Floats  # by why
    ends: Ints  # by why, and one more
    readings: Ints  # by change
    events: Ints  # by change, packed as `_spell_event` takes them
    values: Floats  # two by changes: the value, over its confidence
    changes: Floats  # by change: its size
    unusual: Ints  # the changes whose value is more than a certain number


class Explainer:
    def __init__(self, weighing: Weighing, model: Model) -> None:
        self._weighing, self._sources = weighing, model.related.sources
        self._priors = list(model.priors.values())
        self._readings = readings = model.asked
        sensor_of = model.looks.sensors if model.looks else {}
        self._names = [sensor_of.get(reading.name, reading.name) for reading in readings]
        grouped = self._names[: len(model.readings)] if sensor_of else []
        self._sensors = np.array([grouped.index(name) for name in grouped], np.int64)
        self._numeric = np.array([reading.kind == "number" for reading in readings], bool)
        self._step = max(_CELLS_AT_ONCE // max(len(readings), 1), 16)
        self._event = lru_cache(maxsize=1 << 17)(self._spell_event)

    def explain(self, answers: Answers, probabilities: Floats, cases: Ints, hypotheses: Ints) -> Explanations:
        reached, shown = np.empty(len(cases)), Leading.empty(len(cases))
        for hypothesis in set(hypotheses.tolist()):
            entries, rows = _entries_of(hypothesis, cases, hypotheses, probabilities, reached)
            for start in range(0, len(entries), self._step):
                some = entries[start : start + self._step]
                credits = self._weighing.credit(answers.take(rows[start : start + self._step]), hypothesis)
                pick_leading(
                    credits, self._sources, self._sensors, self._priors[hypothesis], reached, some, shown
                )
        return Explanations(cases, hypotheses, reached, shown)

    def whys(self, explanations: Explanations, evidence: Evidence, answers: Answers) -> list[Why]:
        """The explanations as messages. They add up after rounding too."""
        row = _in_a_row(explanations, answers.bins, evidence.values, evidence.confidences, self._numeric)
        sent: list[Value] = row.values[0].tolist()
        if len(row.unusual):
            spelled = row.readings[row.unusual].tolist(), *row.values[:, row.unusual].tolist()
            for at, reading, number, confidence in zip(row.unusual.tolist(), *spelled, strict=True):
                sent[at] = _value(self._readings[reading], number, confidence)
        names = map(self._names.__getitem__, row.readings.tolist())
        every = list(map(Change, names, map(self._event, row.events.tolist()), sent, row.changes.tolist()))
        by_why = [every[start:end] for start, end in pairwise(row.ends.tolist())]
        return list(map(Why, row.priors.tolist(), row.rests.tolist(), by_why))

    def _spell_event(self, packed: int) -> str:
        further, at, high, actual = (packed >> shift & 0xFFFF for shift in (48, 32, 16, 0))
        reading, asked = self._readings[at], self._readings[at + further]
        if high == SUBTRACTED:
            return f"{reading.name} is put down to another fault"
        event = asked.answer(high, actual)
        return event if asked.name == reading.name else f"{reading.name}, in {event}"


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
    priors, top_readings, top_asked = shown.priors, shown.readings, shown.asked
    top_events, top_changes = shown.events, shown.changes
    count = (top_readings >= 0).sum()
    rounded, rests, ends = np.empty(len(cases)), np.empty(len(cases)), np.zeros(len(cases) + 1, np.int64)
    readings, events, unusual = (
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(count, np.int64),
    )
    values, changes, at, others = np.ones((2, count)), np.empty(count), 0, 0
    for entry, case in enumerate(cases):
        rounded[entry] = units(priors[entry]) / UNIT
        rest = units(probabilities[entry]) - units(priors[entry])
        for rank, reading in enumerate(top_readings[entry]):
            if reading < 0:
                break
            asked, high = top_asked[entry, rank], top_events[entry, rank]
            actual = np.int64(bins[case, asked])
            plain = numeric[reading] and actual != UNKNOWN
            # Of a number's bin only its side of the cut matters, which keeps the distinct events few.
            side = high + (actual > high) if plain and high < SUBTRACTED else actual
            readings[at], events[at] = reading, (asked - reading) << 48 | reading << 32 | high << 16 | side
            values[0, at], values[1, at] = (
                case_values[case, reading],
                confidences[case, reading] if confidences.size else 1.0,
            )
            changes[at] = units(top_changes[entry, rank]) / UNIT
            rest -= units(top_changes[entry, rank])
            unusual[others] = at
            others += not plain or values[1, at] < 1
            at += 1
        rests[entry], ends[entry + 1] = rest / UNIT, at
    return _ChangesInARow(
        priors=rounded,
        rests=rests,
        ends=ends,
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


def _value(reading: Reading, number: float, confidence: float) -> Value:
    """A reading as it was sent."""
    value: bool | float | str | None = number
    if number != number:
        return None
    if reading.kind == "label":
        value = reading.labels[int(number)] if number < len(reading.labels) else None
    elif reading.is_yes_no and number in (0, 1):
        value = bool(number)
    return value if confidence == 1 else Confidence(confidence, None if value is True else value)
