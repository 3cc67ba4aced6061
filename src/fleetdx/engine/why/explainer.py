"""The why of a hypothesis: its prior, the readings that moved it most, and the rest."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, repeat
from struct import Struct
from typing import NamedTuple, TypeVar

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Change, Confidence, Value, Why
from fleetdx.domain.names import spell_number
from fleetdx.engine.compiled import Bins, Flags, Ints, Records, compiled
from fleetdx.engine.lanes import LANES
from fleetdx.engine.methods.beliefs import Weighing
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.usual import HIGH, LOW, NO_PREDICTOR, Predictor, factors_of
from fleetdx.engine.readings.evidence import Answers, Evidence
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.tables.credits import SUBTRACTED
from fleetdx.engine.why.attribution import OF_RELATION, ReadingRoles
from fleetdx.engine.why.bounds import edge, usual_range, worked_out
from fleetdx.engine.why.feed_lines import FeedLines
from fleetdx.engine.why.leading import SHOWN, pick_leading

_WORKED_OUT = SUBTRACTED - 1  # in place of an event: its bound is worked out for the case
# All that a line's words depend on. The ends of the usual range are out of order if there is none.
_WORDS = Struct("<3H3d")
_KEY = np.dtype({"names": ["reading", "event", "bin", "bound", "low", "high"], "formats": [*"HHHddd"]})
_BYTES = np.dtype(f"V{_KEY.itemsize}")
_CELLS_AT_ONCE = 1 << 16  # cases times readings: keeps the credits in the processor's cache
_Item = TypeVar("_Item")


class _BoundRules(NamedTuple):
    """What a line's usual range and the bound of its event are worked out from."""

    predictor: Predictor
    ends: Floats  # as `usual_range` takes them
    kinds: Flags  # two by readings: it is a number; its usual range depends on the case
    moves: Flags  # hypotheses by sides by readings
    sources: Ints  # as in `Relations`
    factors: Floats
    cuts: Floats  # relations by their cuts


class Explainer:
    def __init__(self, weighing: Weighing, model: Model) -> None:
        self._weighing, self._readings, usual, related = weighing, model.readings, model.usual, model.related
        self.feed = FeedLines(model, model.looks) if model.looks else None
        self._roles = ReadingRoles.of(model, self.feed.groups if self.feed else np.zeros(0, np.int64))
        self._names = self.feed.sensors if self.feed else [reading.name for reading in model.readings]
        self._step = max(_CELLS_AT_ONCE // max(len(model.asked), 1) // LANES, 1) * LANES
        self._words = lru_cache(maxsize=1 << 17)(self._spell)
        self.given = usual.given([r.name for r in model.readings]) if usual else [()] * len(model.readings)
        widest = max((relation.size for relation in model.relations), default=1)
        cuts = np.reshape([np.resize(relation.cuts, widest) for relation in model.relations], (-1, widest))
        kinds, ends = np.zeros((2, len(self.given)), bool), np.full((3, len(self.given)), np.nan)
        kinds[0] = [reading.kind == "number" for reading in model.readings]
        if usual:
            kinds[1], ends[:] = usual.slopes.any(axis=0), [*usual.ranges, usual.floors]
        ranges = usual.predictor if usual else NO_PREDICTOR, ends
        self._rules = _BoundRules(*ranges, kinds, self._roles.moves, related.sources, related.factors, cuts)

    def explain(self, answers: Answers, residuals: Floats, probabilities: Floats, whys: Records) -> Records:
        """Fill in each `WHY` from its case and hypothesis. Those of a hypothesis are worked out together."""
        order = whys["hypothesis"].argsort()
        for start in range(0, len(order), self._step):
            entries = order[start : start + self._step]
            cases, hypotheses = whys["case"][entries], whys["hypothesis"][entries]
            credits = self._weighing.credit(answers.take(cases), hypotheses, probabilities.take(cases, 0))
            pick_leading(credits, self._roles, residuals, probabilities, entries, whys)
        return whys

    def whys(self, whys: Records, evidence: Evidence, bins: Bins) -> Iterator[Why]:
        """Each `WHY` as a message, made when it is read."""
        keys, numbers, unusual = _in_a_row(whys, bins, evidence.values, evidence.confidences, self._rules)
        sent, sizes = numbers.tolist()
        for at, reading, confidence in unusual:
            sent[at] = as_sent(self._readings[reading], sent[at], confidence)
        words = zip(map(self._words, keys.view(_BYTES).tolist()), sent, sizes, strict=True)
        changes: Iterator[Change] = (Change(w[0], w[1], value, size, w[2], w[3]) for w, value, size in words)
        if self.feed:
            cases = whys["case"].repeat(whys["size"]).tolist()
            changes = map(self.feed.reworded, changes, keys["reading"].tolist(), repeat(evidence), cases)
        lines = map(list, runs_of(changes, whys["size"]))
        return map(Why, whys["prior"].tolist(), whys["rest"].tolist(), lines)

    def usual_range(self, values: Floats, case: int, reading: int) -> tuple[float, float]:
        predictor, ends = self._rules.predictor, self._rules.ends
        factors = factors_of(predictor, values[case : case + 1])
        return usual_range(predictor.table, len(predictor.pairs), ends, factors, 0, reading)

    def _spell(self, key: bytes) -> tuple[str, str, tuple[float, float] | None, tuple[str, ...]]:
        """A line's reading, its event, `usual` and `given`."""
        at, last, actual, bound, low, high = _WORDS.unpack(key)
        reading = self._readings[at]
        if last == SUBTRACTED:
            event = f"{reading.name} is put down to another fault"
        elif last == _WORKED_OUT:
            event = f"{reading.name} {'>' if actual else '<='} {spell_number(bound)}"
        else:
            event = reading.answer(last, actual)
        return self._names[at], event, (low, high) if low <= high else None, self.given[at]


def runs_of(items: Iterator[_Item], sizes: Ints) -> Iterator[Iterator[_Item]]:
    """The items in runs of these sizes. Each run must be read to its end before the next."""
    return map(islice, repeat(items), sizes.tolist())


@compiled
def _in_a_row(
    whys: Records, bins: Bins, values: Floats, confidences: Floats, rules: _BoundRules
) -> tuple[Records, Floats, list[tuple[int, int, float]]]:
    """The lines of all whys in turn: their keys, and their values over their changes.

    Last come the lines whose value is more than a certain number, each with its reading and confidence.
    The event of a number that follows conditions, or that a relation speaks for, becomes `_WORKED_OUT`.
    """
    predictor, ends, kinds, moves, sources, factors, cuts = rules
    table, terms, levels, count = predictor.table, len(predictor.pairs), factors_of(predictor, values), 0
    keys, numbers = np.empty(SHOWN * len(whys), _KEY), np.empty((2, SHOWN * len(whys)))
    unusual = [(0, 0, 0.0)][:0]
    for why in whys:
        case, by = why["case"], why["hypothesis"]
        for line in range(why["size"]):
            key, at, event = keys[count], int(why["readings"][line]) + 0, why["events"][line]
            value, actual, last, varies = values[case, at], bins[case, at], event & 0xFFFF, kinds[1, at]
            low, high = usual_range(table, terms, ends, levels, case, at)
            key["reading"], key["event"], key["bound"] = at, last, 0.0
            plain = kinds[0, at] and actual != UNKNOWN
            key["low"], key["high"] = (low, high) if low <= high else (1.0, 0.0)
            # Of a number's bin only its side of the cut matters, which keeps the distinct keys few.
            key["bin"] = last + (actual > last) if plain and last < SUBTRACTED else actual
            if last != SUBTRACTED and not np.isnan(value) and (varies or event & OF_RELATION):
                key["bound"] = edge(value, low, high, moves[by, LOW, at], moves[by, HIGH, at])
                if not varies:
                    relation = (event ^ OF_RELATION) >> 16
                    cut = cuts[relation, last] if last < cuts.shape[1] else np.nan
                    key["bound"] = worked_out(values[case], sources[relation], factors[relation], cut, at)
                key["event"], key["bin"] = _WORKED_OUT, value > key["bound"]
            confidence = confidences[case, at] if confidences.size else 1.0
            if not plain or confidence < 1:
                unusual.append((count, at, confidence))
            numbers[0, count], numbers[1, count], count = value, why["changes"][line], count + 1
    return keys[:count], numbers[:, :count], unusual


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
