"""Gives a table's columns their keys, each column at most one."""

from collections.abc import Callable, Iterable

from fleetdx.domain.errors import InputError
from fleetdx.domain.times import AmbiguousDateError, day_comes_first, read_time
from fleetdx.formats.drafting import vocabulary as words
from fleetdx.formats.drafting.draft import SourceDraft, some_of
from fleetdx.formats.drafting.samples import SampledColumn, SampledTable, seconds_of


class Roles:
    """`free` holds the columns that no key has taken."""

    def __init__(self, table: SampledTable, draft: SourceDraft) -> None:
        self.table, self.draft = table, draft
        self.free = [column for column in table.columns if column.counts]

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
        clock = self.first(lambda column: column.has_clock_times and column.says(words.TIME))
        if clock and not start.mostly(lambda cell: ":" in cell):
            self.draft.notes.append(
                f"Only the day is read, unless you export {start.name} and {clock.name} as one column."
            )
        return self.give(key, start)

    def end(self, key: str, start: SampledColumn | None) -> SampledColumn | None:
        later = self.where(
            lambda c: c.has_times and not c.says(words.CLERICAL) and start and follows(c, start)
        )
        worded = [column for column in later if column.says(words.CLOSED)]
        return self.give(key, next(iter(worded or later), None), f"later than {start and start.name}")

    def settle_dates(self) -> None:
        """Asks for the order of day and month, if no date shows it."""
        named = [self.draft.values.get(key) for key in ("time", "cleared", "opened", "closed")]
        cells = [cell for column in self.table.columns if column.name in named for cell in column.counts]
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
