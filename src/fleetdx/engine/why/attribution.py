"""Which reading a change is put down to.

The tables may learn that oil is low for its load from a relation, or by asking about the load first, or about
another sensor that follows the load. A mechanic wants to hear of the oil.
"""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints, compiled
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.usual import HIGH, LOW

_MOVED = 1e6  # a reading that the fault moves comes before any other, however unusual


class ReadingRoles(NamedTuple):
    """What each reading is to one hypothesis. To `ok`, a reading is moved if any fault moves it."""

    is_fault: bool
    moves: Flags  # sides by readings
    ranks: Floats  # by reading: its claim to a relation's change, before the case is seen
    signs: Ints  # the moved readings
    context: Ints  # the conditions that any fault's signs follow, and the other readings that follow them
    symptomatic: Flags  # by reading: some fault moves it

    @classmethod
    def of(cls, model: Model, hypothesis: int) -> "ReadingRoles":
        usual, is_fault, count = model.usual, hypothesis < len(model.faults), len(model.readings)
        none = np.zeros(0, np.int64)
        if usual is None:
            return cls(
                is_fault, np.zeros((2, count), bool), np.zeros(count), none, none, np.zeros(count, bool)
            )
        by_any = usual.moves.sum(axis=0) > 0
        moves = usual.moves[hypothesis] if is_fault else by_any
        moved, symptomatic = moves[LOW] | moves[HIGH], by_any[LOW] | by_any[HIGH]
        if model.looks:  # its summaries allow for the conditions already
            return cls(is_fault, moves, _MOVED * moved, none, none, symptomatic)
        is_condition = np.isin(np.arange(count), usual.conditions.readings)
        followed = usual.follows @ symptomatic
        context = followed @ usual.follows
        context[usual.conditions.readings[followed]] = True
        signs, others = np.flatnonzero(moved), np.flatnonzero(context & ~moved)
        return cls(is_fault, moves, _MOVED * (1.0 * moved - is_condition), signs, others, symptomatic)


@compiled
def sum_relations(changes: Floats, places: Floats, sources: Ints, ranks: Floats, asked: Ints) -> None:
    """Give each relation's change to the most unusual of its readings, and first to one that is moved.

    `changes` is cases by readings and relations, and `places` cases by readings, as `UsualRanges.places` has
    them. `asked` is left with the reading or relation that did most for each reading.
    """
    first = places.shape[1]
    largest = np.empty(first)
    for case in range(len(changes)):
        for reading in range(first):
            largest[reading], asked[case, reading] = abs(changes[case, reading]), reading
        for relation in range(len(sources)):
            change, chosen, best = changes[case, first + relation], 0, -np.inf
            if change == 0:
                continue
            for at in range(sources.shape[1]):
                reading = sources[relation, at]
                claim = ranks[reading] + min(abs(places[case, reading]), _MOVED / 2)
                if claim > best:
                    chosen, best = reading, claim
            changes[case, chosen] += change
            if abs(change) > largest[chosen]:
                largest[chosen], asked[case, chosen] = abs(change), first + relation


@compiled
def sum_context(changes: Floats, places: Floats, values: Floats, roles: ReadingRoles) -> None:
    """Give the changes of the context to the signs, since it only tells what those should read.

    What speaks for a fault goes to the signs that are out of range. A sign of another fault keeps its change.
    """
    signs, context, moves, symptomatic = roles.signs, roles.context, roles.moves, roles.symptomatic
    shares = np.empty(len(signs))
    for case in range(len(changes) if len(context) else 0):
        pooled, total = 0.0, 0.0
        for reading in context:
            pooled += changes[case, reading] * (not symptomatic[reading] or abs(places[case, reading]) <= 1)
        for at, reading in enumerate(signs):
            place = places[case, reading]
            beyond = min(max(abs(place) - 1, 0), _MOVED) * moves[HIGH if place > 0 else LOW, reading]
            share = abs(changes[case, reading]) + beyond * ((pooled > 0) == roles.is_fault)
            shares[at] = 0.0 if np.isnan(values[case, reading]) else share + 1e-9
            total += shares[at]
        if total > 0:
            for reading in context:
                changes[case, reading] *= symptomatic[reading] and abs(places[case, reading]) > 1
            for at, reading in enumerate(signs):
                changes[case, reading] += pooled * shares[at] / total


@compiled
def sum_sensors(changes: Floats, sensors: Ints) -> None:
    """Give all of a sensor's changes to that of its summaries which does most that way.

    `sensors` gives each reading the first reading that summarises the same sensor.
    """
    chief, sums = np.empty(len(sensors), np.int64), np.empty(len(sensors))
    for row in changes:
        sums[:], chief[:] = 0.0, -1
        for reading, sensor in enumerate(sensors):
            sums[sensor] += row[reading]
        for reading, sensor in enumerate(sensors):
            if chief[sensor] < 0 or sums[sensor] * (row[reading] - row[chief[sensor]]) > 0:
                chief[sensor] = reading
        for reading, sensor in enumerate(sensors):
            row[reading] = sums[sensor] if reading == chief[sensor] else 0.0
