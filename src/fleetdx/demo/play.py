"""The demo's plays of cases: a year against a server of its own, and a steady feed to somebody else's."""

import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import count, islice
from typing import Protocol

from msgspec.structs import replace

from fleetdx.demo.fleet import CASE_PREFIX, Fleet
from fleetdx.ledger.rebuilds import Rebuild
from fleetdx.simulation.playback import Labelled, Playback, PlayedCase, PlayedPeriod, sizes

YEAR_CASES = 12_000
_MOST_PERIODS = 12
_SHORTEST_PERIOD = 200  # cases
_FEED_PERIOD = 1_000
_FEED_TRUCKS = 10_000_000  # at a real fleet's pace, fewer would all be back within days of a repair
_STEPS_A_SECOND = 8


class Audience(Protocol):
    def judged(self, cases: Sequence[PlayedCase]) -> None: ...

    def ended(self, period: PlayedPeriod) -> None: ...

    def rebuilding(self) -> None: ...

    def rebuilt(self, done: Rebuild) -> None: ...


def play_year(
    playback: Playback, cases: Iterable[Labelled], size: int, rate: float | None, audience: Audience
) -> None:
    """`size` cases in periods, with a rebuild between each two. `rate` is in cases a second."""
    remaining = iter(cases)
    periods = sizes(size, min(_MOST_PERIODS, max(2, size // _SHORTEST_PERIOD)))
    for number, length in enumerate(periods, start=1):
        _play(playback, islice(remaining, length), rate, audience)
        if number < len(periods):
            audience.rebuilding()
            audience.rebuilt(playback.rebuild())


def play_feed(playback: Playback, seed: int, size: int | None, rate: float, audience: Audience) -> None:
    """Cases that happen now, without end unless there is a `size`. The server rebuilds when it sees fit."""
    remaining = islice(_years(seed), size)
    for played in count(0, _FEED_PERIOD):
        if size is not None and played >= size:
            playback.answer(until=datetime.max.replace(tzinfo=UTC))
            return
        _play(playback, islice(remaining, _FEED_PERIOD), rate, audience)


def _play(playback: Playback, cases: Iterable[Labelled], rate: float | None, audience: Audience) -> None:
    steps = (
        playback.period(cases, max(1, min(round(rate / _STEPS_A_SECOND), 500)))
        if rate
        else playback.period(cases)
    )
    due = time.monotonic()
    for step in steps:
        audience.judged(step)
        due += len(step) / rate if rate else 0
        time.sleep(max(0, due - time.monotonic()))
    audience.ended(playback.periods[-1])


def _years(seed: int) -> Iterator[Labelled]:
    run = uuid.uuid4().hex[:6]  # so that a second run brings new cases, and no revisions
    for year in count():
        fleet = Fleet(
            seed + year, _FEED_TRUCKS, new_fault_at=0 if year else 0.5, prefix=f"{CASE_PREFIX}-{run}-{year}"
        )
        for case, real in fleet.cases(YEAR_CASES):
            yield replace(case, time=datetime.now(UTC)), real
