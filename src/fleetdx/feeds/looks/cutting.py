"""Cutting an asset's signals into looks.

A look is prompted by the first signal of each slot, and by a code that was not there a slot ago. It takes all
that came since the last look, up to `TOGETHER` after the prompt. So the looks follow from the signals' times
alone, however those were batched or ordered, and none needs a signal from after its own time.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.domain.signals import Signal
from fleetdx.feeds.looks.log import LookLog, Marks
from fleetdx.feeds.looks.pace import DAY, KEPT_LOOKS, TOGETHER, Pace
from fleetdx.feeds.looks.samples import ReadingPlaces, looks_of, pieces_in, table_of
from fleetdx.feeds.looks.state import NOTHING_PRESENT, AssetState, Present, in_order, is_news, marked, sighted
from fleetdx.feeds.looks.traffic import piece_of

MOST_SIGNALS = 2000  # that wait for one look; so many prompt it
MOST_MENTIONS = 200_000  # of codes and labels that wait; so many are all taken at once
_LEAP = 4  # horizons
_TICK = 1e-3  # keeps a look that a late code prompted after the one before it


class Overdue(NamedTuple):
    """No more signals are awaited from before now.

    With `doubt_leaps`, a lone signal far ahead of the others and not of today waits for another to follow it.
    """

    doubt_leaps: bool

    def until(self, times: Sequence[float], last_look: float, pace: Pace, now: float) -> float:
        before = times[-2] if len(times) > 1 else last_look
        leaps = times and -inf < before < times[-1] - _LEAP * pace.horizon and times[-1] < now - DAY
        return times[-1] if self.doubt_leaps and leaps else now


class Cut(Struct, gc=False):
    log: LookLog
    latest: Floats  # looks by the log's readings: the last value, unless that is over a horizon old
    present: list[Present]
    numbers_left: bytes  # a piece of those that no look has taken
    events_left: list[Signal]
    prompt: float | None  # the time of the first of those that calls for a look
    latest_times: Sequence[float]  # of the last two of those
    passed_over: Sequence[str]  # the readings for which the asset has no room
    bygone: LookLog | None = None  # the looks that fill gaps in its past


def next_slot(last_look: float, slot: float) -> float:
    return (last_look // slot + 1) * slot if last_look > -inf else -inf


def settled_until(latest: Sequence[float], pace: Pace, now: float) -> float:
    """The time up to which an asset's signals are all in, given the latest of their times, in order.

    It takes two to move the asset's clock, and they cannot move it past the wall clock, so that wrong times
    do not make the right ones late.
    """
    return min(latest[-2] - pace.lateness, now) if len(latest) > 1 else -inf


class Cutter:
    """For the assets of one transaction. `now` is by the wall clock."""

    def __init__(self, pace: Pace, now: float, overdue: Overdue | None = None) -> None:
        self._pace, self._slot, self._now, self._overdue = pace, pace.slot, now, overdue
        self._layouts: dict[tuple[str | None, bytes], ReadingPlaces] = {}

    def cut(self, state: AssetState, packed: bytearray, events: Sequence[Signal]) -> Cut:
        """Make the looks whose signals are all in or overdue, and bring `state` up to the last of them."""
        numbers, oldest = np.frombuffer(packed), state.last_look - self._pace.horizon
        pieces, shapes = pieces_in(numbers)
        if not (layout := self._layouts.get(names := (state.readings, shapes.tobytes()))):
            layout = self._layouts[names] = ReadingPlaces.of(*names)
        lasts = state.lasts_in(layout)
        table, earliest = table_of(numbers, pieces, layout.starts, layout.positions, lasts, oldest, False)
        news, olds = list[Signal](), list[Signal]()
        for event in in_order(events) if events else ():
            (news if event.time > oldest and is_news(event, state) else olds).append(event)
            earliest = min(earliest, event.time)
        bygone = None
        if state.gaps and earliest < state.gaps[-1][1]:
            older, _ = table_of(numbers, pieces, layout.starts, layout.positions, lasts, oldest, True)
            bygone = self._bygone(state, layout, older, olds, _times(table, news))
        cut = self._looks(state, layout, lasts, table, news, whole=False)
        cut.bygone = bygone
        return cut

    def _bygone(
        self,
        state: AssetState,
        layout: ReadingPlaces,
        table: Floats,
        events: list[Signal],
        others: list[float],
    ) -> LookLog | None:
        """The looks of the signals that are too old for a new look, and cannot be replays: those in a gap."""
        starts, ends = np.array(state.gaps).T
        starts = np.maximum(starts, state.last_look - KEPT_LOOKS)

        def in_gaps(times: Floats) -> list[bool]:
            at = np.minimum(ends.searchsorted(times), len(ends) - 1)
            return list((starts[at] < times) & (times < ends[at]))

        table, inside = table[in_gaps(table[:, 0])], in_gaps(np.array([event.time for event in events]))
        events = [event for event, is_inside in zip(events, inside, strict=True) if is_inside]
        state.fill_gaps(sorted({*_times(table, events), *others}))
        if not (len(table) or events):
            return None
        apart = AssetState()
        log = self._looks(apart, layout, apart.lasts_in(layout._replace(known=[])), table, events, True).log
        state.looks += len(log)
        return log

    def _looks(
        self,
        state: AssetState,
        layout: ReadingPlaces,
        lasts: Floats,
        table: Floats,
        news: list[Signal],
        whole: bool,
    ) -> Cut:
        """With `whole`, they take all of the signals."""
        pace, every = self._pace, _times(table, news)
        prompts, until = _new_codes(news, state, self._slot) if news else [], inf
        if whole or (news and sum(map(_mentions, news)) > MOST_MENTIONS):
            prompts.append(every[-1])
        else:
            until = self._until(every, state.last_look)
        ends, times, prompt = _prompted(every, prompts, state.last_look, self._slot, until)
        bounds = np.array(ends + times, np.float64)
        cells, latest, taken = looks_of(table, bounds, lasts, pace.horizon)
        marks: list[Marks] = [()] * len(ends)
        present = [NOTHING_PRESENT] * len(ends)
        if ends and (news or state.labels or state.seen):
            event_times = [event.time for event in news]
            told = [bisect_right(event_times, end) for end in ends]
            (marks, present), news = marked(state, news, told, times, pace), news[told[-1] :]
        if ends:
            self._note_gaps(
                state, every[bisect_right(every, state.last_look) : bisect_right(every, ends[-1])]
            )
            state.looks, state.last_look = state.looks + len(ends), times[-1]
            state.keep_lasts(layout, lasts, state.last_look - pace.horizon)
        return Cut(
            LookLog(layout.names, bounds[len(ends) :], cells, marks),
            latest,
            present,
            piece_of(layout.packed, table[taken:]) if taken < len(table) else b"",
            news,
            prompt,
            [time for time in every[-2:] if time > state.last_look],
            layout.passed_over,
        )

    def _until(self, every: Sequence[float], last_look: float) -> float:
        until = settled_until(every, self._pace, self._now)
        if len(every) > MOST_SIGNALS:
            until = max(until, every[-MOST_SIGNALS])
        if self._overdue:
            until = max(until, self._overdue.until(every, last_look, self._pace, self._now))
        return until

    def _note_gaps(self, state: AssetState, taken: Sequence[float]) -> None:
        slot = self._slot
        for start, end in pairwise([state.last_look, *taken]):
            if end - start > slot:
                state.add_gap(start, end, self._pace)


@cache
def warm_up() -> None:
    """Compile the kernels, or load them, before a transaction waits on it."""
    Cutter(Pace(), 0.0).cut(AssetState(), bytearray(), [])


def _times(table: Floats, events: Sequence[Signal]) -> list[float]:
    """Each once, in order."""
    times: list[float] = table[:, 0].tolist()
    return sorted({*times, *(event.time for event in events)}) if events else times


def _mentions(event: Signal) -> int:
    return 1 + len(sighted(event)) + len(event.cleared) + len(event.readings)


def _new_codes(events: Sequence[Signal], state: AssetState, slot: float) -> list[float]:
    """The times at which a code came that had not been seen for a slot."""
    seen, times = dict(state.seen), []
    for event in events:
        for code in sighted(event):
            if event.time - (before := seen.get(code, -inf)) > slot:
                times.append(event.time)
            seen[code] = max(event.time, before)
    return times


def _prompted(
    times: Sequence[float], prompts: Sequence[float], last_look: float, slot: float, until: float
) -> tuple[list[float], list[float], float | None]:
    """The time up to which each look takes signals, each look's own time, and the prompt that must wait.

    `prompts` are those beside the first signal of each slot.
    """
    ends: list[float] = []
    look_times: list[float] = []
    taken = prompts_taken = 0
    while True:
        first = min(bisect_left(times, next_slot(last_look, slot), taken), taken + MOST_SIGNALS)
        prompt = min(
            times[first] if first < len(times) else inf,
            prompts[prompts_taken] if prompts_taken < len(prompts) else inf,
        )
        if prompt == inf:
            return ends, look_times, None
        if (end := max(prompt, last_look) + TOGETHER) > until:
            return ends, look_times, end - TOGETHER
        taken, prompts_taken = bisect_right(times, end, taken), bisect_right(prompts, end, prompts_taken)
        last_look = max(times[taken - 1], last_look + _TICK)
        ends.append(end)
        look_times.append(last_look)
