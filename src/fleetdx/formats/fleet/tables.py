"""Any file as runs of rows in columns. This is the package's only use of the readers of other formats."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from fleetdx.domain import limits
from fleetdx.domain.batch import Batch, Floats
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import as_number, key
from fleetdx.formats.fleet.sources import FleetSource, zone_of
from fleetdx.formats.sources import _UNREAD, _seekable
from fleetdx.formats.tabular.arrow import _column, _plain, arrow_block
from fleetdx.formats.tabular.blocks import BLOCK_CELLS, Block, Coded, Origin
from fleetdx.formats.tabular.columns import Layout, _loosely
from fleetdx.formats.tabular.delimited import _splits
from fleetdx.formats.tabular.grid import TITLE_ROWS, Line, _filled
from fleetdx.formats.tabular.numerals import Numerals
from fleetdx.formats.tabular.readings import read_readings, without_na
from fleetdx.formats.tabular.records import _NAN, _decoded, _goes_on_in_lines, _null, is_json
from fleetdx.formats.tabular.roles import read_codes, read_faults, text_of, written
from fleetdx.formats.tabular.text import Chunk, chunks, opened, read_text, whole_text
from fleetdx.formats.tabular.times import _YEAR_LAST, Times
from fleetdx.formats.tabular.workbook import _sheets

__all__ = [
    "Rows",
    "TableReader",
    "in_fleet_terms",
    "read_codes",
    "read_faults",
    "read_settings_text",
    "text_of",
    "written",
]

RejectRow = Callable[[str, str], None]
"""Told the place and the cause of each row that cannot be split into its cells."""

_SMALLEST_HALF = 16_000  # characters; a smaller chunk that Arrow cannot parse is split row by row
_JSON_RECORDS = 10_000
_NO_NAME = re.compile(r"Unnamed: \d+|__index_level_\d+__")  # what pandas calls a column without a name
_DAY_AND_CLOCK = re.compile(r"(.{6,30}?),? +(\d{1,2}:\d\d.{0,30})", re.ASCII)
_EPOCH = datetime(1970, 1, 1)
_ZONE_STEP = 900  # seconds; clocks change on a quarter of an hour
_KEYS = {
    "--day-first or --month-first": "day_first = true or false in the fleet file",
    "--decimal-point or --decimal-comma": 'decimal = "." or "," in the fleet file',
    "give --encoding": "give `encoding` in the fleet file",
}


def read_settings_text(path: Path) -> str:
    return read_text(path, limits.LINE_CHARACTERS)


def in_fleet_terms(error: InputError) -> InputError:
    """The error with the fleet file's keys in place of the command line's options."""
    message = str(error)
    for option, fleet_key in _KEYS.items():
        message = message.replace(option, fleet_key)
    return InputError(message)


class TimeReader:
    """Reads the times of one source, as seconds since 1970."""

    def __init__(self, source: FleetSource, all_cells: Callable[[str], Iterable[Any]]) -> None:
        self._all_cells = all_cells
        self._times, self._zone = Times(source.day_first), zone_of(source.zone)
        self._parse = lru_cache(maxsize=100_000)(self._times._parse)

    def in_iso(self, cells: Any) -> Floats | None:
        """A whole Arrow column, if it is all in ISO 8601 or typed as times."""
        if pa.types.is_timestamp(cells.type):
            kinds, cells = [pa.timestamp("us", cells.type.tz)], _plain(cells)
        else:
            cells = _plain(cells)
            kinds = [pa.timestamp("us"), pa.timestamp("us", "UTC")] if pa.types.is_string(cells.type) else []
        for kind in kinds:
            with suppress(pa.ArrowInvalid, OverflowError):
                cells[:16].cast(kind)  # a failing cast is slow, so fail on a few
                micros = _column(cells.cast(kind).cast(pa.int64()))
                return (micros if kind.tz else micros - self._offsets(micros / 1e6) * 1e6) / 1e6
        return None

    def _offsets(self, local: Floats) -> Floats | float:
        if (fixed := self._zone.utcoffset(None)) is not None:
            return fixed.total_seconds()
        steps, step_of = np.unique(np.nan_to_num(local) // _ZONE_STEP * _ZONE_STEP, return_inverse=True)
        offsets = (self._zone.utcoffset(_EPOCH + timedelta(seconds=step)) for step in steps.tolist())
        return np.array([offset.total_seconds() if offset else 0.0 for offset in offsets])[step_of]

    def learn_order(self, cells: Sequence[Any], column: str) -> None:
        """Whether the day comes first. If these dates leave that open, look ahead through their column."""
        if self._times.day_first is None and any(a != b for a, b in _days_and_months(cells)):
            pairs = _days_and_months(chain(cells, self._all_cells(column)))
            self._times.day_first = next((a > 12 for a, b in pairs if max(a, b) > 12), None)

    def one(self, cell: Any) -> float | None:
        """NaN for a blank, and None for what is no time. A date that could mean two days is an error."""
        if isinstance(cell, list | dict):
            return None
        if (text := cell.isoformat() if isinstance(cell, date) else text_of(cell)) is None:
            return np.nan
        try:
            time = self._datetime(text)
            return (time if time.tzinfo else time.replace(tzinfo=self._zone)).timestamp()
        except InputError:
            if any(_days_and_months([text])):
                raise
            return None
        except (ValueError, ArithmeticError, Warning):
            return None

    def _datetime(self, text: str) -> datetime:
        if text[4:5] == "-":
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        if parts := _DAY_AND_CLOCK.fullmatch(text):  # days repeat, and so do times of day
            with suppress(ValueError):
                return datetime.combine(self._parse(parts[1]), self._parse(f"2000-01-01 {parts[2]}").timetz())
        time = self._times._parse(text)
        is_day_number = (as_number(text.replace(",", ".")) or np.inf) < 1e5  # a spreadsheet's, so local
        return time.replace(tzinfo=None) if is_day_number else time


def _days_and_months(cells: Iterable[Any]) -> Iterator[tuple[int, int]]:
    """The first two numbers of each date like 31/01/2027, in the order written."""
    dates = (_YEAR_LAST.match(cell.strip()) for cell in cells if isinstance(cell, str))
    pairs = ((int(found[1]), int(found[3])) for found in dates if found)
    return (pair for pair in pairs if 1 <= min(pair) <= 12 and max(pair) <= 31)


class Rows(NamedTuple):
    """A run of rows. A column without a name has "" in the header."""

    origin: Origin
    header: list[str]
    lines: Sequence[int]
    columns: Sequence[Any]  # an Arrow batch, or a list of cells for each column
    numerals: Numerals
    time_reader: TimeReader

    def place(self, row: int) -> str:
        return f"{self.origin.unit} {self.lines[row]}"

    def find(self, name: str) -> int | None:
        """The column of this name. Failing that, `Work order` finds `work_order`."""
        name = "" if _NO_NAME.fullmatch(name) else name
        for spell in (key, _loosely):
            found = [at for at, heading in enumerate(self.header) if spell(heading) == spell(name)]
            if len(found) > 1 and name:
                cause = f"columns {found[0] + 1} and {found[1] + 1} are both {name!r}; rename or remove one"
                raise self.origin.error(None, cause)
            if found:
                return found[0]
        return None

    def cells(self, column: int) -> tuple[NDArray[np.int32], Sequence[Any]]:
        """For each row a position among the column's different cells, and those cells."""
        cells = self.columns[column]
        if isinstance(cells, pa.Array):
            if pa.types.is_string((cells := _plain(cells)).type) or pa.types.is_integer(cells.type):
                encoded = cells.dictionary_encode(null_encoding="encode")
                return _column(encoded.indices).astype(np.int32), encoded.dictionary.to_pylist()
            cells = cells.to_pylist()
        return Coded.of(cells)

    def times(self, column: int) -> tuple[Floats, dict[int, str]]:
        """Seconds, NaN where there are none, and by row each cell that is neither a time nor blank."""
        if isinstance(cells := self.columns[column], pa.Array):
            seconds = self.time_reader.in_iso(cells)
            if seconds is not None:
                return seconds, {}
        indices, distinct = self.cells(column)
        self.time_reader.learn_order(distinct, self.header[column])
        read: list[float | None] = []
        try:
            read.extend(map(self.time_reader.one, distinct))
        except InputError as error:
            raise self.origin.error(self.lines[int(np.argmax(indices == len(read)))], error) from None
        unread = np.flatnonzero(np.array([seconds is None for seconds in read])[indices]).tolist()
        return np.array(read, float)[indices], {row: str(distinct[indices[row]]) for row in unread}

    def readings(self, columns: list[int], reject: Callable[[int, str], None]) -> Batch:
        """These columns as numbers and labels. `reject` is told of each row with a list or an object."""
        layout = Layout({}, columns, [self.header[column] for column in columns], [], "")
        if isinstance(self.columns, pa.RecordBatch):
            self.numerals.learn(self._first_texts(columns))
            block = arrow_block(self.columns, layout, self.origin, self.lines, self.numerals)
        else:
            rows = list(zip(*self.columns, strict=True))
            for column in columns:
                if {list, dict}.intersection(map(type, cells := self.columns[column])):
                    for row in (row for row, cell in enumerate(cells) if isinstance(cell, list | dict)):
                        reject(row, f"{self.header[column]!r} is not a number, a flag or a label")
                        rows[row] = (None,) * len(self.header)
            block = Block.of_rows(self.origin, self.lines, layout, rows)
        return without_na(read_readings(block, [], self.numerals))

    def _first_texts(self, columns: list[int]) -> Iterator[str]:
        for column in columns:
            yield from (cell for cell in self.columns[column][:20].to_pylist() if isinstance(cell, str))

    def number(self, text: str) -> float | None:
        return self.numerals.read(text)


class TableReader:
    """Reads the files of one source. What one shows of its dates holds for all.

    The header is the row near the top that has the most of `names`.
    """

    def __init__(self, source: FleetSource, names: Iterable[str], paths: Sequence[Path]) -> None:
        self._source, self._paths, self._time_reader = source, paths, TimeReader(source, self._all_cells)
        self._names = set(map(_loosely, names)) - {""}

    def rows(self, path: Path, reject: RejectRow) -> Iterator[Rows]:
        """A file that has a header gives at least one run, which may be empty."""
        numerals = Numerals(self._source.decimal)
        for origin, header, lines, columns in self._runs(path, numerals, reject):
            names = [" ".join(written(cell).split()) for cell in header]
            names = ["" if _NO_NAME.fullmatch(name) else name for name in names]
            yield Rows(origin, names, lines, columns, numerals, self._time_reader)

    def _all_cells(self, name: str) -> Iterator[Any]:
        for path in self._paths:
            for rows in self.rows(path, lambda place, cause: None):
                if (column := rows.find(name)) is not None:
                    yield from rows.cells(column)[1]

    def _runs(self, path: Path, numerals: Numerals, reject: RejectRow) -> Iterator["_Run"]:
        with opened(path) as stream:
            start = stream.peek(8)
            for magic, kind in _UNREAD.items():
                if start.startswith(magic):
                    raise InputError.at(path, None, f"it is {kind}; give CSV, JSON Lines, Parquet or .xlsx")
            if start.startswith(b"PAR1"):
                yield from _parquet_runs(_seekable(stream, str(path)), Origin(path, "row"))
            elif start.startswith(b"PK\x03\x04"):
                yield from self._sheet_runs(_seekable(stream, str(path)), Origin(path, "row"), reject)
            else:
                text = chunks(stream, path, self._source.encoding)
                first = next(text, Chunk(1, ""))
                while first.text.count("\n") < TITLE_ROWS and len(first.text) < limits.LINE_CHARACTERS:
                    if (following := next(text, None)) is None:
                        break
                    first = Chunk(1, first.text + following.text)
                if is_json(first.text):
                    yield from _json_runs(first, text, Origin(path), reject)
                elif first.text.strip():
                    yield from self._delimited_runs(first, text, Origin(path), numerals, reject)

    def _matches(self, cells: Sequence[Any]) -> int:
        return len(self._names.intersection(_loosely(str(cell)) for cell in cells))

    def _header_among(self, rows: Iterable[Sequence[Any]]) -> int:
        """Where no row has any of the names, the header is the first that is as full as most."""
        matches, widths = [], []
        for at, cells in enumerate(rows):
            matches.append(self._matches(cells))
            widths.append(sum(map(_filled, cells[1:])) + any(map(_filled, cells)))
            if matches[-1] == len(self._names) > 1:
                return at
        if any(matches):
            return max(range(len(matches)), key=lambda at: (matches[at], widths[at]))
        usual = median_low([width for width in widths if width] or [0])
        return next((at for at, width in enumerate(widths) if width >= usual), 0)

    def _split(self, line: str) -> tuple[str, list[str]]:
        splits = list(_splits(line, "".join(separator for separator in ";\t|," if separator in line) or ","))
        if len(splits) > 1:
            splits.sort(key=lambda split: (-self._matches(split[1]), -len(split[1])))
        return splits[0] if splits else (",", [line])

    def _delimited_runs(
        self, first: Chunk, text: Iterator[Chunk], origin: Origin, numerals: Numerals, reject: RejectRow
    ) -> Iterator["_Run"]:
        top = first.text.split("\n", TITLE_ROWS)[:-1]
        at = self._header_among(self._split(line)[1] for line in top)
        separator = self._split(top[at])[0]
        numerals.points_are_usual = separator != ";"
        reader = csv.reader((f"{line}\n" for line in top[at:]), delimiter=separator, skipinitialspace=True)
        try:
            header = next(reader)
        except csv.Error as error:
            raise origin.error(at + 1, f"the header is unreadable: {error}") from None
        if len(header) > limits.READINGS_PER_CASE:
            raise origin.error(at + 1, f"{len(header):,} columns; the limit is {limits.READINGS_PER_CASE:,}")
        yield _Run(origin, header, [], [[] for _ in header])
        below = at + reader.line_num
        waiting = [Chunk(below + 1, first.text.split("\n", below)[-1])]  # a stack
        following = iter(lambda: waiting.pop() if waiting else next(text, None), None)
        for chunk in following:
            if top[at] not in chunk.text and (batch := _plain_rows(chunk.text, separator, len(header))):
                yield _Run(origin, header, range(chunk.line, chunk.line + len(batch)), batch)
            elif len(chunk.text) > _SMALLEST_HALF and (halves := chunk.halves()):
                waiting += reversed(halves)  # so that one odd row slows only those around it
            else:
                yield from _grid_runs(
                    origin, header, _split_rows(chunk, following, separator, reject), reject
                )

    def _sheet_runs(self, stream: Any, origin: Origin, reject: RejectRow) -> Iterator["_Run"]:
        with origin.at(None):
            sheets = {name: rows for name, rows in _sheets(stream, self._source.sheet).items() if rows}
        tops = {name: self._header_among(rows[:TITLE_ROWS]) for name, rows in sheets.items()}
        matches = {name: self._matches(sheets[name][at]) for name, at in tops.items()}
        best = [name for name in sheets if matches[name] == max(matches.values())]
        if len(best) > 1:
            raise origin.error(None, f"the sheets {best} each have a table; choose one with `sheet`")
        for name in best:
            header = sheets[name][tops[name]]
            yield _Run(origin, header, [], [[] for _ in header])
            rows = islice(enumerate(sheets[name], 1), tops[name] + 1, None)
            yield from _grid_runs(origin, header, rows, reject)


class _Run(NamedTuple):
    origin: Origin
    header: Sequence[Any]
    lines: Sequence[int]
    columns: Sequence[Any]


def _plain_rows(text: str, separator: str, width: int) -> Any:
    """The lines as an Arrow batch of texts, if each is one row of this width that is not empty."""
    if '"' in text and (' "' in text or text[text.rfind("\n", 0, -1) + 1 :].count('"') % 2):
        return None
    names, data = list(map(str, range(width))), text.encode()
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
    if not len(table) or len(table) != np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")):
        return None
    batch = table.combine_chunks().to_batches()[0]
    if all(cells.null_count for cells in batch.columns):
        blanks = sum(_column(cells.is_null().cast(pa.int8())) for cells in batch.columns)
        return None if np.any(blanks == width) else batch
    return batch


def _split_rows(chunk: Chunk, more: Iterator[Chunk], separator: str, reject: RejectRow) -> Iterator[Line]:
    """The rows of `chunk`, and of as many more as a quoted cell runs into. A stray quote costs one line."""
    waiting, line = deque(chunk.lines()), chunk.line
    taken: list[str] = []

    def lines() -> Iterator[str]:
        while waiting or (following := next(more, None)):
            if not waiting and following:
                waiting.extend(following.lines())
            taken.append(waiting.popleft())
            yield taken[-1] + "\n"

    while waiting:
        try:
            yield line, next(csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True))
            line += len(taken)
        except csv.Error as error:
            reject(f"line {line}", f"a quote is misplaced or never closed ({error})")
            waiting.extendleft(reversed(taken[1:]))
            line += 1
        taken.clear()


def _grid_runs(origin: Origin, header: list[Any], rows: Iterable[Line], reject: RejectRow) -> Iterator[_Run]:
    """Empty rows and repeats of the header are passed over."""
    width = len(header)
    needed = max((at + 1 for at, name in enumerate(header) if _filled(name)), default=0)

    def fitting() -> Iterator[Line]:
        for line, cells in rows:
            if not any(map(_filled, cells)) or cells == header:
                continue
            if len(cells) < needed or any(map(_filled, cells[width:])):
                reject(f"{origin.unit} {line}", f"the row has {len(cells)} cells and the header has {width}")
            else:
                yield line, cells[:width] + [None] * (width - len(cells))

    kept = fitting()
    while some := list(islice(kept, BLOCK_CELLS // max(width, 10))):
        lines, cells = zip(*some, strict=True)
        yield _Run(origin, header, lines, list(zip(*cells, strict=True)))


def _parquet_runs(stream: Any, origin: Origin) -> Iterator[_Run]:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(stream, pre_buffer=False, buffer_size=65_536)
        header, row = file.schema_arrow.names, 1
        yield _Run(origin, header, [], [[] for _ in header])
        for batch in file.iter_batches(max(BLOCK_CELLS // max(len(header), 10), 100), use_threads=False):
            yield _Run(origin, header, range(row, row := row + len(batch)), batch)
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        raise origin.error(None, f"the Parquet file is unreadable: {error}") from None


def _json_runs(first: Chunk, text: Iterator[Chunk], origin: Origin, reject: RejectRow) -> Iterator[_Run]:
    """Flat records, in lines or in one array. The header is every key that has come so far."""
    whole = chain([first], text)
    if first.text.lstrip().startswith("[") and not _goes_on_in_lines(first.text):
        document = whole_text(whole, origin.name, limits.REQUEST_BYTES)
        with origin.at(None):
            numbered: Iterable[tuple[int, Any]] = enumerate(_decoded(document, list[Any]), 1)
        origin = Origin(origin.name, "record")
    else:
        numbered = (row for chunk in whole for row in enumerate(chunk.lines(), chunk.line) if row[1].strip())

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for line, record in numbered:
            try:
                yield line, _flat(record)
            except InputError as error:
                reject(f"{origin.unit} {line}", str(error))

    kept, header = records(), dict[str, None]()
    while some := list(islice(kept, _JSON_RECORDS)):
        header |= dict.fromkeys(name for _, record in some for name in record)
        if len(header) > limits.READINGS_PER_ASSET * 2:
            raise origin.error(None, f"over the limit of {limits.READINGS_PER_ASSET * 2:,} different keys")
        columns = [[record.get(name) for _, record in some] for name in header]
        yield _Run(origin, list(header), [line for line, _ in some], columns)


def _flat(record: Any) -> dict[str, Any]:
    """A record with what its `readings` holds beside its other keys."""
    if isinstance(record, str):
        record = _decoded(_NAN.sub(_null, record) if "NaN" in record else record)
    if not isinstance(record, dict):
        raise InputError(f"a row is an object, not a {type(record).__name__}")
    if isinstance(record.get("readings"), dict):
        record = record.pop("readings") | record
    return dict(record)
