"""Cutting an asset's signals into looks.

A look is prompted by the first signal of each slot, and by a code that was not there a slot ago. It takes all
that came since the last look, up to `TOGETHER` after the prompt. So the looks follow from the signals' times
alone, however those were batched or ordered, and none needs a signal from after its own time.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import inf, nan
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.domain.limits import CODES_PER_ASSET, READINGS_PER_ASSET
from fleetdx.domain.signals import Measured, Signal
from fleetdx.feeds.looks.log import COUNT, MEAN, SPREAD, LookLog, Marks, label_mark
from fleetdx.feeds.looks.pace import DAY, TOGETHER, Pace
from fleetdx.feeds.looks.traffic import Traffic, as_signals

MOST_SIGNALS = 2000  # that wait for one look; so many prompt it
_LEAP = 4  # horizons
_TICK = 1e-3  # keeps a look that a late code prompted after the one before it


class AssetState(Struct):
    """What cutting must remember. A value or a code that is no newer than what it holds is a replay."""

    fixed: dict[str, Measured] = {}  # the readings that the list of units gives
    looks: int = 0
    last_look: float = -inf
    watched_from: float = inf  # the first look that was judged; those before it were imported
    numbers: dict[str, tuple[float, float]] = {}  # by reading: the time and value of its last sample
    labels: dict[str, tuple[float, str]] = {}
    seen: dict[str, float] = {}  # by code: when it was last raised or listed
    cleared: dict[str, float] = {}
    listed_at: float = -inf  # of the last signal that listed all active codes


class Present(NamedTuple):
    """How things stood at a look. `codes` are those active or just seen, with when each was last seen."""

    labels: dict[str, str]
    codes: dict[str, float]


class Overdue(NamedTuple):
    """No more signals are awaited from before `now`.

    With `doubt_leaps`, a lone signal far ahead of the others and not of today waits for another to follow it.
    """

    now: float
    doubt_leaps: bool

    def until(self, times: Sequence[float], last_look: float, pace: Pace) -> float:
        before = times[-2] if len(times) > 1 else last_look
        if (
            self.doubt_leaps
            and times
            and -inf < before < times[-1] - _LEAP * pace.horizon
            and times[-1] < self.now - DAY
        ):
            return times[-1]
        return self.now


class Cut(NamedTuple):
    log: LookLog
    latest: Floats  # looks by the log's readings: the last value, unless that is over a horizon old
    present: list[Present]
    left: list[Signal]  # what no look has taken
    prompt: float | None  # the time of the first of those that calls for a look
    latest_times: Sequence[float]  # of the last two of those


def next_slot(last_look: float, pace: Pace) -> float:
    return (last_look // pace.slot + 1) * pace.slot if last_look > -inf else -inf


def settled_until(latest: Sequence[float], pace: Pace) -> float:
    """The time up to which an asset's signals are all in, given the latest of their times, in order.

    It takes two to move the asset's clock, so that one wrong time does not make the others late.
    """
    return latest[-2] - pace.lateness if len(latest) > 1 else -inf


def cut(state: AssetState, traffic: Traffic, pace: Pace, overdue: Overdue | None = None) -> Cut:
    """Make the looks whose signals are all in, or are `overdue`, and bring `state` up to the last of them."""
    names, times, values, events = traffic.columns(list(state.numbers))
    oldest = state.last_look - pace.horizon
    sampled_at = np.array([max(state.numbers.get(name, (-inf,))[0], oldest) for name in names])
    values[times[:, None] <= sampled_at] = nan
    fresh = ~np.isnan(values).all(axis=1)
    times, values = times[fresh], values[fresh]
    events = sorted((e for e in events if e.time > oldest and _is_news(e, state)), key=_in_order)
    event_times = [event.time for event in events]

    every = sorted({*times.tolist(), *event_times})
    until = settled_until(every, pace)
    if len(every) > MOST_SIGNALS:
        until = max(until, every[-MOST_SIGNALS])
    if overdue:
        until = max(until, overdue.until(every, state.last_look, pace))
    ends, look_times, prompt = _prompted(every, _new_codes(events, state, pace), state.last_look, pace, until)
    sample_ends = np.searchsorted(times, ends, side="right")
    taken, told = (int(sample_ends[-1]), bisect_right(event_times, ends[-1])) if ends else (0, 0)
    moments = np.array(look_times, np.float64)
    latest = _latest(state, names, times[:taken], values[:taken], sample_ends, moments - pace.horizon)
    marks, present = _marked(
        state, events, [bisect_right(event_times, end) for end in ends], look_times, pace
    )
    if ends:
        state.looks, state.last_look = state.looks + len(ends), look_times[-1]
        _forget(state, pace)
    log = LookLog(names, moments, _cells(values[:taken], sample_ends), marks)
    return Cut(
        log,
        latest,
        present,
        [*as_signals(names, times[taken:], values[taken:]), *events[told:]],
        prompt,
        [t for t in every[-2:] if t > state.last_look],
    )


def _in_order(event: Signal) -> tuple[object, ...]:
    return event.time, sorted(event.readings.items()), [*_sighted(event)], [*event.cleared]


def _sighted(event: Signal) -> Iterable[str]:
    return (*event.raised, *event.codes) if event.codes else event.raised


def _is_news(event: Signal, state: AssetState) -> bool:
    time = event.time
    return (
        time > state.last_look
        or any(time > state.seen.get(code, -inf) for code in _sighted(event))
        or any(time > state.cleared.get(code, -inf) for code in event.cleared)
        or any(time > state.labels.get(name, (-inf,))[0] for name in event.readings)
        or (event.codes is not None and time > state.listed_at)
    )


def _new_codes(events: Sequence[Signal], state: AssetState, pace: Pace) -> list[float]:
    """The times at which a code came that had not been seen for a slot."""
    seen, times = dict(state.seen), []
    for event in events:
        for code in _sighted(event):
            if event.time - (before := seen.get(code, -inf)) > pace.slot:
                times.append(event.time)
            seen[code] = max(event.time, before)
    return times


def _prompted(
    times: Sequence[float], new_codes: Sequence[float], last_look: float, pace: Pace, until: float
) -> tuple[list[float], list[float], float | None]:
    """The time up to which each look takes signals, each look's own time, and the prompt that must wait."""
    ends: list[float] = []
    look_times: list[float] = []
    taken = codes_taken = 0
    while True:
        first = min(bisect_left(times, next_slot(last_look, pace), taken), taken + MOST_SIGNALS)
        prompt = min(
            times[first] if first < len(times) else inf,
            new_codes[codes_taken] if codes_taken < len(new_codes) else inf,
        )
        if prompt == inf:
            return ends, look_times, None
        if (end := max(prompt, last_look) + TOGETHER) > until:
            return ends, look_times, end - TOGETHER
        taken, codes_taken = bisect_right(times, end, taken), bisect_right(new_codes, end, codes_taken)
        last_look = max(times[taken - 1], last_look + _TICK)
        ends.append(end)
        look_times.append(last_look)


def _cells(values: Floats, ends: NDArray[np.intp]) -> NDArray[np.float32]:
    cells = np.zeros((len(ends), values.shape[1], 3), np.float32)
    sizes = np.diff(ends, prepend=0)
    if len(looks := np.flatnonzero(sizes)):
        starts, known = (ends - sizes)[looks], ~np.isnan(values)
        counts = np.add.reduceat(known, starts, axis=0, dtype=np.float64)
        means = np.add.reduceat(np.where(known, values, 0), starts, axis=0) / np.maximum(counts, 1)
        apart = np.where(known, values - means.repeat(sizes[looks], axis=0), 0)
        cells[looks, :, COUNT], cells[looks, :, MEAN] = counts, means
        cells[looks, :, SPREAD] = np.sqrt(
            np.add.reduceat(apart**2, starts, axis=0) / np.maximum(counts - 1, 1)
        )
    return cells


def _latest(
    state: AssetState,
    names: Sequence[str],
    times: Floats,
    values: Floats,
    ends: NDArray[np.intp],
    oldest: Floats,
) -> Floats:
    """Looks by readings: the last value at each look. The last of all are left in `state`."""
    before = np.array([state.numbers.get(name, (-inf, nan)) for name in names]).reshape(-1, 2)
    when = np.vstack([before[:, 0], np.broadcast_to(times[:, None], values.shape)])
    values, columns = np.vstack([before[:, 1], values]), np.arange(len(names))
    rows = np.maximum.accumulate(~np.isnan(values) * np.arange(len(values))[:, None], axis=0)
    last = zip(names, when[rows[-1], columns].tolist(), values[rows[-1], columns].tolist(), strict=True)
    state.numbers = {name: (time, value) for name, time, value in last if time > -inf}
    return np.where(when[rows[ends], columns] > oldest[:, None], values[rows[ends], columns], nan)


def _marked(
    state: AssetState, events: Sequence[Signal], ends: Sequence[int], look_times: Sequence[float], pace: Pace
) -> tuple[list[Marks], list[Present]]:
    marks: list[Marks] = []
    present: list[Present] = []
    standing = None  # what a look with no events of its own finds
    for (start, end), time in zip(pairwise([0, *ends]), look_times, strict=True):
        if start == end and standing:
            marks.append(())
            present.append(standing)
            continue
        codes, labelled = _apply(state, events[start:end])
        labels = {name: label for name, (_, label) in state.labels.items()}
        active = {
            code: seen
            for code, seen in state.seen.items()
            if seen > time - pace.horizon and seen >= state.listed_at and seen > state.cleared.get(code, -inf)
        }
        standing = Present(labels, active)
        marks.append((*sorted(codes), *(label_mark(name, labels[name]) for name in sorted(labelled))))
        present.append(Present(labels, active | {code: state.seen.get(code, time) for code in codes}))
    return marks, present


def _apply(state: AssetState, events: Sequence[Signal]) -> tuple[set[str], set[str]]:
    """Returns the codes and the labelled readings of which these events bring news."""
    codes, labelled = set[str](), set[str]()
    for event in events:
        time = event.time
        codes.update(code for code in _sighted(event) if _remember(state.seen, code, time))
        for code in event.cleared:
            _remember(state.cleared, code, time)
        if event.codes is not None:
            state.listed_at = max(time, state.listed_at)
        for name, label in event.readings.items():
            room = name in state.labels or len(state.labels) < READINGS_PER_ASSET
            if room and time >= state.labels.get(name, (-inf,))[0]:
                state.labels[name] = time, str(label)
                labelled.add(name)
    return codes, labelled


def _remember(times: dict[str, float], code: str, time: float) -> bool:
    """Returns whether it is news. Past the limit, the code that has been quiet longest makes room."""
    if time <= times.get(code, -inf):
        return False
    times.pop(code, None)
    times[code] = time
    if len(times) > CODES_PER_ASSET:
        del times[next(iter(times))]
    return True


def _forget(state: AssetState, pace: Pace) -> None:
    """What is older than a horizon is refused for its age, so it need not be known for a replay."""
    oldest = state.last_look - pace.horizon
    state.numbers = {name: last for name, last in state.numbers.items() if last[0] > oldest}
    state.seen = {code: time for code, time in state.seen.items() if time > oldest}
    state.cleared = {code: time for code, time in state.cleared.items() if time > oldest}
