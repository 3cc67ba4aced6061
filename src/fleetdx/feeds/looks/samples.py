"""Assets' numbers: from the pieces in which they came, to a table for each, to the cells of their looks.

A table has a row for each distinct time, in order: the time, and then each reading's value or NaN.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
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
_LEAST_FILLER = float(np.abs(UNMISTAKABLE).min()) - 1  # below this, a number need not be looked up
_CELLS_AT_ONCE = 4_000_000  # that the tables of the assets that are cut together could have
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
    def of(cls, known: str | None, shapes: Sequence[Sequence[str]], used: Sequence[int]) -> "ReadingPlaces":
        """For the `used` shapes, in order. A reading keeps its spelling among the joined names of `known`."""
        had, sent = _split(known), [shapes[shape] for shape in used]
        spelled, passed_over = {key(name): name for name in had}, []
        for name in sorted({name for names in sent for name in names}.difference(had)):
            if len(spelled) < READINGS_PER_ASSET:
                spelled.setdefault(key(name), name)
            elif key(name) not in spelled:
                passed_over.append(name)
        names = tuple(sorted(spelled.values()))
        at = {key(name): position for position, name in enumerate(names)}
        widths = np.zeros(len(shapes) + 1, np.int64)
        widths[1:][used] = list(map(len, sent))
        return cls(
            names,
            BETWEEN_NAMES.join(names) if names else None,
            packed_names(names),
            widths.cumsum(),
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
    places: Ints  # by piece: the start and end of its rows in `numbers`, and its shape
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


def alike_assets(
    packed: Sequence[bytes | bytearray], known: Sequence[str | None]
) -> Iterator[tuple[list[int], ReadingPlaces, Pieces]]:
    """Groups of assets that have had the same readings, and are sent the same new ones, if any.

    Each has its pieces in `packed`, and the joined names of the readings that it has had in `known`.
    """
    pieces, shapes, sent = _pieces_of(packed)
    senders = defaultdict(list)
    for asset, key_of_asset in enumerate(zip(known, sent, strict=True)):
        senders[key_of_asset].append(asset)
    had, groups = cache(lambda joined: set(_split(joined))), defaultdict(list)
    for (joined, its_shapes), assets in senders.items():
        new = frozenset(shape for shape in its_shapes if not had(joined).issuperset(shapes[shape]))
        groups[joined, new].append((assets, its_shapes))
    for (joined, _), members in groups.items():
        used = sorted({shape for _, its_shapes in members for shape in its_shapes})
        layout, assets = ReadingPlaces.of(joined, shapes, used), [at for some, _ in members for at in some]
        most_rows = 1 + max([len(packed[asset]) for asset in assets]) // (2 * WORD)
        step = 1 + _CELLS_AT_ONCE // (most_rows * (1 + len(layout.names)))
        for start in range(0, len(assets), step):
            yield (some := assets[start : start + step]), layout, pieces.take(some)


def _split(joined: str | None) -> list[str]:
    return [] if joined is None else joined.split(BETWEEN_NAMES)


def _pieces_of(packed: Sequence[bytes | bytearray]) -> tuple[Pieces, list[list[str]], list[tuple[int, ...]]]:
    """Also the names of each shape of piece, and the shapes that each asset has."""
    numbers, ends = np.frombuffer(bytearray().join(packed)), np.cumsum(list(map(len, packed)), dtype=np.int64)
    places, owned, words, edges, asset_edges = _pieces_in(numbers.view(np.int64), ends // WORD)
    names, distinct = words.tobytes(), dict[bytes, int]()
    shapes = tuple(
        [distinct.setdefault(names[a:b], len(distinct)) for a, b in pairwise((edges * WORD).tolist())]
    )
    places[:, 2] = np.array(shapes, np.int64)[places[:, 2]]
    sent = [shapes[start:end] for start, end in pairwise(asset_edges.tolist())]
    return Pieces(numbers, places, owned), unpacked_names(b"".join(distinct)), sent


@compiled
def _pieces_in(words: Ints, ends: Ints) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """The `places` and `owned` of `Pieces`, but with each asset's shapes counted apart from the others'.

    Also the shapes' names, still packed, and where each shape's names and each asset's shapes start.
    """
    places, shapes = np.empty((len(words) // 4, 3), np.int64), np.empty_like(words)
    owned, asset_edges = np.empty((len(ends), 2), np.int64), np.zeros(len(ends) + 1, np.int64)
    edges = np.zeros(len(places) + 1, np.int64)
    count = known = at = 0
    for asset, end in enumerate(ends):
        owned[asset, 0], first = count, known
        while at < end:
            names, rows = words[at] >> NAMES_SHIFT, (words[at] & (1 << NAMES_SHIFT) - 1) >> ROWS_SHIFT
            at, shape = at + 1, known - 1
            while shape >= first:
                same, word = edges[shape + 1] - edges[shape] == names, 0
                while same and word < names:
                    same, word = shapes[edges[shape] + word] == words[at + word], word + 1
                if same:
                    break
                shape -= 1
            if shape < first:
                for word in range(names):
                    shapes[edges[known] + word] = words[at + word]
                shape, edges[known + 1], known = known, edges[known] + names, known + 1
            places[count, 0], places[count, 1], places[count, 2] = at + names, at + names + rows, shape
            count, at = count + 1, at + names + rows
        owned[asset, 1], asset_edges[asset + 1] = count, known
    return places[:count], owned, shapes[: edges[known]], edges[: known + 1], asset_edges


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
                    if reading < 0 or not abs(value) <= _LARGEST:
                        continue
                    if abs(value) >= _LEAST_FILLER and _is_among(value, UNMISTAKABLE):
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
