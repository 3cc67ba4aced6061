"""An asset's numbers: from the pieces in which they came, to one table, to the cells of its looks.

A table has a row for each distinct time, in order: the time, and then each reading's value or NaN.
"""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.fillers import SUSPECTS, UNMISTAKABLE
from fleetdx.domain.limits import READINGS_PER_ASSET
from fleetdx.domain.names import key
from fleetdx.engine.compiled import Float32s, Ints, compiled
from fleetdx.feeds.looks.log import COUNT, MEAN, SPREAD
from fleetdx.feeds.looks.traffic import BETWEEN_NAMES, NAMES_SHIFT, ROWS_SHIFT, packed_names, unpacked_names

# What is remembered of a reading: the time and value of its last sample, and the range of its values.
TIME, VALUE, LOW, HIGH = range(4)
UNHEARD = (-inf, nan, inf, -inf)
_LARGEST = 1e18  # past this, a number is no measurement, and its square would overflow a look's cell
_LEAST_MARGIN = 0.25  # of a reading's size, by which a steady one may leave its range and be believed


class ReadingPlaces(NamedTuple):
    """Where the readings that an asset has had, and those of some shapes of piece, go in its table."""

    names: tuple[str, ...]
    joined: str
    packed: bytes
    starts: Ints  # by shape: where its readings start in `positions`; and then their end
    positions: Ints  # or -1
    known: list[int]  # the positions of the readings that it has had
    passed_over: list[str]  # for which there is no room

    @classmethod
    def of(cls, known: str | None, shapes: bytes) -> "ReadingPlaces":
        """A reading keeps the spelling that it has among the joined names of `known`."""
        had, sent = [] if known is None else known.split(BETWEEN_NAMES), unpacked_names(shapes)
        spelled, passed_over = {key(name): name for name in had}, []
        for name in sorted({name for names in sent for name in names}.difference(had)):
            if len(spelled) < READINGS_PER_ASSET:
                spelled.setdefault(key(name), name)
            elif key(name) not in spelled:
                passed_over.append(name)
        names = tuple(sorted(spelled.values()))
        at = {key(name): position for position, name in enumerate(names)}
        return cls(
            names,
            BETWEEN_NAMES.join(names),
            packed_names(names),
            np.cumsum([0, *map(len, sent)], dtype=np.int64),
            np.array([at.get(key(name), -1) for some in sent for name in some], np.int64),
            [at[key(name)] for name in had],
            passed_over,
        )


@compiled
def pieces_in(numbers: Floats) -> tuple[Ints, Ints]:
    """For each piece, the start and end of its rows, and its shape; and each shape's names, still packed."""
    words = numbers.view(np.int64)
    pieces, shapes = np.empty((len(words) // 4, 3), np.int64), np.empty_like(words)
    edges = np.zeros(len(pieces) + 1, np.int64)  # of the shapes
    count = known = at = 0
    while at < len(words):
        names, rows = words[at] >> NAMES_SHIFT, (words[at] & (1 << NAMES_SHIFT) - 1) >> ROWS_SHIFT
        at, shape = at + 1, known - 1
        while shape >= 0:
            same, word = edges[shape + 1] - edges[shape] == names, 0
            while same and word < names:
                same, word = shapes[edges[shape] + word] == words[at + word], word + 1
            if same:
                break
            shape -= 1
        if shape < 0:
            for word in range(names):
                shapes[edges[known] + word] = words[at + word]
            shape, edges[known + 1], known = known, edges[known] + names, known + 1
        pieces[count, 0], pieces[count, 1], pieces[count, 2] = at + names, at + names + rows, shape
        count, at = count + 1, at + names + rows
    return pieces[:count], shapes[: edges[known]]


@compiled
def table_of(
    numbers: Floats, pieces: Ints, starts: Ints, positions: Ints, lasts: Floats, oldest: float, older: bool
) -> tuple[Floats, float]:
    """The values that are newer than `oldest` and than their reading's last, or else the `older` ones.

    Also the earliest time of all. Of two values for one time, the larger counts.
    """
    rows = 0
    for piece in range(len(pieces)):
        shape = pieces[piece, 2]
        rows += (pieces[piece, 1] - pieces[piece, 0]) // (1 + starts[shape + 1] - starts[shape])
    table, earliest, rows = np.full((rows, 1 + len(lasts)), np.nan), np.inf, 0
    for piece in range(len(pieces)):
        start = starts[pieces[piece, 2]]
        width = starts[pieces[piece, 2] + 1] - start
        for first in range(pieces[piece, 0], pieces[piece, 1], 1 + width):
            time, kept = numbers[first], False
            for entry in range(width):
                reading, value = positions[start + entry], numbers[first + 1 + entry]
                if reading < 0 or not abs(value) <= _LARGEST or _is_among(value, UNMISTAKABLE):
                    continue
                if (time <= max(lasts[reading, TIME], oldest)) == older:
                    table[rows, 1 + reading], kept = np.fmax(value, table[rows, 1 + reading]), True
            table[rows, 0], earliest = time, min(time, earliest)
            rows += kept
    return _by_time(table[:rows]), earliest


@compiled
def _by_time(table: Floats) -> Floats:
    merged, rows = np.empty_like(table), 0
    for row in np.argsort(table[:, 0], kind="mergesort"):
        again = rows > 0 and merged[rows - 1, 0] == table[row, 0]
        rows += not again
        for column in range(table.shape[1]):
            value = table[row, column]
            merged[rows - 1, column] = np.fmax(value, merged[rows - 1, column]) if again else value
    return merged[:rows]


@compiled
def looks_of(table: Floats, bounds: Floats, lasts: Floats, horizon: float) -> tuple[Float32s, Floats, int]:
    """Each look's cells and latest values, and how many rows they took. It brings `lasts` up to date.

    `bounds` has the time up to which each look takes samples, and then each look's own time.
    """
    looks, width = len(bounds) // 2, len(lasts)
    cells, latest, end = np.zeros((looks, width, 3), np.float32), np.full((looks, width), np.nan), 0
    for look in range(looks):
        start = end
        while end < len(table) and table[end, 0] <= bounds[look]:
            end += 1
        for reading in range(width):
            count, mean, squares = 0, 0.0, 0.0
            for row in range(start, end):
                value = table[row, 1 + reading]
                if not np.isnan(value) and _take(lasts, reading, table[row, 0], value, horizon):
                    count, apart = count + 1, value - mean
                    mean += apart / count
                    squares += apart * (value - mean)
            cells[look, reading, COUNT], cells[look, reading, MEAN] = count, mean
            cells[look, reading, SPREAD] = np.sqrt(max(squares, 0.0) / max(count - 1, 1))
            if lasts[reading, TIME] > bounds[looks + look] - horizon:
                latest[look, reading] = lasts[reading, VALUE]
    return cells, latest, end


@compiled
def _take(lasts: Floats, reading: int, time: float, value: float, horizon: float) -> bool:
    """Returns whether it is a measurement.

    255 and its like stand for "not available" where they lie far outside the range of the reading's other
    values: as far again as that is wide.
    """
    if time - lasts[reading, TIME] >= horizon:
        lasts[reading, LOW], lasts[reading, HIGH] = np.inf, -np.inf
    low, high = lasts[reading, LOW], lasts[reading, HIGH]
    if value < low or value > high:
        margin = max(high - low, _LEAST_MARGIN * max(abs(low), abs(high)))
        if not _is_among(value, SUSPECTS):
            lasts[reading, LOW], lasts[reading, HIGH] = min(low, value), max(high, value)
        elif low <= high and not low - margin <= value <= high + margin:
            value = np.nan
    lasts[reading, TIME], lasts[reading, VALUE] = time, value
    return not np.isnan(value)


@compiled
def _is_among(value: float, fillers: Float32s) -> bool:
    single, found = np.float32(value), False
    for filler in fillers:
        found |= filler == single
    return found
