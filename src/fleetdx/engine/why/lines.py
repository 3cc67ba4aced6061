"""The lines of whys, as the words and the numbers that their messages are made of."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import starmap
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Confidence, Value, encode
from fleetdx.engine.compiled import Bins, Flags, Ints, Records, compiled
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.usual import HIGH, LOW, NO_PREDICTOR, Predictor, factors_of
from fleetdx.engine.readings.evidence import Evidence
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.tables.credits import SUBTRACTED
from fleetdx.engine.why.bounds import edge, usual_range, worked_out
from fleetdx.engine.why.leading import OF_RELATION, SHOWN

# `words` is the first of three pieces of JSON: all before the end of the event, the value, and all after
# the usual range. A `bound` ends the event. A `value` takes the place of that piece. Either may be NaN.
LINE = np.dtype([("words", "<i8"), *((name, "<f8") for name in ("bound", "value", "change", "low", "high"))])
_PIECES = 3
_WORKED_OUT = SUBTRACTED - 1  # in place of an event: its bound is worked out for the case
_Wording = tuple[int, int, int, float, float]  # as `Wordings._spell` takes it
_NO_VALUE = np.inf  # unlike NaN, it is equal to itself


class _BoundRules(NamedTuple):
    """What a line's usual range and the bound of its event are worked out from."""

    predictor: Predictor
    table: Floats  # this and the next are as `usual_range` takes them
    ends: Floats
    kinds: Flags  # two by readings: it is a number; its usual range depends on the case
    moves: Flags  # hypotheses by sides by readings
    sources: Ints  # as in `Relations`
    factors: Floats
    cuts: Floats  # relations by their cuts


class Wordings:
    def __init__(self, model: Model, names: Sequence[str], moves: Flags) -> None:
        """`names` is what a line calls each reading, and `moves` is that of `ReadingRoles`."""
        self._readings, self._names, usual, related = model.readings, names, model.usual, model.related
        self._words = lru_cache(maxsize=1 << 16)(self._spell)
        self.given = usual.given([r.name for r in model.readings]) if usual else [()] * len(model.readings)
        widest = max((relation.size for relation in model.relations), default=1)
        cuts = np.reshape([np.resize(relation.cuts, widest) for relation in model.relations], (-1, widest))
        kinds, ends = np.zeros((2, len(self.given)), bool), np.full((3, len(self.given)), np.nan)
        kinds[0] = [reading.kind == "number" for reading in model.readings]
        if usual:
            kinds[1], ends[:] = usual.slopes.any(axis=0), [*usual.ranges, usual.floors]
        predictor = usual.predictor if usual else NO_PREDICTOR
        ranges = predictor, predictor.table.T.copy(), ends
        self._rules = _BoundRules(*ranges, kinds, moves, related.sources, related.factors, cuts)

    def lines(self, whys: Records, evidence: Evidence, bins: Bins) -> tuple[Records, bytes, int]:
        """Each `LINE` of these whys in turn; the pieces of their words, one on a line; and how many."""
        lines, wordings = _in_a_row(whys, bins, evidence.values, evidence.confidences, self._rules)
        return lines, b"".join(starmap(self._words, wordings)), _PIECES * len(wordings)

    def usual_ranges(self, values: Floats, cases: Ints, readings: Ints) -> Floats:
        """Two ends for each pair of a case and a reading."""
        return _usual_ranges(self._rules, values, cases, readings)

    def _spell(self, at: int, last: int, actual: int, value: float, confidence: float) -> bytes:
        reading = self._readings[at]
        if last == SUBTRACTED:
            event = f"{reading.name} is put down to another fault"
        elif last == _WORKED_OUT:
            event = f"{reading.name} {'>' if actual else '<='} "
        else:
            event = reading.answer(last, actual)
        opening = encode({"reading": self._names[at], "event": event}).removesuffix(b'"}')
        closing = b',"given":%b}' % encode(self.given[at]) if self.given[at] else b"}"
        sent = as_sent(reading, np.nan if value == _NO_VALUE else value, confidence)
        return b"%b\n%b\n%b\n" % (opening, encode(sent), closing)


@compiled
def _in_a_row(
    whys: Records, bins: Bins, values: Floats, confidences: Floats, rules: _BoundRules
) -> tuple[Records, list[_Wording]]:
    """The event of a number that follows conditions, or that a relation speaks for, is `_WORKED_OUT`."""
    predictor, table, ends, kinds, moves, sources, factors, cuts = rules
    terms, levels, count = len(predictor.pairs), factors_of(predictor, values), 0
    lines, wordings, known = np.empty(SHOWN * len(whys), LINE), [(0, 0, 0, 0.0, 0.0)][:0], {-1: 0}
    for why in whys:
        case, by = why["case"], why["hypothesis"]
        for shown in range(why["size"]):
            line, at, event = lines[count], int(why["readings"][shown]) + 0, why["events"][shown]
            value, actual, last, bound = values[case, at], bins[case, at] + 0, event & 0xFFFF, np.nan
            low, high = usual_range(table, terms, ends, levels, case, at)
            confidence = confidences[case, at] if confidences.size else 1.0
            is_plain = kinds[0, at] and actual != UNKNOWN
            # A wording is shared if the value is a number, which is written apart, or follows from the bin.
            is_shared = confidence == 1 and (is_plain or value == actual or np.isnan(value))
            kept = _NO_VALUE if np.isnan(value) or (is_plain and is_shared) else value
            if last != SUBTRACTED and not np.isnan(value) and (kinds[1, at] or event & OF_RELATION):
                bound = edge(value, low, high, moves[by, LOW, at], moves[by, HIGH, at])
                if not kinds[1, at]:
                    relation = (event ^ OF_RELATION) >> 16
                    cut = cuts[relation, last] if last < cuts.shape[1] else np.nan
                    bound = worked_out(values[case], sources[relation], factors[relation], cut, at)
                last, actual, is_shared = _WORKED_OUT, int(value > bound), is_shared and is_plain
            elif is_plain and last < SUBTRACTED:  # only its side of the cut matters
                actual = last + (actual > last)
            key = (at << 16 | last) << 17 | actual << 1 | np.isnan(value) if is_shared else -2 - count
            line["words"] = known.setdefault(key, _PIECES * len(wordings))
            if line["words"] == _PIECES * len(wordings):
                wordings.append((at, last, actual, kept, confidence))
            line["bound"], line["value"] = bound + 0.0, value if is_plain and is_shared else np.nan
            line["change"], line["low"], line["high"], count = why["changes"][shown], low, high, count + 1
    return lines[:count], wordings


@compiled
def _usual_ranges(rules: _BoundRules, values: Floats, cases: Ints, readings: Ints) -> Floats:
    table, ends, terms = rules.table, rules.ends, len(rules.predictor.pairs)
    levels = factors_of(rules.predictor, values)
    ranges = np.empty((len(cases), 2))
    for at in range(len(cases)):
        ranges[at, LOW], ranges[at, HIGH] = usual_range(table, terms, ends, levels, cases[at], readings[at])
    return ranges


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
