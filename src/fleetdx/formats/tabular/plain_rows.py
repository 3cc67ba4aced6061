"""Arrow's parser, for the chunks of a delimited file in which every line is a plain row."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fleetdx.formats.tabular.arrow import arrow_block
from fleetdx.formats.tabular.blocks import Block
from fleetdx.formats.tabular.grid import Grid
from fleetdx.formats.tabular.numerals import Numerals
from fleetdx.formats.tabular.text import Chunk


class PlainRows:
    """A column that has held only numbers so far is parsed straight to numbers, which halves the time."""

    def __init__(self, separator: str, grid: Grid, numerals: Numerals) -> None:
        self._separator, self._grid, self._numerals = separator, grid, numerals
        self._names = list(map(str, range(len(grid.header))))
        self._numeric: set[int] | None = None

    def block(self, chunk: Chunk) -> Block | None:
        """The chunk as a block, unless it has anything that `Grid` should look at row by row."""
        text, grid, layout = chunk.text, self._grid, self._grid.layout
        quoted = '"' in text
        if quoted and (' "' in text or text[text.rfind("\n", 0, -1) + 1 :].count('"') % 2):
            return None
        if "case_id" not in layout.roles or (batch := self._batch(text.encode())) is None:
            return None
        if any(batch[column].null_count < len(batch) for column in layout.unnamed if column):
            return None
        if self._separator != "," or quoted:
            texts = (cells for c in layout.readings if pa.types.is_string((cells := batch[c]).type))
            self._numerals.learn(cell for cells in texts for cell in cells[:20].to_pylist() if cell)
        lines = range(chunk.line, chunk.line + len(batch))
        block = arrow_block(batch, layout, grid.origin, lines, self._numerals)
        ids = block.roles["case_id"]
        if not all(ids) or any(map(str.isspace, ids)) or grid.header[layout.roles["case_id"]] in ids:
            return None
        numeric = {column for reading, column in enumerate(layout.readings) if reading not in block.coded}
        self._numeric = numeric if self._numeric is None else numeric & self._numeric
        return block

    def _batch(self, data: bytes) -> Any:
        """A row for each line, or None."""
        mark = next((mark for mark in ".," if self._numerals.mark_for(mark) == mark), None)
        attempts = [(self._numeric, mark)] if self._numeric and mark else []
        for numeric, decimal_point in [*attempts, (set(), ".")]:
            with suppress(pa.ArrowInvalid):
                table = self._table(data, numeric, decimal_point)
                lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
                return table.combine_chunks().to_batches()[0] if len(table) == lines else None
        return None

    def _table(self, data: bytes, numeric: set[int], decimal_point: str) -> Any:
        number, text = pa.float64(), pa.string()
        return pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=self._names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=self._separator),
            pyarrow.csv.ConvertOptions(
                column_types={name: number if at in numeric else text for at, name in enumerate(self._names)},
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
                decimal_point=decimal_point,
            ),
        )
