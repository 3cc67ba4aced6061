"""Each asset's clock: whether a signal calls for a look, and when that look's signals are all in."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from sqlalchemy import Connection

from fleetdx.domain.messages import encode
from fleetdx.domain.signals import Signal
from fleetdx.feeds.looks.cutting import next_slot, settled_until
from fleetdx.feeds.looks.pace import TOGETHER, Pace
from fleetdx.ledger.feed import assets
from fleetdx.ledger.feed.assets import AssetClock
from fleetdx.pipeline.results import Result

_SLACK = 0.5  # of the patience, added to it so that a clock is not written for every signal
_MOST_KNOWN = 250_000  # names whose clocks one process remembers
_MANY_SIGNALS = 200  # of one asset in one batch, which are cut rather than left to pile up


class _Lull(NamedTuple):
    """Samples dated from `start` to before `end` do not move the asset's clock, until the wall clock reads
    `until`.
    """

    asset: str
    answer: Result
    start: float
    end: float
    until: float


class Arrivals(NamedTuple):
    """A batch's signals by asset.

    `locked` has the clocks that they might move, by the names that were sent.
    """

    signals: dict[str, list[Signal]]
    answers: list[Result]
    late: int
    locked: dict[str, AssetClock]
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

    def take(self, db: Connection, signals: Sequence[Signal], pace: Pace, now: float) -> Arrivals:
        """Lock the assets whose clocks these signals may move, and move them. Stores nothing."""
        if (edition := assets.edition(db)) != self._edition or len(self._lulls) > _MOST_KNOWN:
            self._lulls, self._edition = {}, edition
        by_asset: dict[str, list[Signal]] = defaultdict(list)
        answers, others, lull_of = [], [], self._lulls.get
        for at, signal in enumerate(signals):
            lull = lull_of(signal.asset)
            if (
                lull
                and lull.start < signal.time < lull.end
                and now < lull.until
                and not (signal.raised or signal.codes)
            ):
                by_asset[lull.asset].append(signal)
                answers.append(lull.answer)
            else:
                others.append(at)
                answers.append(Result(None, None))

        keys = assets.keys_of(db, dict.fromkeys(signals[at].asset for at in reversed(others)))
        crowded = {asset: some[0].asset for asset, some in by_asset.items() if len(some) > _MANY_SIGNALS}
        keys |= {name: asset for asset, name in crowded.items()}
        clocks, moved, late = assets.lock(db, {asset: name for name, asset in keys.items()}), set(), 0
        for at in others:
            signal, clock = signals[at], clocks[keys[signals[at].asset]]
            by_asset[clock.asset].append(signal)
            is_late = clock.last_look is not None and signal.time <= clock.last_look
            answers[at].json, late = _answer(clock.name, is_late), late + is_late
            if self._move(clock, signal, pace, now):
                moved.add(clock.asset)
        due = {a for a, clock in clocks.items() if _is_due(clock, pace) or len(by_asset[a]) > _MANY_SIGNALS}
        return Arrivals(
            by_asset, answers, late, {name: clocks[asset] for name, asset in keys.items()}, moved, due
        )

    def remember(self, committed: Iterable[tuple[str, AssetClock]], pace: Pace) -> None:
        for name, clock in committed:
            last_look = -inf if clock.last_look is None else clock.last_look
            start, end, until = last_look, next_slot(last_look, pace), inf
            if clock.prompt is not None:
                start, end = clock.prompt, clock.prompt + TOGETHER + pace.lateness
                until = (clock.wake_at or -inf) - self._patience
            self._lulls[name] = _Lull(
                clock.asset, Result(None, _answer(clock.name, False)), start, end, until
            )

    def _move(self, clock: AssetClock, signal: Signal, pace: Pace, now: float) -> bool:
        """Returns whether the signal bears on when the next look is made."""
        time, last_look, prompt = (
            signal.time,
            -inf if clock.last_look is None else clock.last_look,
            clock.prompt,
        )
        if time >= next_slot(last_look, pace) or signal.raised or signal.codes:
            clock.prompt = min(max(time, last_look), inf if prompt is None else prompt)
        elif time > last_look and prompt is None:
            return False
        moved = clock.prompt != prompt
        if clock.prompt is not None and time >= clock.prompt + TOGETHER + pace.lateness:
            known = {t for t in (time, clock.latest, clock.runner_up) if t is not None}
            (clock.runner_up, clock.latest), moved = [None, *sorted(known)][-2:], True
        # While old data is being sent, each signal shows that more may follow. Fresh ones put nothing off.
        wake_at, old = max(now, time + TOGETHER) + self._patience, time < now - max(pace.lateness, TOGETHER)
        if clock.wake_at is None or (
            wake_at > clock.wake_at if old else wake_at < clock.wake_at - self._patience
        ):
            clock.wake_at, moved = wake_at + old * _SLACK * self._patience, True
        return moved


def _is_due(clock: AssetClock, pace: Pace) -> bool:
    latest = [time for time in (clock.runner_up, clock.latest) if time is not None]
    return clock.prompt is not None and clock.prompt + TOGETHER <= settled_until(latest, pace)


def _answer(name: str, late: bool) -> bytes:
    return encode({"asset": name, "late": True} if late else {"asset": name})
