"""What is remembered of an asset between its looks, and how codes and labels bring it up to date."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.domain.limits import CODES_PER_ASSET, READINGS_PER_ASSET
from fleetdx.domain.signals import Measured, Signal
from fleetdx.feeds.looks.log import Marks, label_mark
from fleetdx.feeds.looks.pace import Pace
from fleetdx.feeds.looks.samples import LOW, TIME, UNHEARD, ReadingPlaces
from fleetdx.feeds.looks.traffic import BETWEEN_NAMES

_MOST_GAPS = 8  # the longest


class AssetState(Struct, omit_defaults=True, gc=False):
    """Outside the `gaps`, a value or a code that is no newer than what it holds is a replay."""

    fixed: dict[str, Measured] = {}  # the readings that the list of units gives
    looks: int = 0
    last_look: float = -inf
    watched_from: float = inf  # the first look that was judged; those before it were imported
    readings: str | None = None  # the names of those that are numbers, joined
    lasts: bytes = b""  # doubles: for each of those readings, its `TIME`, `VALUE`, `LOW` and `HIGH`
    labels: dict[str, tuple[float, str]] = {}
    seen: dict[str, float] = {}  # by code: when it was last raised or listed
    cleared: dict[str, float] = {}
    listed_at: float = -inf  # of the last signal that listed all active codes
    gaps: list[tuple[float, float]] = []  # between these times, no signal has come
    numbers: dict[str, tuple[float, float]] = {}  # how a stored state may give `readings` and `lasts`

    def forget(self, oldest: float) -> None:
        """What is older than a horizon is too old for a new look, so it need not be known for a replay."""
        lasts = np.frombuffer(self.lasts).reshape(-1, len(UNHEARD))
        if self.readings is not None and min(times := lasts[:, TIME].tolist()) <= oldest:
            names, kept = (
                self.readings.split(BETWEEN_NAMES),
                [at for at, time in enumerate(times) if time > oldest],
            )
            self.readings = BETWEEN_NAMES.join(names[at] for at in kept) if kept else None
            self.lasts = lasts[kept].tobytes()
        self.seen = {code: time for code, time in self.seen.items() if time > oldest}
        self.cleared = {code: time for code, time in self.cleared.items() if time > oldest}

    def add_gap(self, start: float, end: float, pace: Pace) -> None:
        """The time before its first signal stays a gap, so that its past can be imported at any time."""
        recent = (gap for gap in self.gaps if gap[1] > end - pace.memory or gap[0] == -inf)
        self.gaps = _longest([*recent, (start, end)])

    def fill_gaps(self, times: Sequence[float]) -> None:
        """Signals of these times, which are in order, have come."""
        edges = ([start, *(time for time in times if start < time < end), end] for start, end in self.gaps)
        self.gaps = _longest([gap for some in edges for gap in pairwise(some)])


class Present(NamedTuple):
    """How things stood at a look. `codes` are those active or just seen, with when each was last seen."""

    labels: dict[str, str]
    codes: dict[str, float]


NOTHING_PRESENT = Present({}, {})
_STATES = msgspec.msgpack.Decoder(AssetState)


def load_state(stored: bytes | None) -> AssetState:
    state = _STATES.decode(stored) if stored else AssetState()
    if state.numbers:
        names = sorted(state.numbers)
        state.readings = BETWEEN_NAMES.join(name.replace(BETWEEN_NAMES, "") for name in names)
        state.lasts = np.array([(*state.numbers[name], *UNHEARD[LOW:]) for name in names]).tobytes()
        state.numbers = {}
    return state


def lasts_of(states: Sequence[AssetState], layout: ReadingPlaces) -> Floats:
    """Assets by the layout's readings by what is remembered of each."""
    lasts, stored = np.empty((len(states), len(layout.names), len(UNHEARD))), [s.lasts for s in states]
    lasts[:] = UNHEARD
    lasts[:, layout.known] = np.frombuffer(b"".join(stored)).reshape(len(states), -1, len(UNHEARD))
    return lasts


def in_order(events: Iterable[Signal]) -> list[Signal]:
    """Each once."""
    distinct = {
        (e.time, (*sorted(e.readings.items()),), (*sighted(e),), (*e.cleared,), e.codes is None): e
        for e in events
    }
    return [distinct[content] for content in sorted(distinct)]


def sighted(event: Signal) -> Sequence[str]:
    return (*event.raised, *event.codes) if event.codes else event.raised


def is_news(event: Signal, state: AssetState) -> bool:
    time = event.time
    return (
        time > state.last_look
        or any(time > state.seen.get(code, -inf) for code in sighted(event))
        or any(time > state.cleared.get(code, -inf) for code in event.cleared)
        or any(time > state.labels.get(name, (-inf,))[0] for name in event.readings)
        or (event.codes is not None and time > state.listed_at)
    )


def marked(
    state: AssetState, events: Sequence[Signal], ends: Sequence[int], look_times: Sequence[float], pace: Pace
) -> tuple[dict[int, Marks], list[Present]]:
    """The marks of the looks that have any, and how things stood at each look.

    A look takes the events up to its entry in `ends`.
    """
    marks: dict[int, Marks] = {}
    present: list[Present] = []
    standing = None  # what a look with no events of its own finds
    for (start, end), time in zip(pairwise([0, *ends]), look_times, strict=True):
        if start == end and standing:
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
        if codes or labelled:
            marks[len(present)] = (
                *sorted(codes),
                *(label_mark(name, labels[name]) for name in sorted(labelled)),
            )
        present.append(Present(labels, active | {code: state.seen[code] for code in codes}))
    return marks, present


def _apply(state: AssetState, events: Sequence[Signal]) -> tuple[set[str], set[str]]:
    """Returns the codes and the labelled readings of which these events bring news.

    Past a limit, the code or the label that has been quiet longest makes room.
    """
    codes, labelled = set[str](), set[str]()
    for event in events:
        time = event.time
        codes.update(code for code in sighted(event) if _remember(state.seen, code, time))
        for code in event.cleared:
            _remember(state.cleared, code, time)
        if event.codes is not None:
            state.listed_at = max(time, state.listed_at)
        for name, label in event.readings.items():
            if time >= state.labels.get(name, (-inf,))[0]:
                state.labels[name] = time, str(label)
                labelled.add(name)
        if len(state.labels) > READINGS_PER_ASSET:
            by_time = sorted(state.labels.items(), key=lambda item: item[1][0])
            state.labels = dict(by_time[-READINGS_PER_ASSET:])
    return codes & state.seen.keys(), labelled & state.labels.keys()


def _remember(times: dict[str, float], code: str, time: float) -> bool:
    """Returns whether it is news."""
    if time <= times.get(code, -inf):
        return False
    times.pop(code, None)
    times[code] = time
    if len(times) > CODES_PER_ASSET:
        del times[next(iter(times))]
    return True


def _longest(gaps: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Of equal ones, the latest."""
    return sorted(sorted(gaps, key=lambda gap: (gap[1] - gap[0], gap))[-_MOST_GAPS:])
