"""A column of times."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import in_utc
from fleetdx.domain.times import AmbiguousDateError, day_comes_first, read_time
from fleetdx.formats.tabular.blocks import Origin

_IN_TENTHS = re.compile(r"\d{5}([.,]\d)?")
_AS_A_READING = "or give --time-column '' if the column is a reading"


class Times:
    """Reads the times of one file. Whether the day comes first is given, or learned from a day past 12."""

    def __init__(self, day_first: bool | None) -> None:
        self.day_first = day_first

    def column(self, origin: Origin, cells: Sequence[Any], lines: Sequence[int]) -> list[datetime | None]:
        if _count_seconds(cells):
            cause = f"time {str(cells[0])!r} counts seconds and is not a date; add the day, {_AS_A_READING}"
            raise origin.error(lines[0], cause)
        return self._in_iso(cells) or origin.each_distinct(self._read, cells, lines)

    def where_readable(self, cells: Sequence[Any]) -> list[datetime | None]:
        """No verdict depends on a case's time, so one that cannot be read is only left unknown."""
        return [] if _count_seconds(cells) else self._in_iso(cells) or list(map(self._read_or_none, cells))

    def _in_iso(self, cells: Sequence[Any]) -> list[datetime | None]:
        """The usual case, read sooner. Otherwise nothing, having learned the order of day and month."""
        with suppress(TypeError, ValueError):
            if all(cell is None or cell[4:5] == "-" for cell in cells):
                return [cell and in_utc(datetime.fromisoformat(cell)) for cell in cells]
        if self.day_first is None:
            self.day_first = day_comes_first(cells)
        return []

    def _read(self, cell: Any) -> datetime | None:
        try:
            return read_time(cell, self.day_first)
        except AmbiguousDateError:
            raise
        except InputError as error:
            raise InputError(f"{error}, {_AS_A_READING}") from None

    def _read_or_none(self, cell: Any) -> datetime | None:
        with suppress(InputError):
            return read_time(cell, self.day_first)
        return None


def _count_seconds(cells: Sequence[Any]) -> bool:
    """Seconds since midnight look like a spreadsheet's days, but those do not all fall on tenths."""
    if not all(_IN_TENTHS.fullmatch(str(cell)) for cell in cells):
        return False
    return any(str(cell)[6:] not in ("", "0", "5") for cell in cells)
