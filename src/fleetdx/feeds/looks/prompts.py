"""When looks are made.

A look is prompted by the first signal of each slot, and by a code that was not there a slot ago. It takes all
that came since the last look, up to `TOGETHER` after the prompt. So the looks follow from the signals' times
alone, however those were batched or ordered, and none needs a signal from after its own time.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from math import inf, nan
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints, compiled
from fleetdx.feeds.looks.pace import DAY, TOGETHER

MOST_SIGNALS = 2000  # that wait for one look; so many prompt it
_TICK = 1e-3  # keeps a look that a late code prompted after the one before it


class Waiting(NamedTuple):
    """What decides how long a look waits for more signals. `now` is by the wall clock."""

    slot: float
    lateness: float
    now: float
    overdue: bool  # no more signals are awaited from before now
    leap: float  # even then, a lone signal so far ahead of the others and not of today waits for another


class AssetTimes(NamedTuple):
    """One asset's after another's, each in order."""

    times: Floats
    edges: Ints  # by asset: where its times start; and then their end

    @classmethod
    def of(cls, some: Mapping[int, Sequence[float]], assets: int) -> "AssetTimes":
        """`some` is in the order of the assets, and leaves out those that have none."""
        counts = np.zeros(assets + 1, np.int64)
        for asset, times in some.items():
            counts[asset + 1] = len(times)
        return cls(np.fromiter(chain.from_iterable(some.values()), np.float64), counts.cumsum())


class LookPlan(NamedTuple):
    looks: AssetTimes
    bounds: Floats  # by look: the time up to which it takes signals
    left: Floats  # by asset: the prompt that must wait, and the last two times after its looks; or NaN
    gaps: Floats  # a row for each silence of over a slot: the asset, the start and the end


@register_jitable
def next_slot(last_look: float, slot: float) -> float:
    return (last_look // slot + 1) * slot if last_look > -inf else -inf


@register_jitable
def settled_until(runner_up: float, lateness: float, now: float) -> float:
    """The time up to which an asset's signals are all in, given the last but one of their times.

    It takes two to move the asset's clock, and they cannot move it past the wall clock, so that wrong times
    do not make the right ones late.
    """
    return min(runner_up - lateness, now)


@compiled
def plan_looks(
    samples: AssetTimes,
    events: AssetTimes,
    prompts: AssetTimes,
    whole: Flags,
    last_looks: Floats,
    waiting: Waiting,
) -> LookPlan:
    """`prompts` are those beside the first signal of each slot. The looks of a `whole` asset take it all."""
    assets, most = len(last_looks), len(samples.times) + len(events.times) + len(prompts.times)
    times, bounds, edges = np.empty(most), np.empty(most), np.zeros(assets + 1, np.int64)
    left, gaps, room = np.full((assets, 3), nan), np.empty((most, 3)), np.empty(most)
    look = gap = 0
    for asset in range(assets):
        every = _merged(_times_of(samples, asset), _times_of(events, asset), room)
        calls, last_look, heard = _times_of(prompts, asset), last_looks[asset], last_looks[asset]
        until = inf if whole[asset] else _until(every, last_look, waiting)
        taken = called = 0
        prompt = _next_prompt(every, calls, next_slot(last_look, waiting.slot))
        while prompt < inf:
            bound = max(prompt, last_look) + TOGETHER
            if bound > until:
                left[asset, 0] = max(prompt, last_look)
                break
            while taken < len(every) and every[taken] <= bound:
                if every[taken] - heard > waiting.slot:
                    gaps[gap, 0], gaps[gap, 1], gaps[gap, 2], gap = asset, heard, every[taken], gap + 1
                heard, taken = max(every[taken], heard), taken + 1
            while called < len(calls) and calls[called] <= bound:
                called += 1
            last_look = max(every[taken - 1], last_look + _TICK)
            times[look], bounds[look], look = last_look, bound, look + 1
            prompt = _next_prompt(every[taken:], calls[called:], next_slot(last_look, waiting.slot))
        edges[asset + 1] = look
        for back in range(1, min(len(every), 2) + 1):
            if every[-back] > last_look:
                left[asset, -back] = every[-back]
    return LookPlan(AssetTimes(times[:look], edges), bounds[:look], left, gaps[:gap])


@compiled
def _times_of(every: AssetTimes, asset: int) -> Floats:
    return every.times[every.edges[asset] : every.edges[asset + 1]]


@compiled
def _next_prompt(times: Floats, prompts: Floats, slot_start: float) -> float:
    """Among those that no look has taken. It is infinite if there is none."""
    first = min(int(np.searchsorted(times, slot_start)), MOST_SIGNALS)
    return min(times[first] if first < len(times) else inf, prompts[0] if len(prompts) else inf)


@compiled
def _merged(some: Floats, others: Floats, room: Floats) -> Floats:
    """Each time once, in order, at the start of `room`."""
    count = one = other = 0
    while one < len(some) or other < len(others):
        if other == len(others) or (one < len(some) and some[one] < others[other]):
            room[count], one = some[one], one + 1
        else:
            room[count], other = others[other], other + 1
        count += count == 0 or room[count] > room[count - 1]
    return room[:count]


@compiled
def _until(times: Floats, last_look: float, waiting: Waiting) -> float:
    """The time up to which looks may take signals."""
    until = settled_until(times[-2], waiting.lateness, waiting.now) if len(times) > 1 else -inf
    if len(times) > MOST_SIGNALS:
        until = max(until, times[-MOST_SIGNALS])
    if waiting.overdue and len(times):
        before = times[-2] if len(times) > 1 else last_look
        leaps = -inf < before < times[-1] - waiting.leap and times[-1] < waiting.now - DAY
        until = max(until, times[-1] if leaps else waiting.now)
    return until
