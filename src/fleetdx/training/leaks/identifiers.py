"""Columns that say which row, machine or moment a case is. A model would learn them by heart."""

import re
from datetime import UTC, datetime

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.training.leaks import headers
from fleetdx.training.leaks.answers import MUCH, SOME, is_a_report
from fleetdx.training.leaks.values import ENOUGH_CASES, NEARLY_ALL, ColumnValues, KnownFaults

_MANY_LABELS = 8
_SERIAL = re.compile(r".*\d$")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"([a-z]+,? )?(\d{{4}}([-/.])\d\d?\3\d|\d\d?([-/])\d\d?\4\d\d|\d\d?\.\d\d?\.\d{{4}}|\d{{8}}T\d|"
    rf"\d\d?[ -]{_MONTH}[ ,-]+\d\d|{_MONTH} +\d\d?,? \d\d)",
    re.IGNORECASE,
)
_FIRST, _LAST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (2000, 2100))
_COUNTED_TIMES = [
    *((_FIRST * per_second, _LAST * per_second) for per_second in (1, 1e3, 1e6, 1e9)),  # Unix time
    (2000_01_01, 2100_01_01),
    (2000_01_01_000000, 2100_01_01_000000),
]
_SPREADSHEET_DAYS = (36_526, 73_051)


def is_an_asset(column: ColumnValues, *, has_assets: bool) -> bool:
    """Whether it clearly names the machine. Under a bare `truck`, a few labels are models of truck."""
    if column.is_numeric and not column.is_whole:
        return False
    if column.is_named(headers.ASSET_ID):  # beside the asset, `pump_no` may say which of its pumps
        return not has_assets or column.distinct >= _MANY_LABELS
    if not column.is_named(headers.MACHINE) or column.distinct < _MANY_LABELS:
        return False
    if column.is_numeric:  # numbered machines, where a measurement would seldom repeat
        return column.distinct <= len(column.known_numbers) / 2
    return column.share_like(_SERIAL) >= NEARLY_ALL


def is_a_time(column: ColumnValues) -> bool:
    """Whether it holds dates: written out under any name, or counted under the name of a time."""
    if not column.is_numeric:
        return column.share_like(_DATE) > 0.5
    if not column.is_named(headers.TIME) or column.is_named(headers.MEASURE):
        return False
    spans = [*_COUNTED_TIMES, *([_SPREADSHEET_DAYS] if "date" in column.name.lower() else [])]
    numbers = column.known_numbers
    return any(np.mean((low <= numbers) & (numbers < high)) >= NEARLY_ALL for low, high in spans)


def identifies(column: ColumnValues, known: KnownFaults) -> str | None:
    """Why the column seems only to say which case this is, if it does."""
    if len(column.numbers) < ENOUGH_CASES:
        return None
    if column.is_numeric and _numbers_the_rows(column, known):
        return "it only numbers the rows"
    if _groups_the_cases(column, known):
        return "it only tells which cases belong together; if it names the machine, give --asset-column"
    return None


def _numbers_the_rows(column: ColumnValues, known: KnownFaults) -> bool:
    """Rows may have been dropped, repeated, shuffled or joined from a few files."""
    numbers = column.known_numbers
    if len(numbers) < ENOUGH_CASES or not (column.is_whole or column.is_named(headers.TIME)):
        return False
    steps = np.diff(numbers)
    if (steps == 1).all():
        return True
    if column.is_named(headers.MEASURE, headers.PAST) or column.distinct < max(
        len(numbers) / 4, ENOUGH_CASES / 2
    ):
        return False
    in_order = max(np.mean(steps > 0), np.mean(steps < 0)) >= NEARLY_ALL
    if in_order and (_usual_share(steps) > 0.5 or _comes_in_runs(known) or column.is_named(headers.TIME)):
        return True
    if not column.is_whole:
        return False
    if column.is_named(headers.IDENTIFIER) and (in_order or column.distinct >= NEARLY_ALL * len(numbers)):
        return True
    # Measurements that lie this close together would also coincide.
    gaps = np.diff(np.sort(numbers))
    neighbours, repeats = np.count_nonzero(gaps == gaps[gaps > 0].min()), np.count_nonzero(gaps == 0)
    return bool(neighbours > 3 * (repeats + np.sqrt(len(numbers))))


def _usual_share(steps: Floats) -> float:
    return float(np.unique(steps, return_counts=True)[1].max() / len(steps))


def _comes_in_runs(known: KnownFaults) -> bool:
    """Whether a case's place in the history tells its outcome."""
    cases = len(known.of_case)
    return known.told_by(np.arange(cases) // max(cases // ENOUGH_CASES, 4)) >= SOME


def _groups_the_cases(column: ColumnValues, known: KnownFaults) -> bool:
    """Many labels whose cases share their outcome: runs, trips, or machines under an unknown name."""
    named = column.is_named(headers.IDENTIFIER, headers.MACHINE)
    if column.is_numeric and not (named and column.is_whole):
        return False
    if column.is_named(headers.MEASURE, headers.KIND_OF_MACHINE) and not column.is_named(headers.IDENTIFIER):
        return False
    if is_a_report(column) or column.distinct < max(_MANY_LABELS, 2 * len(known.outcomes)):
        return False
    like_ids = named or column.share_like(_SERIAL) >= NEARLY_ALL
    return known.told_by(column.groups) >= (SOME if like_ids else MUCH)
