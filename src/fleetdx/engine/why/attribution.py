"""Which reading a change is put down to.

The tables may learn that oil is low for its load from a relation, or by asking about the load first, or about
another sensor that follows the load. A mechanic wants to hear of the oil.
"""

from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints, UInt16s, compiled, how_many
from fleetdx.engine.lanes import full, lane_rows, larger, load, smaller, store, where
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.usual import HIGH, LOW
from fleetdx.engine.why.strip import STRIP, Strip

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
    involved: Flags  # by reading: `attribute` may give it a change, or take one from it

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
        involved = kinds[_CONTEXT] | kinds[_SYMPTOMATIC]
        involved[model.related.sources], involved[: len(sensors)] = True, True
        priors = np.array([*model.priors.values()])
        return cls(priors, moves, kinds, ranges, model.related.sources, sensors, involved)


@compiled
def attribute(strip: Strip, roles: ReadingRoles, hypothesis: int, size: int) -> None:
    """Move each change in the first `size` lanes to the reading that it is put down to."""
    (changes, residuals, speakers), (_, moves, kinds, ranges, sources, sensors, _) = strip, roles
    _move_relations(changes, residuals, ranges, moves[hypothesis], kinds, sources, speakers)
    if how_many(kinds[_CONTEXT]):
        _sum_context(changes, residuals, ranges, moves[hypothesis], kinds, hypothesis + 1 < len(moves))
    for lane in range(size if len(sensors) else 0):
        _sum_sensors(changes[:, lane], sensors)


@compiled
def _past(residuals: Floats, ranges: Floats, at: int, low: bool, high: bool) -> Any:
    """How far a reading lies toward these sides: 0 in the middle or if unknown, 1 at its range's end."""
    if at >= len(residuals):
        return full(STRIP, 0.0)
    place = (load(residuals, (at, 0), STRIP) - ranges[0, at]) * ranges[1, at]
    return smaller(larger(place * high, larger(place * -1 * low, 0)), _MOVED / 2)


@compiled
def _size(changes: Any) -> Any:
    return larger(changes, changes * -1)


@compiled
def _move_relations(
    changes: Floats,
    residuals: Floats,
    ranges: Floats,
    moves: Flags,
    kinds: Flags,
    sources: Ints,
    speakers: UInt16s,
) -> None:
    """A relation's change goes to the most unusual of its readings, and first to a moved one."""
    ahead = np.empty(sources.shape[1], np.uint64)  # by source: the lanes in which it beats those before it
    for relation in range(len(sources)):
        change, best = load(changes, (kinds.shape[1] + relation, 0), STRIP), full(STRIP, -np.inf)
        for at in range(len(ahead)):
            source = sources[relation, at]
            rank = 1.0 * (moves[LOW, source] | moves[HIGH, source]) - kinds[_CONDITION, source]
            claim = _past(residuals, ranges, source, True, True) + _MOVED * rank
            ahead[at], best = claim > best, larger(claim, best)
        taken = np.uint64(0)
        for at in range(len(ahead) - 1, -1, -1):
            cell, chosen = (sources[relation, at], 0), ahead[at] & ~taken
            own, taken = load(changes, cell, STRIP), taken | chosen
            leads, speaker = chosen & (_size(change) > _size(own)), full(STRIP, np.uint16(relation + 1))
            store(speakers, cell, where(leads, speaker, load(speakers, cell, STRIP)))
            store(changes, cell, where(chosen, own + change, own))


@compiled
def _sum_context(
    changes: Floats, residuals: Floats, ranges: Floats, moves: Flags, kinds: Flags, is_fault: bool
) -> None:
    """Give the changes of the context to the signs, since it only tells what those should read.

    What speaks for a fault goes to the signs that are out of range. A sign of another fault keeps its change.
    """
    pooled = total = full(STRIP, 0.0)
    shares = lane_rows(len(residuals), np.float64, STRIP)  # what each reading gives, or its claim as a sign
    for at in range(len(shares)):
        if kinds[_CONTEXT, at] and not (moves[LOW, at] | moves[HIGH, at]):
            given = load(changes, (at, 0), STRIP)
            if kinds[_SYMPTOMATIC, at]:
                given = where(_past(residuals, ranges, at, True, True) <= 1, given, 0)
            store(shares, (at, 0), given)
            pooled = pooled + given
    for_a_fault = pooled > 0 if is_fault else pooled <= 0
    for at in range(len(shares)):
        if moves[LOW, at] | moves[HIGH, at]:
            beyond = larger(_past(residuals, ranges, at, moves[LOW, at], moves[HIGH, at]) - 1, 0)
            claim = _size(load(changes, (at, 0), STRIP)) + where(for_a_fault, beyond, 0) + 1e-9
            claim = where(load(residuals, (at, 0), STRIP) <= np.inf, claim, 0)
            store(shares, (at, 0), claim)
            total = total + claim
    to_signs, from_context = where(total > 0, pooled / total, 0), where(total > 0, full(STRIP, -1.0), 0)
    for at in range(len(shares)):
        is_sign = moves[LOW, at] | moves[HIGH, at]
        if is_sign | kinds[_CONTEXT, at]:
            moved = load(shares, (at, 0), STRIP) * (to_signs if is_sign else from_context)
            store(changes, (at, 0), load(changes, (at, 0), STRIP) + moved)


@compiled
def _sum_sensors(changes: Floats, sensors: Ints) -> None:
    """Give all of a sensor's changes to that of its summaries which does most that way."""
    sums, chief = np.zeros(len(sensors)), sensors.copy()
    for reading, sensor in enumerate(sensors):
        sums[sensor] += changes[reading]
    for reading, sensor in enumerate(sensors):
        if sums[sensor] * (changes[reading] - changes[chief[sensor]]) > 0:
            chief[sensor] = reading
    for reading, sensor in enumerate(sensors):
        changes[reading] = sums[sensor] if reading == chief[sensor] else 0.0
