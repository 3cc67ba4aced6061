"""Calendar days, weeks, months and years, and which of them a moment falls in."""

import re
from calendar import monthrange
from collections.abc import Iterator
from datetime import date, datetime, time, tzinfo
from typing import Literal, NamedTuple

from fleetdx.domain.errors import InputError

CalendarStep = Literal["day", "week", "month", "year"]

_DATE = re.compile(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?", re.ASCII)
_RELATIVE = re.compile(r"(this|last)[-_ ](week|month|year)")
_EARLIEST, _LATEST = -62_135_400_000.0, 253_402_100_000.0  # just inside the years 1 to 9999, in any zone


class Days(NamedTuple):
    """From `first` to `last`, both included."""

    first: date
    last: date

    @classmethod
    def around(cls, day: date, step: CalendarStep) -> "Days":
        """The day's week, from Monday, or its month or year.

        >>> str(Days.around(date(2028, 2, 10), "month")), str(Days.around(date(2028, 2, 10), "week"))
        ('2028-02-01 to 2028-02-29', '2028-02-07 to 2028-02-13')
        """
        if step == "year":
            return cls(date(day.year, 1, 1), date(day.year, 12, 31))
        if step == "month":
            return cls(day.replace(day=1), day.replace(day=monthrange(day.year, day.month)[1]))
        if step == "week":
            return cls(later(day, -day.weekday()), later(day, 6 - day.weekday()))
        return cls(day, day)

    @classmethod
    def named(cls, name: str, today: date) -> "Days":
        """
        >>> str(Days.named("2026", date(2027, 1, 4))), str(Days.named("last-month", date(2027, 1, 4)))
        ('2026-01-01 to 2026-12-31', '2026-12-01 to 2026-12-31')
        """
        text = name.strip().lower()
        if text == "today":
            return cls(today, today)
        if relative := _RELATIVE.fullmatch(text):
            step: CalendarStep = relative[2]  # type: ignore[assignment]
            this = cls.around(today, step)
            return this if relative[1] == "this" else cls.around(later(this.first, -1), step)
        try:
            if found := _DATE.fullmatch(text):
                year, month, day = found.groups()
                first = date(int(year), int(month or 1), int(day or 1))
                return cls.around(first, "day" if day else "month" if month else "year")
        except ValueError:
            pass
        raise InputError(
            f"{name[:40]!r} is not a period; write it as 2027, 2027-01, 2027-01-31, "
            "today, this-week, this-month, last-month, this-year or last-year"
        )

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def months(self) -> int:
        """How many calendar months it touches."""
        return _month_number(self.last) - _month_number(self.first) + 1

    def inside(self, other: "Days") -> "Days | None":
        """The days that are in both."""
        both = Days(max(self.first, other.first), min(self.last, other.last))
        return both if both.length > 0 else None

    def widened(self, months: int) -> "Days":
        """The whole months that it touches, and so many more on either side."""
        first, last = _month_number(self.first) - months, _month_number(self.last) + months
        return Days(_month(first).first, _month(last).last)

    def whole_months(self) -> "Days | None":
        """
        >>> str(Days(date(2027, 1, 2), date(2027, 3, 31)).whole_months())
        '2027-02-01 to 2027-03-31'
        """
        first = _month_number(self.first) + (self.first.day > 1)
        last = _month_number(self.last) - (self.last < Days.around(self.last, "month").last)
        return Days(_month(first).first, _month(last).last) if first <= last else None

    def backwards(self, step: CalendarStep | int) -> Iterator["Days"]:
        """Its days, weeks, months or years, or runs of so many days, from the last. None reaches outside."""
        day = self.last
        while True:
            whole = Days(later(day, 1 - step), day) if isinstance(step, int) else Days.around(day, step)
            yield Days(max(whole.first, self.first), day)
            if whole.first <= self.first:
                return
            day = later(whole.first, -1)

    def seconds(self, zone: tzinfo) -> tuple[float, float]:
        """Its first moment, and the first after it."""
        start, end = (datetime.combine(day, time(), zone) for day in (self.first, later(self.last, 1)))
        return start.timestamp(), end.timestamp()


ALWAYS = Days(date.min, date.max)


def chosen_days(period: str | None, first: str | None, last: str | None, today: date) -> Days:
    """A named period, or from the start of one to the end of another. An end that is not given is open."""
    if period and (first or last):
        raise InputError("give either a period, or a range with `from` and `to`")
    start, end = (Days.named(name, today) if name else ALWAYS for name in (period or first, period or last))
    if start.first > end.last:
        raise InputError(f"the range ends on {end.last}, before it starts on {start.first}")
    return Days(start.first, end.last)


def day_of(seconds: float, zone: tzinfo) -> date:
    return datetime.fromtimestamp(min(max(seconds, _EARLIEST), _LATEST), zone).date()


def later(day: date, days: int) -> date:
    """It stops at the ends of the calendar."""
    return date.fromordinal(min(max(day.toordinal() + days, 1), date.max.toordinal()))


def _month_number(day: date) -> int:
    return 12 * day.year + day.month - 1


def _month(number: int) -> Days:
    year, month = divmod(min(max(number, _month_number(date.min)), _month_number(date.max)), 12)
    return Days.around(date(year, month + 1, 1), "month")
