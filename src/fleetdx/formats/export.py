"""A history as CSV that reads back the same, and that a spreadsheet opens as text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from pathlib import Path

from fleetdx.domain.batch import History
from fleetdx.domain.messages import Case, Confidence, Value, encode
from fleetdx.domain.names import Faults, spell_faults, spell_number
from fleetdx.formats.atomic import replacing
from fleetdx.formats.tabular.columns import READING_PREFIX, Columns, Layout
from fleetdx.formats.tabular.formulas import escaped

HistoryRow = tuple[Case, Faults | None, float]  # the last is its weight


def write_history(history: History, path: Path) -> None:
    write_csv(history_csv(history), path)


def write_csv(pieces: Iterable[str], path: Path) -> None:
    with replacing(path) as file:
        file.writelines(text.encode() for text in pieces)


def history_csv(history: History) -> Iterator[str]:
    weights = repeat(1.0) if history.weights is None else history.weights.tolist()
    rows = zip(history.batch.cases(), history.faults, weights, strict=False)
    return rows_csv(history.batch.names, rows, weighted=history.weights is not None)


def rows_csv(names: Sequence[str], rows: Iterable[HistoryRow], *, weighted: bool) -> Iterator[str]:
    """The file's text, a piece at a time. `names` are those of the readings."""
    roles = ["case_id", "asset", "time", "codes", "faults", *(["weight"] if weighted else [])]
    lines = chain([[*roles, *(_heading(name, roles) for name in names)]], _lines(names, rows, weighted))
    while some := list(islice(lines, 1000)):
        text = io.StringIO()
        csv.writer(text).writerows(some)
        yield text.getvalue()


def _heading(reading: str, roles: list[str]) -> str:
    layout = Layout.of(
        [reading], Columns(weight="weight" if "weight" in roles else None).roles(optional=roles)
    )
    return escaped(
        READING_PREFIX + reading if layout.roles or reading.startswith(READING_PREFIX) else reading
    )


def _lines(names: Sequence[str], rows: Iterable[HistoryRow], weighted: bool) -> Iterator[list[str]]:
    for case, faults, weight in rows:
        yield [
            escaped(case.case_id),
            escaped(case.asset or ""),
            case.time.isoformat() if case.time else "",
            "?" if case.codes is None else escaped("+".join(case.codes)),
            "" if faults is None else escaped(spell_faults(faults)),
            *([spell_number(weight)] if weighted else []),
            *_cells(list(map(case.readings.get, names))),
        ]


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
    return escaped(value) if isinstance(value, str) else spell_number(value or 0)
