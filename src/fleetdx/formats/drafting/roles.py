"""Gives a table's columns their keys, each column at most one."""

from collections.abc import Callable, Iterable
from itertools import chain

from fleetdx.domain.errors import InputError
from fleetdx.domain.times import AmbiguousDateError, day_comes_first, read_time
from fleetdx.formats.drafting import vocabulary as words
from fleetdx.formats.drafting.draft import SourceDraft, some_of
from fleetdx.formats.drafting.samples import SampledColumn, SampledTable, seconds_of


class RoleGuesses:
    """`free` holds the columns that no key has taken."""

    def __init__(self, table: SampledTable, draft: SourceDraft) -> None:
        self.table, self.draft = table, draft
        self.free = [column for column in table.columns if column.counts]
        self._dated: list[SampledColumn] = []

    def where(self, test: Callable[[SampledColumn], object]) -> list[SampledColumn]:
        return [column for column in self.free if column.name and test(column)]

    def first(self, *tests: Callable[[SampledColumn], object]) -> SampledColumn | None:
        """The leftmost column that passes the earliest test that any does."""
        return next((column for test in tests for column in self.where(test)), None)

    def give(self, key: str, column: SampledColumn | None, reason: str = "") -> SampledColumn | None:
        if column:
            self.free.remove(column)
            self.draft.set(key, column.name, reason or f"such as {some_of(list(column.counts)[:2])}")
        return column

    def ask_for(self, key: str, question: str, among: Iterable[SampledColumn]) -> SampledColumn | None:
        columns = {column.name: column for column in among if column.name}
        how = f"Write its name: {some_of(list(columns), 12)}." if columns else "None seems to."
        chosen = self.draft.choose(key, question, list(columns), how)
        return self.give(key, columns[chosen[0]], "as you said") if chosen else None

    def start(self, key: str) -> SampledColumn | None:
        """The time of the event itself, rather than of its end or of the paperwork."""
        times = [column for column in self.free if column.has_times]
        if not times:
            return self.ask_for(key, "Which column holds each row's date and time?", self.free)
        start = min(
            times,
            key=lambda column: (
                column.says(words.CLERICAL) and not column.says(words.OPENED),
                column.says(words.CLOSED),
                column.says(frozenset({"gps"})),  # it stands still without a fix
                round(-column.filled, 1),
                sum(follows(column, other) for other in times),
            ),
        )
        return self._give_time(key, start, "")

    def end(self, key: str, start: SampledColumn | None) -> SampledColumn | None:
        if start is None:
            return None
        times = self.where(lambda c: c.has_times and not c.says(words.CLERICAL))
        worded = (c for c in times if c.says(words.CLOSED) and not follows(start, c))
        end = next(chain(worded, (c for c in times if follows(c, start))), None)
        return end and self._give_time(key, end, f"it comes after {start.name}")

    def _give_time(self, key: str, column: SampledColumn, reason: str) -> SampledColumn:
        """A column of dates takes the times of day that stand beside it."""
        self.give(key, column, reason)
        self._dated.append(column)
        at = self.table.columns.index(column)
        beside = self.table.columns[at + 1 : at + 2] + self.table.columns[max(at - 1, 0) : at]
        clock = next(
            (c for c in beside if c in self.free and c.has_clock_times and not c.says(words.DURATION)), None
        )
        if clock and not column.mostly(lambda cell: ":" in cell.removesuffix(" 00:00:00"), 0.01):
            self.free.remove(clock)
            self.draft.set(key, [column.name, clock.name], "the date, and the time of day")
        return column

    def settle_dates(self) -> None:
        """Asks for the order of day and month, if no date shows it."""
        cells = [cell for column in self._dated for cell in column.counts]
        if day_comes_first(cells) is None and (unclear := next(filter(_is_ambiguous, cells[:1000]), None)):
            self.draft.confirm("day_first", f"Does the day come first in {unclear[:40]}?")


def follows(column: SampledColumn, other: SampledColumn) -> bool:
    """Whether its times are later than the other's, in more rows than they are earlier."""
    step = len(column.cells) // 200 + 1
    pairs = zip(*(map(seconds_of, one.cells[::step]) for one in (column, other)), strict=True)
    return sum((one > two) - (one < two) for one, two in pairs if one and two) > 0


def _is_ambiguous(cell: str) -> bool:
    try:
        read_time(cell)
    except InputError as error:
        return isinstance(error, AmbiguousDateError)
    return False
