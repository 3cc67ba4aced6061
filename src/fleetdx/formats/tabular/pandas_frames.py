"""Blocks from a pandas frame, whose columns may mix types as Arrow's cannot."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fleetdx.formats.tabular.blocks import Block, Coded, MessageBlock, Origin, with_blank_columns
from fleetdx.formats.tabular.columns import Layout, Roles
from fleetdx.formats.tabular.records import read_records


def read_pandas(frame: Any, origin: Origin, roles: Roles) -> Iterator[Block | MessageBlock]:
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    header = frame.columns.tolist()
    if "readings" in header and len(frame) and isinstance(frame["readings"].iloc[0], dict):
        rows = zip(*(_cells(frame.iloc[:, column].array) for column in range(len(header))), strict=True)
        yield from read_records((dict(zip(header, row, strict=True)) for row in rows), origin, roles)
        return
    with origin.at(None):
        layout = Layout.of(header, roles)
    if not len(frame):
        return
    frame, dtypes = frame.set_axis(range(len(header)), axis=1), frame.dtypes.tolist()
    coded = {
        reading: _coded(frame[column].array)
        for reading, column in enumerate(layout.readings)
        if dtypes[column].kind not in "biuf"
    }
    numeric = [column for reading, column in enumerate(layout.readings) if reading not in coded]
    numbers = frame.take(numeric, axis=1).to_numpy(np.float64, copy=True)  # the caller may change the frame
    cells: dict[str, Any] = {role: _cells(frame[at].array) for role, at in layout.roles.items()}
    yield Block(origin, range(1, len(frame) + 1), cells, layout, with_blank_columns(numbers, coded), coded)


def _coded(cells: Any) -> Coded:
    if cells.dtype.name not in ("str", "string", "string[pyarrow]", "category"):
        return Coded.of(_cells(cells))
    indices, distinct = cells.factorize()
    return Coded(indices.astype(np.int32), _cells(distinct))


def _cells(cells: Any) -> list[Any]:
    values = np.array(cells, dtype=object)
    values[np.asarray(cells.isna())] = None
    listed: list[Any] = values.tolist()
    return listed
