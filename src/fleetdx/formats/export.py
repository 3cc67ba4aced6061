"""A history as CSV that reads back the same, and that a spreadsheet opens as text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, repeat
from pathlib import Path
from typing import NamedTuple

from fleetdx.domain.batch import History
from fleetdx.domain.messages import Case, Confidence, Value, encode
from fleetdx.domain.names import Faults, spell_faults, spell_number
from fleetdx.formats.atomic import replacing
from fleetdx.formats.tabular.columns import READING_PREFIX, USUAL, Layout
from fleetdx.formats.tabular.formulas import as_text

BYTE_ORDER_MARK = "\ufeff"  # without it, Excel does not read a file as UTF-8
_SHORT_WHOLE_NUMBER = re.compile(r"0|[1-9]\d{0,10}", re.ASCII)  # which a spreadsheet saves as it was
_label = lru_cache(maxsize=4096)(as_text)


class HistoryRow(NamedTuple):
    case: Case
    faults: Faults | None
    case_weight: float = 1.0
    stands_for: float = 1.0


def write_history(history: History, path: Path) -> None:
    write_csv(history_csv(history), path)


def write_csv(pieces: Iterable[str], path: Path) -> None:
    with replacing(path) as file:
        file.writelines(text.encode() for text in pieces)


def history_csv(history: History) -> Iterator[str]:
    weights = {"case_weight": history.weights, "stands_for": history.stands_for}
    columns = (repeat(1.0) if column is None else column.tolist() for column in weights.values())
    rows = map(HistoryRow, history.batch.cases(), history.faults, *columns)
    return rows_csv(history.batch.names, rows, [name for name in weights if weights[name] is not None])


def rows_csv(names: Sequence[str], rows: Iterable[HistoryRow], weights: Sequence[str] = ()) -> Iterator[str]:
    """The file's text, a piece at a time. `names` are the readings, and `weights` a row's to write."""
    header = ["case_id", "asset", "time", "codes", "faults", *weights, *map(_heading, names)]
    lines = chain([header], (row_cells(row, names, weights) for row in rows))
    while some := list(islice(lines, 1000)):
        text = io.StringIO()
        csv.writer(text).writerows(some)
        yield text.getvalue()


def _heading(reading: str) -> str:
    """With the prefix, where the name alone would be taken for a role's, or for none."""
    is_plain = Layout.of([as_text(reading)], USUAL.roles()).names == [reading]
    return as_text(reading if is_plain else READING_PREFIX + reading)


def row_cells(row: HistoryRow, names: Sequence[str], weights: Sequence[str] = ()) -> list[str]:
    case = row.case
    return [
        _name(case.case_id),
        _name(case.asset or ""),
        case.time.isoformat() if case.time else "",
        "?" if case.codes is None else _name("+".join(case.codes)),
        "" if row.faults is None else _name(spell_faults(row.faults)),
        *(spell_number(getattr(row, weight)) for weight in weights),
        *_cells(list(map(case.readings.get, names))),
    ]


@lru_cache(maxsize=4096)
def _name(text: str) -> str:
    """Its column is read back as text in any case."""
    return text if _SHORT_WHOLE_NUMBER.fullmatch(text) else as_text(text)


def _cells(values: list[Value]) -> list[str]:
    """The numbers are spelled all at once, by the JSON encoder."""
    numbers = [value if type(value) is float else None for value in values]
    cells = encode([*numbers, None]).decode()[1:].replace("null", "").replace(".0,", ",").split(",")[:-1]
    if numbers != values:
        for at, value in enumerate(values):
            if value is not numbers[at]:
                cells[at] = _cell(value)
    return cells


def _cell(value: Value) -> str:
    if isinstance(value, Confidence):
        return encode(value).decode()
    return _label(value) if isinstance(value, str) else spell_number(value or 0)
