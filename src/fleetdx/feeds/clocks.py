"""Each asset's clock: whether a signal calls for a look, and when that look's signals are all in."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from math import inf
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import encode
from fleetdx.domain.signals import Signal
from fleetdx.feeds.looks.pace import TOGETHER, Pace
from fleetdx.feeds.looks.prompts import next_slot, settled_until
from fleetdx.feeds.looks.traffic import Traffic
from fleetdx.feeds.packing import PackedSignal, signal_packer
from fleetdx.ledger.feed import assets
from fleetdx.ledger.feed.assets import AssetClock
from fleetdx.pipeline.results import Result

_SLACK = 0.5  # of the patience, added to it so that a clock is not written for every signal
_MOST_KNOWN = 500_000  # names whose clocks one process remembers
_MOST_PILED = 500_000  # bytes of one asset's messages, which are then cut rather than left to pile up
_COUNT_SECONDS = 60.0  # for which a count of the assets is trusted
_NO_ROOM = (
    f"the asset is new, and the limit is {limits.ASSETS:,} assets; `fleetdx import` adds listed ones past it"
)
_REFUSED = Result(None, None, _NO_ROOM)


class _Lull(Struct, gc=False):
    """Until the wall clock reads `until`, samples dated between `start` and `end` do not move the clock."""

    asset: str
    answer: Result
    start: float = inf
    end: float = -inf
    until: float = -inf
    piled: int = 0  # bytes, since the asset's signals were last cut


class Arrivals(NamedTuple):
    """A batch's signals by asset. `clocks` has those that they might move, by asset too."""

    traffic: Traffic
    answers: list[Result]
    late: int
    errors: list[str]  # of the messages that are rejected
    clocks: dict[str, AssetClock]
    lulls: dict[str, _Lull]  # of those clocks, by the names that were sent
    moved: set[str]
    due: set[str]  # the assets to look at now


class Clocks:
    """Most samples prompt nothing.

    Remembering when each asset's next one could spares them the asset's row.
    """

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._lulls: dict[str, _Lull] = {}
        self._edition: int | None = None
        self._room, self._counted_at = 0, -inf

    def take(self, db: Connection, messages: Sequence[bytes | None], pace: Pace, now: float) -> Arrivals:
        """Lock the assets whose clocks these signals may move, and move them. Stores only new assets."""
        if (edition := assets.edition(db)) != self._edition or len(self._lulls) > _MOST_KNOWN:
            self._lulls, self._edition = {}, edition
        traffic, pack, errors = Traffic(), signal_packer(messages, now, self._lulls), []
        answers, others, lull_of = list[Result](), list[tuple[int, PackedSignal]](), self._lulls.get
        lulls, strangers = dict[str, _Lull](), defaultdict[str, int](int)
        for sent in messages:
            try:
                name, time, piece, event = signal = pack(message := sent or b"")
            except InputError as error:
                errors.append(str(error))
                answers.append(Result(None, None, str(error)))
                continue
            if lull := lull_of(name):
                lull.piled += len(message)
                if (
                    lull.start < time < lull.end
                    and now < lull.until
                    and lull.piled < _MOST_PILED
                    and not (event and (event.raised or event.codes))
                ):
                    traffic.add(lull.asset, piece, event)
                    answers.append(lull.answer)
                    continue
                lulls[name] = lull
            else:
                strangers[name] += len(message)
            others.append((len(answers), signal))
            answers.append(_REFUSED)

        keys = assets.keys_of(db, strangers)
        clocks = self._lock(db, {lull.asset: name for name, lull in lulls.items()}, keys, now)
        for name, asset in keys.items():
            if asset in clocks:
                lulls[name] = _Lull(asset, _answer(clocks[asset].name, late=False), piled=strangers[name])
        moved, due, late, slot = set(), set(), 0, pace.slot
        for at, (name, time, piece, event) in others:
            if not (lull := lulls.get(name)):
                errors.append(_NO_ROOM)
                continue
            clock, answers[at] = clocks[lull.asset], lull.answer
            traffic.add(lull.asset, piece, event)
            if clock.last_look is not None and time <= clock.last_look:
                answers[at], late = _answer(clock.name, late=True), late + 1
            if self._move(clock, time, event, slot, pace.lateness, now):
                moved.add(lull.asset)
            if lull.piled >= _MOST_PILED or _is_due(clock, pace, now):
                due.add(lull.asset)
        return Arrivals(traffic, answers, late, errors, clocks, lulls, moved, due)

    def remember(self, committed: Arrivals, pace: Pace) -> None:
        slot, known = pace.slot, self._lulls
        for name, lull in committed.lulls.items():
            clock, piled = committed.clocks[lull.asset], 0 if lull.asset in committed.due else lull.piled
            if clock.prompt is None:
                start = -inf if clock.last_look is None else clock.last_look
                end, until = next_slot(start, slot), inf
            else:
                start, end = clock.prompt, clock.prompt + TOGETHER + pace.lateness
                until = (clock.wake_at or -inf) - self._patience
            known[name] = _Lull(lull.asset, lull.answer, start, end, until, piled)

    def _lock(
        self, db: Connection, known: Mapping[str, str], keys: Mapping[str, str], now: float
    ) -> dict[str, AssetClock]:
        """`known` has names by key, and `keys` the keys of other names. New ones are added if they fit."""
        names = {asset: name for name, asset in reversed(list(keys.items()))} | dict(known)
        clocks = assets.lock_known(db, names)
        if new := [asset for asset in names if asset not in clocks]:
            if now > self._counted_at + _COUNT_SECONDS:
                self._room, self._counted_at = limits.ASSETS - assets.count(db), now
            admitted = {*islice(reversed(new), max(self._room, 0)), *known.keys() - clocks.keys()}
            clocks |= assets.add(db, {asset: names[asset] for asset in admitted})
            self._room -= len(admitted)
        return clocks

    def _move(
        self, clock: AssetClock, time: float, event: Signal | None, slot: float, lateness: float, now: float
    ) -> bool:
        """Returns whether the signal bears on when the next look is made."""
        prompt = clock.prompt
        last_look = -inf if clock.last_look is None else clock.last_look
        if (prompt is None or time < prompt) and (
            time >= next_slot(last_look, slot) or (event and (event.raised or event.codes))
        ):
            clock.prompt = max(time, last_look)
        elif time > last_look and prompt is None:
            return False
        moved = clock.prompt != prompt
        if clock.prompt is not None and time >= clock.prompt + TOGETHER + lateness:
            if clock.latest is None or time > clock.latest:
                clock.runner_up, clock.latest = clock.latest, time
            elif time < clock.latest and (clock.runner_up is None or time > clock.runner_up):
                clock.runner_up = time
            moved = True
        # While old data is being sent, each signal shows that more may follow. Fresh ones put nothing off.
        wake_at = (time + TOGETHER if time + TOGETHER > now else now) + self._patience
        old = time < now - lateness and time < now - TOGETHER
        if clock.wake_at is None or (
            wake_at > clock.wake_at if old else wake_at < clock.wake_at - self._patience
        ):
            clock.wake_at, moved = wake_at + old * _SLACK * self._patience, True
        return moved


def _is_due(clock: AssetClock, pace: Pace, now: float) -> bool:
    if clock.prompt is None or clock.runner_up is None or clock.latest is None:
        return False
    return clock.prompt + TOGETHER <= settled_until(clock.runner_up, pace.lateness, now)


def _answer(name: str, *, late: bool) -> Result:
    return Result(None, encode({"asset": name, "late": True} if late else {"asset": name}))
