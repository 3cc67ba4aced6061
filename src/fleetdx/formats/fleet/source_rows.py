"""What every kind of source needs of its rows: columns by key, assets, times, and a count of the bad ones."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import as_number, key
from fleetdx.domain.progress import OpenEndedProgress
from fleetdx.domain.values import as_flag
from fleetdx.formats.fleet.asset_names import AssetNames, asset_name
from fleetdx.formats.fleet.fleet_file import SourceEntry
from fleetdx.formats.fleet.sources import Condition, SourceFile, listed
from fleetdx.formats.fleet.summary import BadRow, FileSummary, SourceSummary, counted
from fleetdx.formats.fleet.tables import Rows, TableReader
from fleetdx.formats.tabular.roles import written

KEPT_BAD_ROWS = 20  # of each source
_USUAL_KEYS = ("asset", "time", "opened", "code")  # if left out, each names the column of its own name
_STATES = {"raised": 1.0, "set": 1.0, "planned": 1.0, "cleared": 0.0, "unplanned": 0.0}
_EARLIEST, _LATEST = -2_208_988_800, 7_258_118_400  # 1900 and 2200
_Parsed = TypeVar("_Parsed")


class SourceReader:
    """Goes through the files of one source, and keeps its summary."""

    def __init__(self, entry: SourceEntry, names: AssetNames, progress: OpenEndedProgress | None) -> None:
        self.entry, self.names, self._progress = entry, names, progress
        self.summary = SourceSummary(entry.source.kind, ", ".join(listed(entry.source.file)))
        self.assets: set[int] = set()

    def runs(self) -> Iterator["SourceRows"]:
        """Each run of rows that is not empty. Its bad rows are counted when the next is asked for."""
        source, summary = self.entry.source, self.summary
        usual = [field for field in _USUAL_KEYS if getattr(source, field, "") is None]
        names = [name for _, name in source.named_columns()] or usual
        tables = TableReader(source, names, [file.path for file in self.entry.files])
        unseen, header = set(listed(source.ignore)), None
        for file in self.entry.files:
            summary.files.append(counts := FileSummary(file.shown))
            for rows in tables.rows(file.path, partial(self._reject, counts)):
                run, header = SourceRows(self, file, rows), rows.header
                unseen -= {name for name in unseen if rows.find(name) is not None}
                if len(rows.lines):
                    yield run
                    counts.rows += int(run.good.sum())
                    for row, cause in sorted(run.causes.items()):
                        self._reject(counts, rows.place(row), cause)
                if self._progress:
                    self._progress(None, f"Reading {file.shown}: {counted(counts.rows, 'row')}")
        readings = [column.name for column in summary.columns]  # in a long file, these are not in the header
        if header and (unseen := {name for name in unseen if key(name) not in map(key, readings)}):
            raise self.missing("ignore", min(unseen), summary.pattern, list(dict.fromkeys(header + readings)))
        if summary.bad_rows and not summary.rows:
            bad = summary.first_bad_rows[0]
            raise self.entry.section.error(None, f"no row can be read; {bad.file}, {bad.place}: {bad.cause}")

    def missing(self, field: str, name: str, file: str, header: list[str]) -> InputError:
        by_key = {key(heading): heading for heading in header if heading}
        close = [by_key[found] for found in get_close_matches(key(name), by_key, 3)]
        shown = ", ".join(repr(heading[:40]) for heading in close or header[:12])
        hint = f"the nearest: {shown}" if close else f"it has {shown}{', ...' * (len(header) > 12)}"
        if field == "asset" and not close:
            hint += '; to take the asset from the path, write it like file = "logs/{asset}.csv"'
        elif "" in header and not close:
            hint += f'; {field} = "" is the column without a name'
        column = f"{name!r} column" if name else "column without a name"
        return self.entry.section.error(field, f"{file} has no {column}; {hint}")

    def _reject(self, counts: FileSummary, place: str, cause: str) -> None:
        counts.bad_rows += 1
        if len(self.summary.first_bad_rows) < KEPT_BAD_ROWS:
            self.summary.first_bad_rows.append(BadRow(counts.file, place, cause))


class SourceRows:
    """A run of rows. Reading a column marks those whose cell is bad, so `good` is final after the last."""

    def __init__(self, reader: SourceReader, file: SourceFile, rows: Rows) -> None:
        self._reader, self._source, self.file, self.rows = reader, reader.entry.source, file, rows
        self.good = np.ones(len(rows.lines), bool)
        self.causes: dict[int, str] = {}
        self.ignored_names = listed(self._source.ignore)
        self._used = {self._named(field, name) for field, name in self._source.named_columns()}

    def column(self, field: str, name: str | None = None) -> int:
        """The column that a key names. `name` chooses where it names several."""
        given = getattr(self._source, field) if name is None else name
        self._used.add(column := self._named(field, field if given is None else given))
        return column

    def _named(self, field: str, name: str) -> int:
        if (column := self.rows.find(name)) is None:
            raise self._reader.missing(field, name, self.file.shown, self.rows.header)
        return column

    def other_columns(self) -> tuple[list[int], list[int]]:
        """The columns that no key has named so far, and those that `ignore` names."""
        ignored = set(map(self.rows.find, self.ignored_names))
        others = [column for column in range(len(self.rows.header)) if column not in self._used]
        return [c for c in others if c not in ignored], [c for c in others if c in ignored]

    def reject(self, row: int, cause: str) -> None:
        self.good[row] = False
        self.causes.setdefault(row, cause)

    def reject_where(self, bad: NDArray[np.bool_], cause: str) -> None:
        for row in np.flatnonzero(bad).tolist():
            self.reject(row, cause)

    def distinct(
        self, cells: tuple[NDArray[Any], Any], parse: Callable[[Any], _Parsed]
    ) -> tuple[NDArray[Any], list[_Parsed | None]]:
        """Parse each different cell once. Gives for each row a position among the results."""
        indices, values = cells
        parsed: list[_Parsed | None] = []
        causes = {}
        for value in values:
            try:
                parsed.append(parse(value))
            except InputError as error:
                causes[len(parsed)] = str(error)
                parsed.append(None)
        for row in np.flatnonzero(np.isin(indices, list(causes))).tolist() if causes else ():
            self.reject(row, causes[indices[row]])
        return indices, parsed

    def each(self, column: int, parse: Callable[[Any], _Parsed]) -> list[_Parsed | None]:
        indices, parsed = self.distinct(self.rows.cells(column), parse)
        return [parsed[index] for index in indices.tolist()]

    def asset_names(self) -> tuple[NDArray[Any], list[str | None]]:
        """Telemetry and codes that have no asset column are of the asset that the file is named after."""
        in_path, source = self.file.asset, self._source
        by_file = source.asset is None and source.kind in ("telemetry", "codes")
        if in_path is None and by_file and self.rows.find("asset") is None:
            in_path = Path(self.file.path.name.removesuffix(".gz")).stem
        if in_path is None:
            return self.distinct(self.rows.cells(self.column("asset")), asset_name)
        self._reader.summary.assets_from_paths = True
        return self.distinct((np.zeros(len(self.good), np.int32), [in_path]), asset_name)

    def accept(self, assets: tuple[NDArray[Any], list[str | None]], *times: Floats) -> NDArray[np.int32]:
        """Note the good rows' assets and times in the summary, and give those assets' numbers."""
        (indices, names), reader = assets, self._reader
        numbers = np.zeros(len(names), np.int32)
        for index in np.flatnonzero(np.bincount(indices[self.good])).tolist():
            numbers[index] = number = reader.names.number(names[index] or "")
            reader.assets.add(number)
        for column in times:
            if len(known := column[self.good & ~np.isnan(column)]):
                ends = [float(known.min()), float(known.max()), reader.summary.first, reader.summary.last]
                reader.summary.first, *_, reader.summary.last = sorted(t for t in ends if t is not None)
        return numbers.take(indices[self.good])

    def times(self, field: str, *, may_be_blank: bool = False, latest: float = np.inf) -> Floats:
        guessed = getattr(self._source, field) is None and self.rows.find(field) is None
        if isinstance(names := getattr(self._source, field), list):
            seconds, unread = self.rows.days_with_clock(*(self.column(field, name) for name in names))
        else:
            column = self.column(field, "" if guessed and "" in self.rows.header else None)
            seconds, unread = self.rows.times(column)
        if guessed and not self._reader.summary.rows and np.isnan(seconds[:10]).mean() >= 0.5:
            # The column without a name holds row numbers, of which a large one would pass for a day.
            raise self._reader.missing(field, field, self.file.shown, list(filter(None, self.rows.header)))
        seconds[(seconds < _EARLIEST) | (seconds > _LATEST)] = np.inf
        for row, text in unread.items():
            self.reject(row, f"`{field}` is {text[:40]!r}, which is not a time like 2027-01-31 14:30")
        if not may_be_blank:
            self.reject_where(np.isnan(seconds), f"`{field}` is blank")
        self.reject_where(np.isinf(seconds), f"`{field}` is not between the years 1900 and 2200")
        self.reject_where(seconds > latest, f"`{field}` is more than a day in the future")
        return seconds

    def holds(self, field: str, condition: Condition, blank: bool | None) -> NDArray[np.bool_]:
        """Where a condition is true. `blank` is what an empty flag means; None makes its row bad."""
        holds = np.full(len(self.good), condition is not False)
        if isinstance(condition, str):
            flag = partial(_flag, field=field, column=condition, blank=blank)
            indices, flags = self.distinct(self.rows.cells(self.column(field)), flag)
            holds &= np.array(flags, bool)[indices]
        elif isinstance(condition, dict):
            for name, wanted in condition.items():
                values = set(map(_comparable, wanted if isinstance(wanted, list) else [wanted]))
                indices, cells = self.distinct(self.rows.cells(self.column(field, name)), _comparable)
                holds &= np.array([cell in values for cell in cells], bool)[indices]
        return holds


def _comparable(cell: Any) -> float | str:
    number = as_number(text := written(cell))
    return key(text) if number is None else number


def _flag(cell: Any, field: str, column: str, blank: bool | None) -> bool:
    value = _comparable(cell)
    if value == "" and blank is not None:
        return blank
    if (number := _STATES.get(value, as_flag(value)) if isinstance(value, str) else value) not in (0, 1):
        raise InputError(
            f"`{field}` is {written(cell)[:40]!r}, which is neither true nor false; "
            f'name the values that count, as in {field} = {{ "{column}" = ["..."] }}'
        )
    return number == 1
