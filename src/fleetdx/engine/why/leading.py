"""The few changes that a why shows."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, Records, UInt32s, compiled
from fleetdx.engine.lanes import full, lane_rows, larger, load, smaller, store, where, with_bits
from fleetdx.engine.ranking import POSITIONS
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.why.attribution import ReadingRoles, attribute
from fleetdx.engine.why.strip import STRIP, Strip, empty_strip, fill

SHOWN = 5
OF_RELATION = 1 << 31  # marks an event whose high half is a relation's position, in place of a size
UNIT = 1e5  # messages keep five decimals
_FOR, _AGAINST = 0, 1
# The prior, the changes of `size` lines and the rest add up to the probability, after rounding too.
_LINES = [("readings", "<u4", SHOWN), ("events", "<u4", SHOWN), ("changes", "<f8", SHOWN), ("size", "<i8")]
WHY = np.dtype([("case", "<i8"), ("hypothesis", "<i8"), ("prior", "<f8"), *_LINES, ("rest", "<f8")])


@compiled
def units(probability: float) -> int:
    """In the last decimal that messages keep."""
    return int(np.rint(probability * UNIT))


@compiled
def pick_leading(
    credits: Credits,
    roles: ReadingRoles,
    residuals: Floats,
    probabilities: Floats,
    entries: Ints,
    whys: Records,
) -> None:
    """Fill in these entries from their credits. It is quickest if they are sorted by hypothesis."""
    (changes, events), cases, start = credits, np.empty_like(entries), 0
    strip = empty_strip(changes.shape[1], residuals.shape[1], len(roles.involved))
    scales, keys = np.zeros((2, STRIP)), lane_rows(SHOWN, np.float64, STRIP)
    for at, entry in enumerate(entries):
        cases[at] = whys[entry]["case"]
    while start < len(entries):
        hypothesis, end = whys[entries[start]]["hypothesis"], start + 1
        while end < min(start + STRIP, len(entries)) and whys[entries[end]]["hypothesis"] == hypothesis:
            end += 1
        readings = fill(strip, changes[start:end], residuals, cases[start:], roles.involved)
        attribute(strip, roles, hypothesis, end - start)
        _add_sides(strip.changes, readings, scales)
        _scale(scales, roles.priors[hypothesis], probabilities, entries[start:end], whys)
        _rank(strip.changes, readings, scales, keys)
        _write_lines(strip, events[start:end], scales, keys, entries[start:end], whys)
        start = end


@compiled
def _add_sides(changes: Floats, readings: UInt32s, sums: Floats) -> None:
    ups = downs = full(STRIP, 0.0)
    for reading in readings:
        change = load(changes, (reading, 0), STRIP)
        ups, downs = ups + larger(change, 0), downs - smaller(change, 0)
    store(sums, (_FOR, 0), ups)
    store(sums, (_AGAINST, 0), downs)


@compiled
def _scale(scales: Floats, prior: float, probabilities: Floats, entries: Ints, whys: Records) -> None:
    """Fill in each why's prior. Replace its two sums with the factors that take them to its probability.

    Changes for are scaled by s and those against by 1/s, so that none changes its sign.
    """
    for lane, entry in enumerate(entries):
        why, up, down = whys[entry], scales[_FOR, lane], scales[_AGAINST, lane]
        reached = probabilities[why["case"], why["hypothesis"]]
        gap = reached - prior
        root = np.sqrt(gap * gap + 4 * up * down)
        if abs(up - down - gap) > 1e-6:  # an average of tables may swing far, but no side passes 1
            root = min(root, 2 - abs(gap))
        scales[_FOR, lane] = raised = (root + gap) / (2 * up) if up > 1e-12 else 0.0
        scales[_AGAINST, lane] = lowered = (root - gap) / (2 * down) if down > 1e-12 else 0.0
        start = units(reached - (raised * up - lowered * down))  # it moves only if no reading did
        why["prior"], why["rest"] = start / UNIT, (units(reached) - start) / UNIT


@compiled
def _rank(changes: Floats, readings: UInt32s, scales: Floats, keys: Floats) -> None:
    """Fill in places by lanes with the keys, as `largest` makes them, of the largest scaled changes."""
    raised, lowered = load(scales, (_FOR, 0), STRIP), load(scales, (_AGAINST, 0), STRIP) * -1
    keys[:] = 0
    for reading in readings:
        change = load(changes, (reading, 0), STRIP)
        size = larger(change * raised, change * lowered)
        key = where(size > 0, with_bits(size, POSITIONS, POSITIONS - reading), 0)
        for place in range(SHOWN):
            above = load(keys, (place, 0), STRIP)
            store(keys, (place, 0), larger(key, above))
            key = smaller(above, key)


@compiled
def _write_lines(
    strip: Strip, events: UInt32s, scales: Floats, keys: Floats, entries: Ints, whys: Records
) -> None:
    """A relation that does most for a reading brings its own event. What no line shows is left in `rest`."""
    changes, _, speakers = strip
    for lane, entry in enumerate(entries):
        why = whys[entry]
        rest, size = units(why["rest"]), 0
        for place in range(SHOWN):
            if keys[place, lane] == 0:
                break
            reading = np.uint64(~np.float64(keys[place, lane]).view(np.int64) & POSITIONS)
            side, relation = np.uint64(changes[reading, lane] < 0), np.int64(speakers[reading, lane]) - 1
            change, event = units(changes[reading, lane] * scales[side, lane]), events[lane, reading]
            if relation >= 0:
                event = OF_RELATION | relation << 16 | events[lane, len(speakers) + relation] & 0xFFFF
            why["readings"][place], why["events"][place] = reading, event
            why["changes"][place] = change / UNIT
            rest, size = rest - change, size + (change != 0)
        why["rest"], why["size"] = rest / UNIT, size
