"""Rows under a header, as text files and workbooks have them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from fleetdx.formats.tabular.blocks import BLOCK_CELLS, Block, Origin
from fleetdx.formats.tabular.columns import Layout, Roles

TITLE_ROWS = 100  # how far down a header is looked for
Line = tuple[int, list[Any]]


class Grid:
    """Checks rows against their header, and passes over the empty ones and repeats of the header."""

    def __init__(self, origin: Origin, line: int, header: list[Any], roles: Roles) -> None:
        self.origin, self.header = origin, header
        with origin.at(line):
            self.layout = Layout.of(header, roles)
        self._needed = max([*self.layout.roles.values(), *self.layout.readings], default=0) + 1

    def blocks(self, rows: Iterable[Line]) -> Iterator[Block]:
        kept = ((line, self._fitted(line, cells)) for line, cells in rows if self._is_data(cells))
        while some := list(islice(kept, BLOCK_CELLS // len(self.header))):
            lines, cells = zip(*some, strict=True)
            yield Block.of_rows(self.origin, lines, self.layout, cells)

    def _is_data(self, cells: list[Any]) -> bool:
        return any(map(_filled, cells)) and cells != self.header

    def _fitted(self, line: int, cells: list[Any]) -> Sequence[Any]:
        width = len(self.header)
        if len(cells) < self._needed or any(map(_filled, cells[width:])):
            fix = "; quote a cell that contains the separator" if len(cells) > width else ""
            raise self.origin.error(line, f"the row has {len(cells)} cells and the header has {width}{fix}")
        for column in self.layout.unnamed:
            # pandas and R write their row numbers first, under no name
            if 0 < column < len(cells) and _filled(cells[column]):
                raise self.origin.error(line, f"column {column + 1} has a value, but no name in the header")
        return cells[: self._needed]


def _filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None
