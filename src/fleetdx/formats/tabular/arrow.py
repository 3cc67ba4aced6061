"""Blocks from Arrow: frames, Parquet, and what it parses of delimited files.

Nothing here hands Arrow a Python value or calls an array's `to_numpy`: either makes it import pandas,
which takes longer than reading most files.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fleetdx.domain.batch import Floats
from fleetdx.formats.tabular.blocks import BLOCK_CELLS, Block, Coded, MessageBlock, Origin, with_blank_columns
from fleetdx.formats.tabular.columns import Layout, Roles
from fleetdx.formats.tabular.numerals import Numerals
from fleetdx.formats.tabular.records import read_records

_NUMERIC = {pa.type_for_alias(n).id for n in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")}
_FEW_SPELLINGS = 16  # Python reads these in less time than Arrow takes to compile a pattern


def read_frame(
    frame: Any, origin: Origin, roles: Roles, numerals: Numerals
) -> Iterator[Block | MessageBlock]:
    """Anything that offers an Arrow stream, as Arrow's and Polars' frames do."""
    reader = pa.RecordBatchReader.from_stream(frame)
    return _read_batches(reader.schema, reader, origin, roles, numerals)


def read_parquet(
    stream: IO[bytes], origin: Origin, roles: Roles, numerals: Numerals
) -> Iterator[Block | MessageBlock]:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(stream, pre_buffer=False, buffer_size=65_536)
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        schema = pa.schema([field for field in file.schema_arrow if field.name in names])
        batches = file.iter_batches(_block_rows(schema), columns=names, use_threads=False)
        yield from _read_batches(schema, batches, origin, roles, numerals)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise origin.error(None, f"the Parquet file is unreadable: {error}") from None


def _block_rows(schema: Any) -> int:
    return max(BLOCK_CELLS // max(len(schema), 1), 1000)


def _read_batches(
    schema: Any, batches: Iterator[Any], origin: Origin, roles: Roles, numerals: Numerals
) -> Iterator[Block | MessageBlock]:
    if any(field.name == "readings" and pa.types.is_struct(field.type) for field in schema):
        yield from read_records((row for batch in batches for row in batch.to_pylist()), origin, roles)
        return
    with origin.at(None):
        layout = Layout.of(schema.names, roles)
    row, size = 1, _block_rows(schema)
    for whole in batches:
        for start in range(0, len(whole), size):
            batch = whole.slice(start, size)
            yield arrow_block(batch, layout, origin, range(row, row := row + len(batch)), numerals)


def arrow_block(
    batch: Any, layout: Layout, origin: Origin, lines: Sequence[int], numerals: Numerals
) -> Block:
    kinds = batch.schema.types
    others = {at: column for at, column in enumerate(layout.readings) if kinds[column].id not in _NUMERIC}
    numeric = [column for at, column in enumerate(layout.readings) if at not in others]
    numbers = with_blank_columns(_floats(batch.select(numeric)), others)
    coded = {
        at: rest
        for at, column in others.items()
        if (rest := _read_column(_plain(batch[column]), numbers[:, at], numerals))
    }
    roles = {role: _plain(batch[column]).to_pylist() for role, column in layout.roles.items()}
    return Block(origin, lines, roles, layout, numbers, coded)


def _plain(cells: Any) -> Any:
    """The cells in the simplest type that holds them."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(pa.dictionary(pa.int32(), _plain(cells.dictionary).type)).dictionary_decode()
    kind = cells.type
    if pa.types.is_string_view(kind) or pa.types.is_large_string(kind) or pa.types.is_decimal(kind):
        return cells.cast(pa.string())
    if pa.types.is_boolean(kind):
        return cells.cast(pa.int8())
    if pa.types.is_float16(kind):
        return cells.cast(pa.float64())
    if pa.types.is_timestamp(kind):
        return cells.cast(pa.timestamp("us"), safe=False)  # Arrow keeps UTC, whatever the zone
    return cells


def _read_column(cells: Any, numbers: Floats, numerals: Numerals) -> Coded | None:
    """Fill in the plain numbers, and return the other cells."""
    if cells.type.id in _NUMERIC:
        numbers[:] = _column(cells)
        return None
    if not pa.types.is_string(cells.type):
        return Coded.of(cells.to_pylist())
    if points := numerals.mark_for(".") == ".":
        with suppress(pa.ArrowInvalid):
            cells[:16].cast(pa.float64())  # a failing cast is slow, so fail on a few
            numbers[:] = _column(cells.cast(pa.float64()))
            return None
    encoded = cells.dictionary_encode()
    distinct, indices = encoded.dictionary, np.nan_to_num(_column(encoded.indices), nan=-1).astype(np.int32)
    if len(distinct) <= _FEW_SPELLINGS:
        return Coded(indices, distinct.to_pylist())
    decimals = r"(\.\d{1,20})?" if points else r"(,\d{1,20})?" if numerals.mark_for(",") == "," else ""
    plain = pc.match_substring_regex(distinct, rf"^ ?-?\d{{1,20}}{decimals}$")
    is_plain = _column(plain.cast(pa.int8())) == 1
    spelled = pc.replace_substring(pc.ascii_ltrim_whitespace(distinct.filter(plain)), ",", ".")
    values, rest = np.full(len(distinct) + 1, np.nan), np.full(len(distinct) + 1, -1, np.int32)
    values[:-1][is_plain] = _column(spelled.cast(pa.float64()))
    rest[:-1][~is_plain] = np.arange((~is_plain).sum())
    numbers[:] = values[indices]
    return None if is_plain.all() else Coded(rest[indices], distinct.filter(pc.invert(plain)).to_pylist())


def _column(cells: Any) -> Floats:
    return _floats(pa.RecordBatch.from_arrays([cells], names=[""]))[:, 0]


def _floats(batch: Any) -> Floats:
    if not (batch.num_rows and batch.num_columns):
        return np.empty(batch.shape)
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy(), np.float64)
