"""A run of rows as its source gives them, before any cell is interpreted."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case
from fleetdx.formats.tabular.columns import Layout

BLOCK_CELLS = 500_000  # bounds memory, and is enough to spread the cost of a block
_Parsed = TypeVar("_Parsed")
Skip = Callable[[InputError], None]
"""Told of each bad message, which is then left out. Without one, a bad message ends the reading."""


class Origin(NamedTuple):
    """What an error calls a source, and whether it counts lines or rows."""

    name: object
    unit: str = "line"
    skip: Skip | None = None

    def error(self, line: int | None, cause: object) -> InputError:
        return InputError.at(
            self.name if line is None else f"{self.name}, {self.unit} {line}", None, str(cause)
        )

    @contextmanager
    def at(self, line: int | None) -> Iterator[None]:
        """Give the place to an error that has none."""
        try:
            yield
        except InputError as error:
            raise self.error(line, error) from None

    def each(
        self, parse: Callable[[Any], _Parsed], cells: Sequence[Any], lines: Sequence[int]
    ) -> list[_Parsed]:
        parsed: list[_Parsed] = []
        try:
            for cell in cells:
                parsed.append(parse(cell))
        except InputError as error:
            raise self.error(lines[len(parsed)], error) from None
        return parsed

    def sifted(
        self, parse: Callable[[Any], _Parsed], numbered: Iterable[tuple[int, Any]]
    ) -> Iterator[tuple[int, _Parsed]]:
        """`each`, for messages, which stand or fall alone."""
        for line, message in numbered:
            try:
                yield line, parse(message)
            except InputError as error:
                if self.skip is None:
                    raise self.error(line, error) from None
                self.skip(self.error(line, error))

    def salvaged(self, read: Callable[[slice], _Parsed], rows: range) -> Iterator[_Parsed]:
        """Rows that are read together. Where bad ones may be skipped, they are found by halving."""
        try:
            parsed = read(slice(rows.start, rows.stop))
        except InputError as error:
            if self.skip is None:
                raise
            if len(rows) == 1:
                self.skip(error)
                return
        else:
            yield parsed
            return
        yield from self.salvaged(read, rows[: len(rows) // 2])
        yield from self.salvaged(read, rows[len(rows) // 2 :])

    def each_distinct(
        self, parse: Callable[[Any], _Parsed], cells: Sequence[Any], lines: Sequence[int]
    ) -> list[_Parsed]:
        """`each`, for a column whose texts repeat."""
        if set(map(type, cells)) <= {str, type(None)}:
            with suppress(InputError):  # `each` then finds its line
                return list(map({cell: parse(cell) for cell in set(cells)}.__getitem__, cells))
        return self.each(parse, cells, lines)


class Coded(NamedTuple):
    """Cells of one column that are not yet numbers: for each row an index into `values`, or -1."""

    indices: NDArray[np.int32]
    values: Sequence[Any]

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "Coded":
        try:
            index_of = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
        except TypeError:  # a confidence is a dict
            return cls(np.arange(len(cells), dtype=np.int32), cells)
        return cls(np.fromiter(map(index_of.__getitem__, cells), np.int32, len(cells)), list(index_of))

    def take(self, rows: slice) -> "Coded":
        return Coded.of([None if index < 0 else self.values[index] for index in self.indices[rows].tolist()])


class Block(NamedTuple):
    origin: Origin
    lines: Sequence[int]
    roles: dict[str, Sequence[Any]]
    layout: Layout
    numbers: Floats  # rows by readings, in column order; NaN where the cell is blank or in `coded`
    coded: dict[int, Coded]

    @classmethod
    def of_rows(
        cls, origin: Origin, lines: Sequence[int], layout: Layout, rows: Sequence[Sequence[Any]]
    ) -> "Block":
        cells = list(zip(*rows, strict=True))
        numbers = np.full((len(rows), len(layout.readings)), np.nan, order="F")
        coded = {}
        for reading, column in enumerate(layout.readings):
            if not _fill(numbers[:, reading], cells[column]):
                coded[reading] = Coded.of(cells[column])
        roles: dict[str, Sequence[Any]] = {role: cells[column] for role, column in layout.roles.items()}
        return cls(origin, lines, roles, layout, numbers, coded)

    def take(self, rows: slice) -> "Block":
        if len(lines := self.lines[rows]) == len(self.lines):
            return self
        roles = {role: cells[rows] for role, cells in self.roles.items()}
        coded = {reading: cells.take(rows) for reading, cells in self.coded.items()}
        return Block(self.origin, lines, roles, self.layout, self.numbers[rows].copy("F"), coded)


def with_blank_columns(numbers: Floats, blank: Collection[int]) -> Floats:
    """`numbers`, spread out so that the columns at these positions are new and empty."""
    if not blank:
        return np.asfortranarray(numbers)
    spread = np.empty((len(numbers), numbers.shape[1] + len(blank)), order="F")
    spread[:, list(blank)] = np.nan
    spread[:, [column for column in range(spread.shape[1]) if column not in blank]] = numbers
    return spread


def _fill(numbers: Floats, cells: Sequence[Any]) -> bool:
    """Whether the cells were all numbers, flags or None, and so are now in `numbers`."""
    if set(map(type, cells)) <= {float, int, bool, type(None)}:
        with suppress(OverflowError):
            numbers[:] = cells
            return True
    return False


class MessageBlock(NamedTuple):
    """Rows that were case messages, and so need no interpreting. `roles` has their faults and weights."""

    origin: Origin
    lines: Sequence[int]
    roles: dict[str, Sequence[Any]]
    cases: list[Case]

    def take(self, rows: slice) -> "MessageBlock":
        roles = {role: cells[rows] for role, cells in self.roles.items()}
        return MessageBlock(self.origin, self.lines[rows], roles, self.cases[rows])
