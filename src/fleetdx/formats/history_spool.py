"""A history's CSV from rows that come only once, though its header depends on them all."""

import csv
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fleetdx.domain.errors import UnavailableError
from fleetdx.domain.messages import Case
from fleetdx.domain.names import key, spell_number, usual_spellings
from fleetdx.formats.export import BYTE_ORDER_MARK, HistoryRow, row_cells, rows_csv

_WEIGHTS = ("case_weight", "stands_for")
_BEFORE_WEIGHTS = 5  # cells


class _SpooledRows(Struct):
    """Each row's text before and after its weights. The latter has `columns` cells, each after a comma."""

    columns: int
    starts: list[str]
    weights: list[tuple[float, float]]
    ends: list[str]


class HistorySpool:
    """Keeps the rows as text in a temporary file. The spellings of one reading share a column."""

    def __init__(self) -> None:
        self.rows = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._sizes: list[int] = []
        self._columns: dict[str, str] = {}  # by key, the spelling that came first
        self._column_of: dict[str, str] = {}  # by spelling
        self._weights: set[str] = set()
        self._is_ascii = True

    def close(self) -> None:
        self._file.close()

    def add(self, rows: Sequence[HistoryRow]) -> None:
        for row in rows:
            if not row.case.readings.keys() <= self._column_of.keys():
                for name in row.case.readings:
                    self._column_of[name] = self._columns.setdefault(key(name), name)
        if len(self._column_of) > len(self._columns):
            rows = [row._replace(case=self._in_columns(row.case)) for row in rows]
        names = list(self._columns.values())
        cells = [row_cells(row, names) for row in rows]
        starts = _lines(row[:_BEFORE_WEIGHTS] for row in cells)
        ends = _lines(["", *row[_BEFORE_WEIGHTS:]] if names else [] for row in cells)
        weights = [(row.case_weight, row.stands_for) for row in rows]
        self._weights.update(name for at, name in enumerate(_WEIGHTS) if any(w[at] != 1 for w in weights))
        self._is_ascii = self._is_ascii and all(map(str.isascii, starts + ends))
        self.rows += len(rows)
        try:
            packed = msgspec.msgpack.encode(_SpooledRows(len(names), starts, weights, ends))
            self._sizes.append(self._file.write(packed))
            self._file.flush()
        except OSError as error:
            raise UnavailableError(f"the temporary folder cannot hold the export: {error.strerror}") from None

    def csv(self) -> Iterator[str]:
        """The file's text, a piece at a time. Call it once, after the last `add`."""
        with self._file as file:
            spellings = usual_spellings(sorted(self._column_of))
            used = [at for at, name in enumerate(_WEIGHTS) if name in self._weights]
            header = "".join(
                rows_csv([spellings[k] for k in self._columns], [], [_WEIGHTS[at] for at in used])
            )
            yield header if self._is_ascii and header.isascii() else BYTE_ORDER_MARK + header
            file.seek(0)
            for size in self._sizes:
                page = msgspec.msgpack.decode(file.read(size), type=_SpooledRows)
                blanks = "," * (len(self._columns) - page.columns)
                spelled = {w: "".join(f",{spell_number(w[at])}" for at in used) for w in set(page.weights)}
                rows = zip(page.starts, page.weights, page.ends, strict=True)
                yield "".join([f"{start}{spelled[w]}{end}{blanks}\r\n" for start, w, end in rows])

    def _in_columns(self, case: Case) -> Case:
        known = {self._column_of[name]: value for name, value in case.readings.items() if value is not None}
        return replace(case, readings=known)


def _lines(rows: Iterable[list[str]]) -> list[str]:
    """As CSV, without their line ends."""
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(rows)
    return [line[:-2] for line in lines]
