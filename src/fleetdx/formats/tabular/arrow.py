"""What Arrow reads: Parquet, frames and plain CSV, and the numbers in its columns.

Nothing here hands Arrow a Python value or calls an array's `to_numpy`: either makes it import pandas,
which takes longer than reading most files.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.formats.tabular.blocks import BLOCK_CELLS, Block, Coded, Origin
from fleetdx.formats.tabular.text import Chunk

_FEW_SPELLINGS = 16  # Python reads these in less time than Arrow takes to compile a pattern


def read_frame(frame: Any, origin: Origin) -> Iterator[Block]:
    """Anything that offers an Arrow stream, as Arrow's and Polars' frames do."""
    reader = pa.RecordBatchReader.from_stream(frame)
    return _blocks(reader.schema.names, reader, origin)


def read_parquet(stream: IO[bytes], origin: Origin) -> Iterator[Block]:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(stream, pre_buffer=False, buffer_size=65_536)
        header = file.schema_arrow.names
        yield from _blocks(header, file.iter_batches(_block_rows(header), use_threads=False), origin)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise origin.error(None, f"the Parquet file is unreadable: {error}") from None


def _block_rows(header: list[str]) -> int:
    return max(BLOCK_CELLS // max(len(header), 1), 1000)


def _blocks(header: list[str], batches: Iterable[Any], origin: Origin) -> Iterator[Block]:
    yield Block(origin, header, [], [[] for _ in header])
    row, size = 1, _block_rows(header)
    for batch in (whole.slice(start, size) for whole in batches for start in range(0, len(whole), size)):
        batch.validate(full=True)
        columns = list(map(_plain, batch.columns))
        for name, cells in zip(header, columns, strict=True):
            if not _are_dates(cells):
                raise origin.error(None, f"the column `{name}` holds a time outside the years 1 to 9999")
        yield Block(origin, header, range(row, row := row + len(batch)), columns)


def _are_dates(cells: Any) -> bool:
    """Whether Python can hold each of the cells' times, if they are times."""
    try:
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            pc.min_max(cells).as_py()
    except (OverflowError, ValueError):
        return False
    return True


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
        return cells.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False)
    return cells


def plain_rows(chunk: Chunk, separator: str, width: int) -> Sequence[Any] | None:
    """The chunk as columns of texts, if each line is one row of this width."""
    names, data = list(map(str, range(width))), chunk.text.encode()
    if b'"' not in data:
        from fleetdx.formats.tabular.split_columns import SplitColumns

        return SplitColumns.of(data, separator, width)
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    return list(table.combine_chunks().to_batches()[0].columns) if len(table) == lines else None


def fill_numbers(numbers: Floats, cells: Any, mark: str | None) -> Coded | None:
    """Fill in the cells that are plain numbers under the decimal `mark`, and return the others."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        numbers[:] = floats(cells)
        return None
    if not pa.types.is_string(cells.type):
        return Coded.of(cells.to_pylist())
    # Arrow would read `1450,` and `1,0e999` too, once their commas were points.
    if not _starts_with_a_word(cells) and (
        mark == "."
        or (mark == "," and not pc.any(pc.match_substring_regex(cells, r"\.|,(\D|$)|[eE]")).as_py())
    ):
        with suppress(pa.ArrowInvalid):
            _as_numbers(cells[:16], mark)  # a failing cast is slow, so fail on a few
            numbers[:] = _as_numbers(cells, mark)
            return None
    encoded = cells.dictionary_encode()
    distinct, indices = encoded.dictionary, _indices(encoded.indices)
    if len(distinct) <= _FEW_SPELLINGS:
        return Coded(indices, distinct.to_pylist())
    decimals = rf"([{mark}]\d{{1,20}})?" if mark else r"([.,](\d\d?|\d{4,20}))?"
    plain = pc.match_substring_regex(distinct, rf"^ ?-?\d{{1,20}}{decimals}$")
    is_plain = floats(plain.cast(pa.int8())) == 1
    values, rest = np.full(len(distinct) + 1, np.nan), np.full(len(distinct) + 1, -1, np.int32)
    values[:-1][is_plain] = _as_numbers(pc.ascii_ltrim_whitespace(distinct.filter(plain)), mark)
    rest[:-1][~is_plain] = np.arange((~is_plain).sum())
    numbers[:] = values[indices]
    return None if is_plain.all() else Coded(rest[indices], distinct.filter(pc.invert(plain)).to_pylist())


def _starts_with_a_word(cells: Any) -> bool:
    """Most columns of labels do, and are spared a cast that is slow to fail."""
    first = cells[0].as_py() if len(cells) else None
    return bool(first and first[0].isalpha() and first.lower() not in ("nan", "inf", "infinity"))


def _indices(cells: Any) -> NDArray[np.int32]:
    """With -1 for a null. The cells must start their buffers."""
    filled, data = cells.buffers()
    indices = np.frombuffer(data, np.int32, len(cells)) if len(cells) else np.empty(0, np.int32)
    if not cells.null_count:
        return indices
    blank = 1 - np.unpackbits(np.frombuffer(filled, np.uint8), count=len(cells), bitorder="little")
    return indices | -blank.astype(np.int32)


def _as_numbers(cells: Any, mark: str | None) -> Floats:
    return floats((cells if mark == "." else pc.replace_substring(cells, ",", ".")).cast(pa.float64()))


def floats(cells: Any) -> Floats:
    if not len(cells):
        return np.empty(0)
    tensor = pa.RecordBatch.from_arrays([cells], names=[""]).to_tensor(null_to_nan=True, row_major=False)
    return np.asarray(tensor.to_numpy(), np.float64)[:, 0]
