"""A run of rows as its source gives them, before any cell is interpreted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.errors import InputError

BLOCK_CELLS = 500_000  # bounds memory, and is enough to spread the cost of a block
_Parsed = TypeVar("_Parsed")
Dialect = Literal["table", "semicolons", "records"]
Skip = Callable[["RowError"], None]
"""Told of each bad row, which is then left out. Without one, a bad row ends the reading."""


class RowError(InputError):
    place = cause = ""


class Origin(NamedTuple):
    """What an error calls a source, and whether it counts lines or rows."""

    name: object
    unit: str = "line"
    skip: Skip | None = None

    def error(self, line: int | None, cause: object) -> RowError:
        place = "" if line is None else f"{self.unit} {line}"
        error = RowError(f"{self.name}, {place}: {cause}" if place else f"{self.name}: {cause}")
        error.place, error.cause = place, str(cause)
        return error

    def reject(self, line: int, cause: object) -> None:
        if self.skip is None:
            raise self.error(line, cause) from None
        self.skip(self.error(line, cause))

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
                self.reject(line, error)

    def salvaged(self, read: Callable[[slice], _Parsed], rows: range) -> Iterator[_Parsed]:
        """Rows that are read together. Where bad ones may be skipped, they are found by halving."""
        try:
            parsed = read(slice(rows.start, rows.stop))
        except RowError as error:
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
    """The cells of one column: for each row an index into the different `values`, or -1."""

    indices: NDArray[np.int32]
    values: Sequence[Any]

    @classmethod
    def of(cls, cells: Sequence[Any]) -> "Coded":
        try:
            index_of = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
        except TypeError:  # a confidence is a dict
            return cls(np.arange(len(cells), dtype=np.int32), cells)
        return cls(np.fromiter(map(index_of.__getitem__, cells), np.int32, len(cells)), list(index_of))


class Block(NamedTuple):
    """Rows under a header. A file's first block is empty, so that its header is seen even without rows."""

    origin: Origin
    header: Sequence[Any]
    lines: Sequence[int]
    columns: Sequence[Any]  # each a list of cells, a numpy array of numbers, or an Arrow array
    dialect: Dialect = "table"
    header_line: int | None = None

    def cells(self, column: int) -> Sequence[Any]:
        if isinstance(cells := self.columns[column], np.ndarray):
            return list(cells.tolist())
        return list(cells.to_pylist() if is_arrow(cells) else cells)

    def take(self, rows: slice) -> "Block":
        if len(lines := self.lines[rows]) == len(self.lines):
            return self
        return self._replace(lines=lines, columns=take_rows(self.columns, rows))


def take_rows(columns: Any, rows: slice) -> Sequence[Any]:
    taken: Sequence[Any] = columns.take(rows) if is_split(columns) else [cells[rows] for cells in columns]
    return taken


def is_split(columns: object) -> bool:
    """Whether they are `SplitColumns`, which is slow to import."""
    return hasattr(columns, "plain")


def is_arrow(cells: object) -> bool:
    return hasattr(cells, "to_pylist")
