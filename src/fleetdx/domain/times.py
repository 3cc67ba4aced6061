"""Dates and times in their usual spellings, and which of them cannot be right."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from fleetdx.domain.errors import InputError
from fleetdx.domain.names import as_number, spell_number
from fleetdx.domain.values import means_no_data

_YEAR_LAST = re.compile(
    r"(?<![\d:./-])(\d{1,2})([./-] ?|[ _])(\d{1,2})\2(\d{4}|\d\d)(?![\d/]|:\d\d(?!:\d\d:))[,:]?", re.ASCII
)
_DAY_AND_CLOCK = re.compile(r"(.{6,30}?),? +(\d{1,2}:\d\d[\d:.]*(?: ?[AaPp][Mm])?)", re.ASCII)
_DOTTED_CLOCK = re.compile(r"(?<= )\d\d?(\.\d\d){1,2}$", re.ASCII)
_ZONE = re.compile(
    r"(?i:GMT|UTC) ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?: \(.*\))?"
    r"|\[?(?P<place>[A-Z][a-z]{3,}(?:/[A-Z][A-Za-z_-]+){1,2})\]?"
    r"|\(?(?<![A-Za-z/.-])(?!MAR|MAY|JAN|FEB|APR|JU|AUG|SEP|OCT|NOV|DEC|MON|TUE|WED|THU|FRI|SAT|SUN)"
    r"(?P<name>[A-Z]{3,5}|[ECMP]T)\b\)?"
)
_ZONE_HOURS = {  # IST is left out, since India, Ireland and Israel all use it
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT", -4: "EDT",
    -3: "ADT BRT", 0: "UTC GMT WET", 1: "CET MEZ BST WEST WAT", 2: "CEST MESZ EET SAST CAT",
    3: "EEST MSK EAT", 7: "WIB ICT", 8: "AWST SGT HKT", 9: "JST KST", 9.5: "ACST", 10: "AEST", 10.5: "ACDT",
    11: "AEDT", 12: "NZST", 13: "NZDT",
}  # fmt: skip
_ZONES = {name: timezone(timedelta(hours=h)) for h, names in _ZONE_HOURS.items() for name in names.split()}
_AMERICAN = {"ET": "New_York", "CT": "Chicago", "MT": "Denver", "PT": "Los_Angeles"}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_DAY = 86_400
EARLIEST = 365 * _DAY  # in seconds: a clock that was never set counts from 1970, 1900 or the year 1
FURTHEST_AHEAD = 366 * _DAY
_SLACK = 7 * _DAY  # a time may lack its zone, or be that of a booked repair


class AmbiguousDateError(InputError):
    """A date that could have the day or the month first."""


def read_time(cell: object, day_first: bool | None = None, zone: tzinfo = UTC) -> datetime | None:
    """A text, number or date as a time in UTC; None for a blank. `zone` is for a time that names none.

    >>> print(read_time("Tue Mar 17 09:00:00 GMT+08:00 2026"), read_time("9:00 1.2.27 CET", day_first=True))
    2026-03-17 01:00:00+00:00 2027-02-01 08:00:00+00:00
    """
    text = cell.strip() if isinstance(cell, str) else _as_text(cell)
    try:
        time = _parsed(text, day_first)
        return time if time.tzinfo is UTC else time.replace(tzinfo=time.tzinfo or zone).astimezone(UTC)
    except AmbiguousDateError:
        cause = "could have the day or the month first; give --day-first or --month-first"
        raise AmbiguousDateError(f"time {text[:40]!r} {cause}") from None
    except (ValueError, ArithmeticError, LookupError, OSError):
        if means_no_data(text):
            return None
        order = {None: "", True: " with the day first", False: " with the month first"}[day_first]
        raise InputError(f"time {text[:40]!r} is not a date{order}; write it like 2027-01-31 14:30") from None


def is_impossible(time: datetime | None, received_at: float) -> bool:
    """Whether a message's time is before 1971, or over a year after it arrived."""
    return time is not None and not EARLIEST <= time.timestamp() <= received_at + FURTHEST_AHEAD


def is_ahead(time: datetime | None, received_at: float) -> bool:
    """Whether it is too far ahead to outrank a message that comes later with a right time."""
    return time is not None and time.timestamp() > received_at + _SLACK


def day_comes_first(cells: Iterable[object]) -> bool | None:
    """What the first date with a day past 12 shows."""
    return next((first > 12 for first, second in _days_and_months(cells) if max(first, second) > 12), None)


def _days_and_months(cells: Iterable[object]) -> Iterator[tuple[int, int]]:
    dates = (_YEAR_LAST.search(cell[:100]) for cell in cells if isinstance(cell, str))
    pairs = ((int(found[1]), int(found[3])) for found in dates if found)
    return (pair for pair in pairs if 1 <= min(pair) <= 12 and max(pair) <= 31)


def _as_text(cell: object) -> str:
    if isinstance(cell, date):
        return cell.isoformat()
    return spell_number(cell) if isinstance(cell, float) else "" if cell is None else str(cell)


def _parsed(text: str, day_first: bool | None) -> datetime:
    if text[4:5] == "-":
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if len(text) > 100:
        raise ValueError(text)
    if found := _ZONE.search(text):
        time = _parsed(f"{text[: found.start()]} {text[found.end() :].strip()}".strip(), day_first)
        return time.replace(tzinfo=time.tzinfo or _zone(found))
    if dotted := _DOTTED_CLOCK.search(text, 9):
        text = text[: dotted.start()] + dotted[0].replace(".", ":")
    if parts := _DAY_AND_CLOCK.fullmatch(text):  # days repeat, and so do times of day
        with suppress(ValueError):
            clock = _without_zone(f"2000-01-01 {parts[2]}", None).time()
            return datetime.combine(_without_zone(parts[1], day_first), clock)
    return _without_zone(text, day_first)


def _zone(found: re.Match[str]) -> tzinfo:
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return timezone(offset if found["sign"] == "+" else -offset)
    return _ZONES.get(found["name"]) or ZoneInfo(found["place"] or f"America/{_AMERICAN[found['name']]}")


@lru_cache(maxsize=100_000)
def _without_zone(text: str, day_first: bool | None) -> datetime:
    if len(text) in (8, 12, 14) and text.isdigit() and text.startswith(("19", "20")) and text[4:6] <= "12":
        text = f"{text[:8]}T{text[8:] or '00'}"
    elif len(text) == 8 and text.isdigit():
        text = f"{text[:2]}/{text[2:4]}/{text[4:]}"
    elif (number := as_number(text.replace(",", "."))) is not None:
        return _counted(number)
    if parts := _YEAR_LAST.search(text):
        text = f"{_date(parts, day_first)} {text[: parts.start()]}{text[parts.end() :].strip()}".strip()
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    return _spelled_out(text)


def _date(parts: re.Match[str], day_first: bool | None) -> date:
    first, second, year = int(parts[1]), int(parts[3]), int(parts[4])
    if day_first is None and first != second and max(first, second) <= 12 and min(first, second) > 0:
        raise AmbiguousDateError
    day, month = (first, second) if (first > 12 if day_first is None else day_first) else (second, first)
    return date(year + (0 if len(parts[4]) == 4 else 2000 if year < 70 else 1900), month, day)


def _counted(number: float) -> datetime:
    """Unix time from seconds to nanoseconds, or a spreadsheet's day number, from about 1980.

    Seconds since midnight look like day numbers, so a day over a year ahead is none.
    """
    if 30_000 <= number < (datetime.now() - _SPREADSHEET_EPOCH).days + 366:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1e3, 1e6, 1e9):
        if 3e8 <= number / per_second < 4.1e9:
            return _EPOCH + timedelta(seconds=number / per_second)
    raise ValueError(number)


def _spelled_out(text: str) -> datetime:
    from dateutil.parser import parse  # type: ignore[import-untyped]

    def offset(name: str | None, seconds: int | None) -> int | None:
        if name and seconds is None:
            raise ValueError(name)
        return seconds

    time: datetime = parse(text, default=datetime(2001, 1, 1), tzinfos=offset)
    if time != parse(text, default=datetime(2003, 3, 3), tzinfos=offset):  # it lacks a year, month or day
        raise ValueError(text)
    return time
