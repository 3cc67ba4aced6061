"""Which reading a change is put down to.

The tables may learn that oil is low for its load from a relation, or by asking about the load first, or about
another sensor that follows the load. A mechanic wants to hear of the oil.
"""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints, Records, compiled, how_many
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.usual import HIGH, LOW
from fleetdx.engine.tables.credits import Credits

OF_RELATION = 1 << 31  # marks an event whose high half is a relation's position, in place of a size
_MOVED = 1e6  # a reading that the fault moves comes before any other, however unusual
_CONDITION, _CONTEXT, _SYMPTOMATIC = range(3)


class ReadingRoles(NamedTuple):
    """What each reading is to each hypothesis. To `ok`, a reading is moved if any fault moves it.

    The context is the conditions that any fault's signs follow, and the other readings that follow them.
    """

    priors: Floats  # by hypothesis
    moves: Flags  # hypotheses by sides by readings
    kinds: Flags  # three by readings: it is a condition; it is of the context; some fault moves it
    ranges: Floats  # two by readings: the middle of the usual range of its residual, and 1 over half of it
    sources: Ints  # as in `Relations`
    sensors: Ints  # in a feed, by reading: the first reading that summarises the same sensor

    @classmethod
    def of(cls, model: Model, sensors: Ints) -> "ReadingRoles":
        usual, count = model.usual, len(model.readings)
        moves, kinds = np.zeros((len(model.priors), 2, count), bool), np.zeros((3, count), bool)
        if usual:
            moves[:-1], moves[-1] = usual.moves, usual.moves.any(axis=0)
        if usual and not model.looks:  # whose summaries allow for the conditions already
            kinds[_CONDITION, usual.conditions.readings], kinds[_SYMPTOMATIC] = True, moves[-1].any(axis=0)
            followed = usual.follows @ kinds[_SYMPTOMATIC]
            kinds[_CONTEXT] = followed @ usual.follows
            kinds[_CONTEXT, usual.conditions.readings[followed]] = True
        ranges = usual.middles_and_scales if usual else np.zeros((2, count))
        return cls(np.array([*model.priors.values()]), moves, kinds, ranges, model.related.sources, sensors)


@compiled
def attribute(credits: Credits, roles: ReadingRoles, residuals: Floats, whys: Records, entries: Ints) -> None:
    """Move each change to the reading that it is put down to. A relation that does most brings its event."""
    (changes, events), (_, moves, kinds, ranges, sources, sensors) = credits, roles
    count, in_context = kinds.shape[1], how_many(kinds[_CONTEXT]) > 0
    places, room = np.zeros(count), np.empty((2, count))  # a place is -1 to 1 in the usual range, or 0
    for row, entry in enumerate(entries):
        case, hypothesis = np.uint64(whys[entry]["case"]), np.uint64(whys[entry]["hypothesis"])
        for reading in range(residuals.shape[1]):
            place = (residuals[case, reading] - ranges[0, reading]) * ranges[1, reading]
            places[reading] = min(max(place, -_MOVED / 2), _MOVED / 2) if place == place else 0.0
        for relation in range(len(sources)):  # to the most unusual of its readings, and first to a moved one
            change, chosen, best = changes[row, count + relation], np.uint64(0), -np.inf
            for at in range(sources.shape[1] if change else 0):
                source = np.uint64(sources[relation, at])
                moved = moves[hypothesis, LOW, source] | moves[hypothesis, HIGH, source]
                claim = _MOVED * (1.0 * moved - kinds[_CONDITION, source]) + abs(places[source])
                chosen, best = source if claim > best else chosen, max(claim, best)
            if abs(change) > abs(changes[row, chosen]):
                events[row, chosen] = OF_RELATION | relation << 16 | events[row, count + relation] & 0xFFFF
            changes[row, chosen] += change
        if in_context:
            is_fault = bool(hypothesis + 1 < len(moves))
            _sum_context(changes[row], places, residuals[case], moves[hypothesis], kinds, is_fault, room)
        if len(sensors):
            _sum_sensors(changes[row], sensors, room)


@compiled
def _sum_context(
    changes: Floats, places: Floats, known: Floats, moves: Flags, kinds: Flags, is_fault: bool, room: Floats
) -> None:
    """Give the changes of the context to the signs, since it only tells what those should read.

    What speaks for a fault goes to the signs that are out of range. A sign of another fault keeps its change.
    """
    pooled, total = 0.0, 0.0
    for at in range(len(known)):
        keeps = moves[LOW, at] | moves[HIGH, at] | (kinds[_SYMPTOMATIC, at] & (abs(places[at]) > 1))
        room[0, at] = changes[at] * (kinds[_CONTEXT, at] & ~keeps)
        pooled += room[0, at]
    for at in range(len(known)):
        side = moves[HIGH, at] & (places[at] > 0) | moves[LOW, at] & (places[at] < 0)
        beyond = max(abs(places[at]) - 1, 0.0) * (side & ((pooled > 0) == is_fault))
        sign = (moves[LOW, at] | moves[HIGH, at]) & (known[at] == known[at])
        room[1, at] = (abs(changes[at]) + beyond + 1e-9) * sign
        total += room[1, at]
    for at in range(len(known) if total > 0 else 0):
        changes[at] = changes[at] * (room[0, at] == 0) + room[1, at] * (pooled / total)


@compiled
def _sum_sensors(changes: Floats, sensors: Ints, room: Floats) -> None:
    """Give all of a sensor's changes to that of its summaries which does most that way."""
    sums, chief = room[0], sensors.copy()
    sums[:] = 0.0
    for reading, sensor in enumerate(sensors):
        sums[sensor] += changes[reading]
    for reading, sensor in enumerate(sensors):
        if sums[sensor] * (changes[reading] - changes[chief[sensor]]) > 0:
            chief[sensor] = reading
    for reading, sensor in enumerate(sensors):
        changes[reading] = sums[sensor] if reading == chief[sensor] else 0.0
