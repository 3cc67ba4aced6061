"""Blocks from a pandas frame, whose columns may mix types as Arrow's cannot."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fleetdx.formats.blocks import Block, Coded, Messages, Origin
from fleetdx.formats.columns import Layout, Roles
from fleetdx.formats.records import read_records


def read_pandas(frame: Any, origin: Origin, roles: Roles) -> Iterator[Block | Messages]:
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    header = frame.columns.tolist()
    if "readings" in header and len(frame) and isinstance(frame["readings"].iloc[0], dict):
        rows = zip(*(_cells(frame, column) for column in range(len(header))), strict=True)
        yield from read_records((dict(zip(header, row, strict=True)) for row in rows), origin, roles)
        return
    with origin.at(None):
        layout = Layout.of(header, roles)
    if not len(frame):
        return
    kinds = [dtype.kind for dtype in frame.dtypes.tolist()]
    numeric = {reading: column for reading, column in enumerate(layout.readings) if kinds[column] in "biuf"}
    numbers = np.full((len(frame), len(layout.readings)), np.nan, order="F")
    numbers[:, list(numeric)] = frame.iloc[:, list(numeric.values())].to_numpy(np.float64, na_value=np.nan)
    coded = {
        at: Coded.of(_cells(frame, column)) for at, column in enumerate(layout.readings) if at not in numeric
    }
    cells: dict[str, Any] = {role: _cells(frame, column) for role, column in layout.roles.items()}
    yield Block(origin, range(1, len(frame) + 1), cells, layout, numbers, coded)


def _cells(frame: Any, column: int) -> list[Any]:
    series = frame.iloc[:, column]
    cells = np.array(series, dtype=object)
    cells[series.isna().to_numpy()] = None
    return list(cells)
