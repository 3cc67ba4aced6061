"""How far the latest cases have moved from those of a week before, in their readings and their faults.

Both runs are read by the same model, and hold confirmed and unconfirmed cases alike, so neither a rebuild
nor what people choose to confirm looks like drift.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Case
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.ledger import Ledger
from fleetdx.ledger.samples import then_and_now
from fleetdx.ledger.totals import DAY

RUN_CASES = 2000
FEWEST_CASES = 500  # chance alone then gives an index of about 0.03
CODES = "codes"  # all codes go by this one name, with the largest index among them
_APART_SECONDS = 7 * DAY
_FRESH_SECONDS = 300
_BINS = 10


class Drift(Struct, frozen=True):
    """Population stability indices, the readings' largest first. `cases` is the shorter run's length."""

    cases: int = 0
    fault_mix: float = 0.0
    readings: dict[str, float] = {}


class DriftWatch:
    """Measures when asked, but keeps a measurement for five minutes."""

    def __init__(
        self, ledger: Ledger, diagnoser: Callable[[], Diagnoser | None], clock: Callable[[], float]
    ) -> None:
        self._ledger, self._diagnoser, self._clock = ledger, diagnoser, clock
        self._drift, self._measured_at = Drift(), -math.inf

    def current(self) -> Drift:
        if self._clock() >= self._measured_at + _FRESH_SECONDS and (diagnoser := self._diagnoser()):
            then, now = then_and_now(self._ledger, RUN_CASES, _APART_SECONDS)
            if len(then) >= FEWEST_CASES:
                self._drift, self._measured_at = drift(diagnoser, then, now), self._clock()
        return self._drift


def drift(diagnoser: Diagnoser, then: Sequence[Case], now: Sequence[Case]) -> Drift:
    evidence = diagnoser.evidence([*then, *now])
    readings: dict[str, float] = {}
    for reading, values in zip(diagnoser.model.readings, evidence.values.T, strict=True):
        name = CODES if reading.code else reading.name
        kinds = _deciles(values) if reading.kind in ("number", "confidence") else values
        readings[name] = max(readings.get(name, 0.0), stability_index(kinds, len(then)))
    judged = diagnoser.judge(evidence)
    unexplained = [reason == "poor_fit" for reason in judged.reasons]  # how a new fault shows
    likeliest = np.where(unexplained, -1, judged.probabilities.argmax(axis=1))
    largest_first = dict(sorted(readings.items(), key=lambda item: -item[1]))
    return Drift(min(len(then), len(now)), stability_index(likeliest, len(then)), largest_first)


def stability_index(kinds: NDArray[Any], split: int) -> float:
    """How the mix of `kinds[split:]` differs from that of `kinds[:split]`. Rare kinds count as one.

    >>> round(stability_index(np.repeat(["ok", "turbo", "ok", "turbo"], [900, 100, 700, 300]), 1000), 2)
    0.27
    """
    _, found, counts = np.unique(kinds, return_inverse=True, return_counts=True)
    bins = np.minimum(np.argsort(np.argsort(-counts)), _BINS + 1)[found]
    then, now = (np.bincount(run, minlength=bins.max() + 1) + 0.5 for run in np.split(bins, [split]))
    then, now = then / then.sum(), now / now.sum()
    return float((now - then) @ np.log(now / then))


def _deciles(values: Floats) -> Floats:
    """The tenth in which each value lies. An unknown one stays unknown, which is a kind of its own."""
    known = np.sort(values[~np.isnan(values)])
    return np.where(np.isnan(values), np.nan, np.searchsorted(known, values) * _BINS // max(len(known), 1))
