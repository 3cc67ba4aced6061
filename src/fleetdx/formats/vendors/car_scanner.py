"""The Car Scanner app's long log: a row for each reading, timed in seconds since the trip's midnight."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

from fleetdx.domain.errors import InputError
from fleetdx.domain.names import as_number, key
from fleetdx.domain.values import number_or_label
from fleetdx.formats.vendors.records import SignalFields

COLUMNS = ("SECONDS", "PID", "VALUE", "UNITS")
_START = re.compile(r"(\d{4}-\d\d-\d\d)[ _T](\d\d)-(\d\d)-(\d\d)")
_DAY = 86_400


def is_car_scanner(header: Iterable[str]) -> bool:
    return set(map(key, COLUMNS)) <= set(map(key, header))


def trip_start(path: Path) -> datetime:
    """The rows have no date, so it comes from the name that the app gave the file."""
    if found := _START.search(path.name):
        with suppress(ValueError):
            return datetime.fromisoformat("{} {}:{}:{}".format(*found.groups()))
    cause = "its rows have no date, so its name must keep the trip's start, like 2027-01-31 14-30-00.csv"
    raise InputError.at(path, None, cause)


def signals(
    rows: Iterable[Iterable[str]], asset: str, start: datetime, zone: tzinfo
) -> Iterator[SignalFields]:
    """A signal for each row of `COLUMNS`. The unit is part of the reading's name, so two never mix."""
    midnight = start.replace(hour=0, minute=0, second=0, tzinfo=zone)
    started = (start - midnight.replace(tzinfo=None)).total_seconds()
    for clock, reading, value, unit in rows:
        time, seconds = clock, as_number(clock.replace(",", "."))
        if seconds is not None and 0 <= seconds < 7 * _DAY:
            seconds += _DAY * (seconds < started - _DAY / 2)  # the count began again at midnight
            time = (midnight + timedelta(seconds=seconds)).astimezone(UTC).isoformat()
        name = f"{reading} ({unit})" if unit else reading
        number = as_number(value.replace(",", "."))
        measured = number_or_label(value, name) if number is None else number
        yield {"asset": asset, "time": time, "readings": {name: measured}}
