"""Cutting assets' signals into looks.

The numbers of all the assets that have the same readings are cut together, by kernels. Codes, labels and
signals from a gap are seen to asset by asset, for those that have any.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from math import inf, prod
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.domain.signals import Signal
from fleetdx.engine.compiled import Array, Ints
from fleetdx.feeds.looks.log import LookLog, PackedLog, encoded_names
from fleetdx.feeds.looks.pace import KEPT_LOOKS, Pace
from fleetdx.feeds.looks.prompts import AssetTimes, LookPlan, Waiting, plan_looks
from fleetdx.feeds.looks.samples import TIME, Pieces, ReadingPlaces, Tables, alike_assets, looks_of
from fleetdx.feeds.looks.state import (
    NOTHING_PRESENT,
    AssetState,
    Present,
    in_order,
    is_news,
    lasts_of,
    marked,
    sighted,
)
from fleetdx.feeds.looks.traffic import pieces_between

MOST_MENTIONS = 200_000  # of codes and labels that wait; so many are all taken at once
_LEAP = 4  # horizons


class Overdue(NamedTuple):
    """No more signals are awaited from before now.

    With `doubt_leaps`, a lone signal far ahead of the others and not of today waits for another to follow it.
    """

    doubt_leaps: bool


class Cut(Struct, gc=False):
    names: tuple[str, ...]
    times: list[float]
    looks: PackedLog
    latest: Floats  # looks by names: the last value, unless that is over a horizon old
    present: list[Present]
    numbers_left: bytes  # a piece of those that no look has taken
    events_left: Sequence[Signal]
    times_left: list[float | None]  # of the first of those that calls for a look, and of the last two
    passed_over: Sequence[str]  # the readings for which the asset has no room
    bygone: LookLog | None = None  # the looks that fill gaps in its past


class Cutter:
    """For the assets of one transaction. `now` is by the wall clock."""

    def __init__(self, pace: Pace, now: float, overdue: Overdue | None = None) -> None:
        leap = _LEAP * pace.horizon if overdue and overdue.doubt_leaps else inf
        self._pace = pace
        self._waiting = Waiting(
            float(pace.slot), float(pace.lateness), float(now), bool(overdue), float(leap)
        )

    def cut(
        self,
        states: Sequence[AssetState],
        numbers: Sequence[bytes | bytearray],
        events: Mapping[int, Sequence[Signal]],
    ) -> list[Cut]:
        """Make the looks whose signals are all in or overdue, and bring each state up to the last of them.

        All are by asset, and `events` leaves out those that have none.
        """
        cuts: dict[int, Cut] = {}
        for some, layout, pieces in alike_assets(numbers, [state.readings for state in states]):
            told = {at: events[asset] for at, asset in enumerate(some) if asset in events}
            made = self._alike([states[asset] for asset in some], layout, pieces, told)
            cuts.update(zip(some, made, strict=True))
        return [cuts[asset] for asset in range(len(states))]

    def _alike(
        self,
        states: Sequence[AssetState],
        layout: ReadingPlaces,
        pieces: Pieces,
        events: Mapping[int, Sequence[Signal]],
    ) -> list[Cut]:
        lasts = lasts_of(states, layout)
        oldest = np.array([state.last_look for state in states]) - self._pace.horizon
        tables, earliest = pieces.tables(layout, lasts, oldest, older=False)
        news, olds = defaultdict[int, list[Signal]](list), defaultdict[int, list[Signal]](list)
        bygones = {}
        for asset, told in events.items():
            state, too_old, ordered = states[asset], oldest.item(asset), in_order(told)
            for event in ordered:
                (news if event.time > too_old and is_news(event, state) else olds)[asset].append(event)
            earliest[asset] = min(earliest[asset], ordered[0].time)
        for asset, (state, time) in enumerate(zip(states, earliest.tolist(), strict=True)):
            if state.gaps and time < state.gaps[-1][1]:
                older, _ = pieces.take([asset]).tables(layout, lasts[[asset]], oldest[[asset]], older=True)
                others = _times(tables.of(asset), news.get(asset, ()))
                bygones[asset] = self._bygone(state, layout, older.rows, olds[asset], others)
        cuts = self._looks(states, layout, lasts, tables, news, whole=False)
        for asset, bygone in bygones.items():
            cuts[asset].bygone = bygone
        return cuts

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
        apart, tables = [AssetState()], Tables(table, np.array([0, len(table)]))
        lasts = lasts_of(apart, layout._replace(known=[]))
        (cut,) = self._looks(apart, layout, lasts, tables, {0: events}, whole=True)
        state.looks += len(cut.times)
        return cut.looks.unpacked()

    def _looks(
        self,
        states: Sequence[AssetState],
        layout: ReadingPlaces,
        lasts: Floats,
        tables: Tables,
        news: Mapping[int, Sequence[Signal]],
        whole: bool,
    ) -> list[Cut]:
        """With `whole`, they take all of the signals."""
        pace, plan = self._pace, self._plan(states, tables, news, whole)
        (times, edges), horizon = plan.looks, pace.horizon
        cells, latest, taken = looks_of(tables, plan.looks, plan.bounds, lasts, float(horizon))
        for asset, start, end in plan.gaps.tolist():
            states[int(asset)].add_gap(start, end, pace)
        numbers_left = pieces_between(layout.packed, tables.rows, taken, tables.edges[1:])
        times_left = np.where(np.isnan(plan.left), np.array(None), plan.left).tolist()
        quietest = lasts[:, :, TIME].min(axis=1, initial=inf).tolist()
        lasts_kept = _packed_runs(lasts, np.arange(len(states) + 1))
        names, listed, cuts = encoded_names(layout.names), times.tolist(), []
        by_asset = zip(
            states,
            pairwise(edges.tolist()),
            _packed_runs(times, edges),
            _packed_runs(cells, edges),
            strict=True,
        )
        for asset, (state, (start, end), packed_times, packed_cells) in enumerate(by_asset):
            looks, its_times = PackedLog(names, packed_times, packed_cells, {}), listed[start:end]
            events, present = news.get(asset, ()), [NOTHING_PRESENT] * (end - start)
            if its_times:
                if events or state.labels or state.seen:
                    event_times = [event.time for event in events]
                    told = [bisect_right(event_times, bound) for bound in plan.bounds[start:end].tolist()]
                    looks.marks, present = marked(state, events, told, its_times, pace)
                    events = events[told[-1] :]
                state.looks, state.last_look = state.looks + end - start, its_times[-1]
                state.readings, state.lasts = layout.joined, bytes(lasts_kept[asset])
                if state.seen or state.cleared or quietest[asset] <= state.last_look - horizon:
                    state.forget(state.last_look - horizon)
            left = numbers_left[asset], events, times_left[asset], layout.passed_over
            cuts.append(Cut(layout.names, its_times, looks, latest[start:end], present, *left))
        return cuts

    def _plan(
        self, states: Sequence[AssetState], tables: Tables, news: Mapping[int, Sequence[Signal]], whole: bool
    ) -> LookPlan:
        wholes, prompts = np.full(len(states), whole), {}
        for asset, events in news.items():
            prompts[asset] = _new_codes(events, states[asset], self._pace.slot)
            if whole or sum(map(_mentions, events)) > MOST_MENTIONS:
                prompts[asset].append(_times(tables.of(asset), events)[-1])
                wholes[asset] = True
        event_times = {asset: [event.time for event in events] for asset, events in news.items()}
        return plan_looks(
            AssetTimes(tables.rows[:, 0].copy(), tables.edges),
            AssetTimes.of(event_times, len(states)),
            AssetTimes.of(prompts, len(states)),
            wholes,
            np.array([state.last_look for state in states], np.float64),
            self._waiting,
        )


@cache
def warm_up() -> None:
    """Compile the kernels, or load them, before a transaction waits on it."""
    Cutter(Pace(), 0.0).cut([AssetState()], [b""], {})


def _packed_runs(rows: Array, edges: Ints) -> list[bytearray]:
    packed, size = bytearray(rows.data), rows.itemsize * prod(rows.shape[1:])
    return [packed[start:end] for start, end in pairwise((edges * size).tolist())]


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
