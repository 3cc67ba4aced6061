"""Dates and times in their usual spellings."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any, cast

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import in_utc
from fleetdx.domain.names import as_number
from fleetdx.formats.tabular.blocks import Origin
from fleetdx.formats.tabular.roles import text_of

_YEAR_LAST = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d\d)(?!\d),?(.*)", re.ASCII | re.DOTALL)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


class Times:
    """Reads the times of one file. Whether the day comes first is given, or learned from a day past 12."""

    def __init__(self, day_first: bool | None) -> None:
        self.day_first = day_first

    def column(self, origin: Origin, cells: Sequence[Any], lines: Sequence[int]) -> list[datetime | None]:
        if all(cell is None for cell in cells):
            return list(cells)
        with suppress(TypeError, ValueError):  # the usual case, all in ISO 8601
            if all(cell[4:5] == "-" for cell in cells):
                return list(map(in_utc, map(datetime.fromisoformat, cells)))
        dates = (_YEAR_LAST.match(cell.strip()) for cell in cells if isinstance(cell, str))
        if self.day_first is None:
            self.day_first = next(
                (int(d[1]) > 12 for d in dates if d and max(int(d[1]), int(d[3])) > 12), None
            )
        return origin.each(self._read, cells, lines)

    def _read(self, cell: Any) -> datetime | None:
        if isinstance(cell, date):
            with suppress(ValueError):  # pandas' NaT
                return in_utc(datetime.fromisoformat(cell.isoformat()))
            return None
        if (text := text_of(cell)) is None:
            return None
        try:
            return in_utc(self._parse(text))
        except InputError:
            raise
        except (ValueError, ArithmeticError, Warning):
            order = {None: "", True: " with the day first", False: " with the month first"}[self.day_first]
            raise InputError(
                f"time {text[:40]!r} is not a date{order}; write it like 2027-01-31 14:30, "
                "or give --time-column '' if the column is a reading"
            ) from None

    def _parse(self, text: str) -> datetime:
        if len(text) > 100:
            raise ValueError(text)
        compact_date = len(text) in (8, 14) and text.isdigit()
        if not compact_date and (number := as_number(text.replace(",", "."))) is not None:
            return _counted(number)
        if parts := _YEAR_LAST.fullmatch(text):
            text = self._year_first(parts)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        return _spelled_out(text)

    def _year_first(self, parts: re.Match[str]) -> str:
        first, second, year = int(parts[1]), int(parts[3]), int(parts[4])
        if self.day_first is None and first != second:
            raise InputError(
                f"time {parts[0]!r} could have the day or the month first; give --day-first or --month-first"
            )
        day, month = (first, second) if self.day_first else (second, first)
        century = 0 if len(parts[4]) == 4 else 2000 if year < 70 else 1900
        return f"{date(century + year, month, day)}{parts[5]}"


def _counted(number: float) -> datetime:
    """A spreadsheet's day number, or Unix seconds or milliseconds, of a year from about 1980 to 2100."""
    if 30_000 <= number < 73_000:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1000):
        if 3e8 <= number / per_second < 4.1e9:
            return _EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(number)


def _spelled_out(text: str) -> datetime:
    from dateutil.parser import parse  # type: ignore[import-untyped]

    with warnings.catch_warnings():
        warnings.simplefilter("error")  # a zone that it does not know
        one, other = (parse(text, default=datetime(year, year - 2000, year - 2000)) for year in (2001, 2003))
    if one != other:  # the text lacks a year, month or day
        raise ValueError(text)
    return cast(datetime, one)
