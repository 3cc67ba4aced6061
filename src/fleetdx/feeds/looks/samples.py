"""Assets' numbers: from the pieces in which they came, to a table for each, to the cells of their looks.

A table has a row for each distinct time, in order: the time, and then each reading's value or NaN.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import inf, nan
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.fillers import SUSPECTS, UNMISTAKABLE
from fleetdx.domain.limits import READINGS_PER_ASSET
from fleetdx.domain.names import key
from fleetdx.engine.compiled import Float32s, Ints, compiled
from fleetdx.feeds.looks.log import COUNT, MEAN, SPREAD
from fleetdx.feeds.looks.prompts import AssetTimes
from fleetdx.feeds.looks.traffic import (
    BETWEEN_NAMES,
    NAMES_SHIFT,
    ROWS_SHIFT,
    WORD,
    packed_names,
    unpacked_names,
)

# What is remembered of a reading: the time and value of its last sample, and the range of its values.
TIME, VALUE, LOW, HIGH = range(4)
UNHEARD = (-inf, nan, inf, -inf)
_LARGEST = 1e18  # past this, a number is no measurement, and its square would overflow a look's cell
_LEAST_MARGIN = 0.25  # of a reading's size, by which a steady one may leave its range and be believed


class ReadingPlaces(NamedTuple):
    """Where the readings that an asset has had, and those of some shapes of piece, go in its table."""

    names: tuple[str, ...]
    joined: str | None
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
            BETWEEN_NAMES.join(names) if names else None,
            packed_names(names),
            np.cumsum([0, *map(len, sent)], dtype=np.int64),
            np.array([at.get(key(name), -1) for some in sent for name in some], np.int64),
            [at[key(name)] for name in had],
            passed_over,
        )


class Tables(NamedTuple):
    """One asset's after another's, all of the same readings."""

    rows: Floats
    edges: Ints  # by asset: where its rows start; and then their end

    def of(self, asset: int) -> Floats:
        return self.rows[self.edges[asset] : self.edges[asset + 1]]


class Pieces(NamedTuple):
    numbers: Floats
    places: Ints  # by piece: the start and end of its rows in `numbers`, and its shape among its asset's
    owned: Ints  # by asset: the start and end of its pieces

    def take(self, assets: Sequence[int]) -> "Pieces":
        return Pieces(self.numbers, self.places, self.owned[assets])

    def tables(
        self, layout: ReadingPlaces, lasts: Floats, oldest: Floats, *, older: bool
    ) -> tuple[Tables, Floats]:
        """The values that are newer than `oldest` and than their reading's last, or else the `older` ones.

        Also each asset's earliest time of all. Of two values for one time, the larger counts.
        """
        return _tables_of(self, layout.starts, layout.positions, lasts, oldest, older)


def pieces_of(packed: Sequence[bytes | bytearray]) -> tuple[Pieces, list[bytes]]:
    """Also, for each asset, the names of each shape of piece that it has, still packed."""
    numbers, ends = np.frombuffer(bytearray().join(packed)), np.cumsum(list(map(len, packed)), dtype=np.int64)
    places, owned, shapes, edges = _pieces_in(numbers.view(np.int64), ends // WORD)
    names = shapes.tobytes()
    return Pieces(numbers, places, owned), [
        names[start:end] for start, end in pairwise((edges * WORD).tolist())
    ]


@compiled
def _pieces_in(words: Ints, ends: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    places, shapes = np.empty((len(words) // 4, 3), np.int64), np.empty_like(words)
    owned, asset_edges = np.empty((len(ends), 2), np.int64), np.zeros(len(ends) + 1, np.int64)
    edges = np.empty(len(places) + 1, np.int64)  # of one asset's shapes
    count = at = 0
    for asset, end in enumerate(ends):
        owned[asset, 0], edges[0], known = count, asset_edges[asset], 0
        while at < end:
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
            places[count, 0], places[count, 1], places[count, 2] = at + names, at + names + rows, shape
            count, at = count + 1, at + names + rows
        owned[asset, 1], asset_edges[asset + 1] = count, edges[known]
    return places[:count], owned, shapes[: asset_edges[-1]], asset_edges


@compiled
def _tables_of(
    pieces: Pieces, starts: Ints, positions: Ints, lasts: Floats, oldest: Floats, older: bool
) -> tuple[Tables, Floats]:
    (numbers, places, owned), rows = pieces, 0
    for asset in range(len(owned)):
        for piece in range(owned[asset, 0], owned[asset, 1]):
            shape = places[piece, 2]
            rows += (places[piece, 1] - places[piece, 0]) // (1 + starts[shape + 1] - starts[shape])
    table, edges = np.empty((rows, 1 + lasts.shape[1])), np.zeros(len(owned) + 1, np.int64)
    earliest = np.full(len(owned), np.inf)
    for asset in range(len(owned)):
        row, in_order = edges[asset], True
        for piece in range(owned[asset, 0], owned[asset, 1]):
            start = starts[places[piece, 2]]
            width = starts[places[piece, 2] + 1] - start
            for first in range(places[piece, 0], places[piece, 1], 1 + width):
                time, kept = numbers[first], False
                for column in range(table.shape[1]):
                    table[row, column] = np.nan
                for entry in range(width):
                    reading, value = positions[start + entry], numbers[first + 1 + entry]
                    if reading < 0 or not abs(value) <= _LARGEST or _is_among(value, UNMISTAKABLE):
                        continue
                    if (time <= max(lasts[asset, reading, TIME], oldest[asset])) == older:
                        table[row, 1 + reading], kept = np.fmax(value, table[row, 1 + reading]), True
                table[row, 0], earliest[asset] = time, min(time, earliest[asset])
                in_order &= not kept or row == edges[asset] or time > table[row - 1, 0]
                row += kept
        edges[asset + 1] = row if in_order else edges[asset] + _sort_by_time(table[edges[asset] : row])
    return Tables(table[: edges[-1]], edges), earliest


@compiled
def _sort_by_time(table: Floats) -> int:
    """Merges the rows of one time, and returns how many are left."""
    given, rows = table.copy(), 0
    for row in np.argsort(given[:, 0], kind="mergesort"):
        again = rows > 0 and table[rows - 1, 0] == given[row, 0]
        rows += not again
        for column in range(table.shape[1]):
            value = given[row, column]
            table[rows - 1, column] = np.fmax(value, table[rows - 1, column]) if again else value
    return rows


@compiled
def looks_of(
    tables: Tables, looks: AssetTimes, bounds: Floats, lasts: Floats, horizon: float
) -> tuple[Float32s, Floats, Ints]:
    """Each look's cells and latest values, and the end of the rows that each asset's looks took.

    `bounds` has the time up to which each look takes samples. It brings `lasts` up to date.
    """
    (table, row_edges), (times, edges), width = tables, looks, lasts.shape[1]
    cells, latest = np.zeros((len(times), width, 3), np.float32), np.full((len(times), width), np.nan)
    taken = row_edges[:-1].copy()
    for asset in range(len(lasts)):
        its_lasts = lasts[asset]
        for look in range(edges[asset], edges[asset + 1]):
            start = end = taken[asset]
            while end < row_edges[asset + 1] and table[end, 0] <= bounds[look]:
                end += 1
            for reading in range(width):
                count, mean, squares = 0, 0.0, 0.0
                for row in range(start, end):
                    value = table[row, 1 + reading]
                    if not np.isnan(value) and _take(its_lasts, reading, table[row, 0], value, horizon):
                        count, apart = count + 1, value - mean
                        mean += apart / count
                        squares += apart * (value - mean)
                cells[look, reading, COUNT], cells[look, reading, MEAN] = count, mean
                cells[look, reading, SPREAD] = np.sqrt(max(squares, 0.0) / max(count - 1, 1))
                if its_lasts[reading, TIME] > times[look] - horizon:
                    latest[look, reading] = its_lasts[reading, VALUE]
            taken[asset] = end
    return cells, latest, taken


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
