"""A history as CSV that reads back the same, and that a spreadsheet opens as text."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from fleetdx.batch import History
from fleetdx.formats.atomic import replacing
from fleetdx.formats.columns import READING_PREFIX, Columns, Layout
from fleetdx.formats.formulas import escaped
from fleetdx.messages import Confidence, Value, encode
from fleetdx.names import spell_faults, spell_number


def write_history(history: History, path: Path) -> None:
    with replacing(path) as file:
        file.writelines(text.encode() for text in history_csv(history))


def history_csv(history: History) -> Iterator[str]:
    """The file's text, a piece at a time."""
    names = history.batch.names
    roles = ["case_id", "asset", "time", "codes", "faults", *([] if history.weights is None else ["weight"])]
    rows = chain([[*roles, *(_heading(name, roles) for name in names)]], _rows(history))
    while some := list(islice(rows, 1000)):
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


def _rows(history: History) -> Iterator[list[str]]:
    for row, (case, faults) in enumerate(zip(history.batch.cases(), history.faults, strict=True)):
        yield [
            escaped(case.case_id),
            escaped(case.asset or ""),
            case.time.isoformat() if case.time else "",
            "?" if case.codes is None else escaped("+".join(case.codes)),
            "" if faults is None else escaped(spell_faults(faults)),
            *([] if history.weights is None else [spell_number(history.weights[row])]),
            *(_cell(case.readings.get(name)) for name in history.batch.names),
        ]


def _cell(value: Value) -> str:
    if isinstance(value, Confidence):
        return encode(value).decode()
    if isinstance(value, str):
        return escaped(value)
    return "" if value is None else spell_number(value)
