"""A source's files as runs of rows, with the columns that the fleet file names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fleetdx.domain import limits
from fleetdx.domain.batch import Batch, Floats
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import folded, key
from fleetdx.domain.times import AmbiguousDateError, day_comes_first, read_time
from fleetdx.formats.fleet.sources import FleetSource, zone_of
from fleetdx.formats.tabular.arrow import floats
from fleetdx.formats.tabular.blocks import Block, Coded, Origin
from fleetdx.formats.tabular.columns import heading
from fleetdx.formats.tabular.files import read_file
from fleetdx.formats.tabular.json_records import RecordRun, decoded_row, record_block
from fleetdx.formats.tabular.numerals import Numerals
from fleetdx.formats.tabular.readings import read_readings, without_na
from fleetdx.formats.tabular.roles import written

RejectRow = Callable[[str, str], None]
"""Told the place and the cause of each row that cannot be split into its cells."""

_EPOCH = datetime(1970, 1, 1)
_ZONE_STEP = 900  # seconds; clocks change on a quarter of an hour
_KEYS = {
    "--day-first or --month-first": "day_first = true or false in the fleet file",
    "--decimal-point or --decimal-comma": 'decimal = "." or "," in the fleet file',
    "give --encoding": "give `encoding` in the fleet file",
    "with --sheet": "with `sheet`",
}


def in_fleet_terms(error: InputError) -> InputError:
    """The error with the fleet file's keys in place of the command line's options."""
    message = str(error)
    for option, fleet_key in _KEYS.items():
        message = message.replace(option, fleet_key)
    return InputError(message)


class TimeReader:
    """Reads the times of one source, as seconds since 1970."""

    def __init__(self, source: FleetSource, all_cells: Callable[[str], Iterable[Any]]) -> None:
        self._all_cells, self._day_first, self._zone = all_cells, source.day_first, zone_of(source.zone)

    def in_iso(self, cells: Any) -> Floats | None:
        """A whole Arrow column, if it is all in ISO 8601 or typed as times."""
        kinds = [pa.timestamp("us"), pa.timestamp("us", "UTC")] if pa.types.is_string(cells.type) else []
        for kind in [cells.type] if pa.types.is_timestamp(cells.type) else kinds:
            with suppress(pa.ArrowInvalid, OverflowError):
                cells[:16].cast(kind)  # a failing cast is slow, so fail on a few
                micros = floats(cells.cast(kind).cast(pa.int64()))
                return (micros if kind.tz else micros - self._offsets(micros / 1e6) * 1e6) / 1e6
        return None

    def _offsets(self, local: Floats) -> Floats | float:
        if (fixed := self._zone.utcoffset(None)) is not None:
            return fixed.total_seconds()
        steps, step_of = np.unique(np.nan_to_num(local) // _ZONE_STEP * _ZONE_STEP, return_inverse=True)
        offsets = (self._zone.utcoffset(_EPOCH + timedelta(seconds=step)) for step in steps.tolist())
        return np.array([offset.total_seconds() if offset else 0.0 for offset in offsets])[step_of]

    def one(self, cell: Any, column: str) -> float | None:
        """NaN for a blank, and None for what is no time. A date that could mean two days is an error."""
        try:
            time = read_time(cell, self._day_first, self._zone)
        except AmbiguousDateError:
            self._day_first = day_comes_first(self._all_cells(column))
            if self._day_first is None:
                raise
            return self.one(cell, column)
        except InputError:
            return None
        if self._day_first is None:
            self._day_first = day_comes_first([cell])
        return time.timestamp() if time else np.nan


class Rows(NamedTuple):
    """A run of rows. A column without a name has "" in the header."""

    origin: Origin
    header: list[str]
    lines: Sequence[int]
    block: Block
    numerals: Numerals
    time_reader: TimeReader

    def place(self, row: int) -> str:
        return f"{self.origin.unit} {self.lines[row]}"

    def find(self, name: str) -> int | None:
        """The column of this name. Failing that, `Work order` finds `work_order`."""
        for same in (folded, key):
            found = [at for at, other in enumerate(self.header) if same(other) == same(heading(name))]
            if len(found) > 1 and heading(name):
                cause = f"columns {found[0] + 1} and {found[1] + 1} are both {name!r}; rename or remove one"
                raise self.origin.error(None, cause)
            if found:
                return found[0]
        return None

    def cells(self, column: int) -> tuple[NDArray[np.int32], Sequence[Any]]:
        """For each row a position among the column's different cells, and those cells."""
        cells = self.block.columns[column]
        if isinstance(cells, pa.Array) and (
            pa.types.is_string(cells.type) or pa.types.is_integer(cells.type)
        ):
            encoded = cells.dictionary_encode(null_encoding="encode")
            return floats(encoded.indices).astype(np.int32), encoded.dictionary.to_pylist()
        return Coded.of(self.block.cells(column))

    def times(self, column: int) -> tuple[Floats, dict[int, str]]:
        """Seconds, NaN where there are none, and by row each cell that is neither a time nor blank."""
        cells = self.block.columns[column]
        if isinstance(cells, pa.Array) and (seconds := self.time_reader.in_iso(cells)) is not None:
            return seconds, {}
        indices, distinct = self.cells(column)
        read: list[float | None] = []
        try:
            read.extend(self.time_reader.one(cell, self.header[column]) for cell in distinct)
        except InputError as error:
            raise self.origin.error(self.lines[int(np.argmax(indices == len(read)))], error) from None
        unread = np.flatnonzero(np.array([seconds is None for seconds in read])[indices]).tolist()
        return np.array(read, float)[indices], {row: str(distinct[indices[row]]) for row in unread}

    def days_with_clock(self, day: int, clock: int) -> tuple[Floats, dict[int, str]]:
        """As `times`, of a column of dates and one of times of day."""
        columns = list(self.block.columns)
        columns[day] = list(map(_joined, self.block.cells(day), self.block.cells(clock)))
        return self._replace(block=self.block._replace(columns=columns)).times(day)

    def readings(self, columns: list[int], reject: Callable[[int, str], None]) -> Batch:
        """These columns as numbers and labels. `reject` is told of each row with a list or an object."""
        are_records = self.block.dialect == "records"
        cells: Any = list(self.block.columns) if are_records else self.block.columns
        for column in columns if are_records else ():
            if {list, dict}.intersection(map(type, cells[column])):
                cells[column] = kept = list(cells[column])
                for row in (row for row, cell in enumerate(kept) if isinstance(cell, list | dict)):
                    reject(row, f"{self.header[column]!r} is not a number, a flag or a label")
                    kept[row] = None
        names = {column: self.header[column] for column in columns}
        return without_na(read_readings(self.block._replace(columns=cells), names, [], self.numerals))


class TableReader:
    """Reads the files of one source. What one shows of its dates holds for all.

    The header is the row near the top that has the most of `names`.
    """

    def __init__(self, source: FleetSource, names: Iterable[str], paths: Sequence[Path]) -> None:
        self._source, self._paths, self._time_reader = source, paths, TimeReader(source, self._all_cells)
        self._sought = {key(heading(name)) for name in names} - {""}

    def rows(self, path: Path, reject: RejectRow) -> Iterator[Rows]:
        """A file that has a header gives at least one run, which may be empty."""
        source, numerals, keys = self._source, Numerals(self._source.decimal), dict[str, None]()
        origin = Origin(path, skip=lambda error: reject(error.place, error.cause))
        for part in read_file(path, origin, self._sought, source.encoding, source.sheet):
            if block := _flat_records(part, keys) if isinstance(part, RecordRun) else part:
                with origin.at(block.header_line):
                    header = [heading(written(cell)) for cell in block.header]
                yield Rows(block.origin, header, block.lines, block, numerals, self._time_reader)

    def _all_cells(self, name: str) -> Iterator[Any]:
        for path in self._paths:
            for rows in self.rows(path, lambda place, cause: None):
                if (column := rows.find(name)) is not None:
                    yield from rows.cells(column)[1]


def _joined(day: Any, clock: Any) -> str:
    """A workbook gives a date a time of midnight, and a time of day a date of its own."""
    date = str(day.date() if isinstance(day, datetime) else day or "").strip().removesuffix(" 00:00:00")
    return date and f"{date} {clock.time() if isinstance(clock, datetime) else clock or ''}".strip()


def _flat_records(records: RecordRun, keys: dict[str, None]) -> Block | None:
    """The header is every key that has come so far."""
    rows = list(records.origin.sifted(lambda record: _flat(record, records.are_lines), records.numbered))
    keys |= dict.fromkeys(chain.from_iterable(row for _, row in rows))
    if len(keys) > limits.READINGS_PER_ASSET * 2:
        raise records.origin.error(
            None, f"over the limit of {limits.READINGS_PER_ASSET * 2:,} different keys"
        )
    return record_block(records.origin, rows, list(keys)) if rows else None


def _flat(record: Any, is_line: bool) -> dict[str, Any]:
    """A record with what its `readings` holds beside its other keys."""
    if not isinstance(row := decoded_row(record) if is_line else record, dict):
        raise InputError(f"a row is an object, not a {type(row).__name__}")
    return dict(row.pop("readings") | row if isinstance(row.get("readings"), dict) else row)
