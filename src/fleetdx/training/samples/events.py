"""Choosing the events that say most about the outcome."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, compiled
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.evaluation.difference import by_chance
from fleetdx.training.samples.sample import Sample


def gain(yes: Floats, whole: Floats) -> Floats:
    """The entropy that a split removes, times the count. The last axis holds the counts of each outcome."""
    both = np.empty((2, *np.broadcast_shapes(yes.shape, whole.shape)))
    both[0], both[1] = yes, whole
    gains = np.empty(both.shape[1:-1])
    flat = both.reshape(2, gains.size, both.shape[-1])
    _gains(flat[0], flat[1], gains.reshape(-1))
    return gains


@compiled
def _gains(yes: Floats, whole: Floats, gains: Floats) -> None:
    for at in range(len(gains)):
        gains[at] = entropy_left(whole[at], whole[at], 0) - entropy_left(whole[at], yes[at], 0)


@compiled
def entropy_left(whole: Floats, part: Floats, paired: int) -> float:
    """The entropy left in `part` and in the rest of `whole`, times their weights; perhaps in pairs."""
    entropy, inside, outside = 0.0, 0.0, 0.0
    for slot in range(len(whole)):
        entropy -= _x_log_x(part[slot]) + _x_log_x(whole[slot] - part[slot])
        inside += part[slot]
        outside += whole[slot] - part[slot]
        if slot & paired or slot == len(whole) - 1:
            entropy, inside, outside = entropy + _x_log_x(inside) + _x_log_x(outside), 0.0, 0.0
    return entropy


_SMALL = np.arange(4096.0)
_X_LOG_X = _SMALL * np.log(np.maximum(_SMALL, 1))


@compiled
def _x_log_x(x: float) -> float:
    whole = int(x)
    if whole == x and 0 <= whole < len(_X_LOG_X):  # unweighted cases: a look-up is several times faster
        return float(_X_LOG_X[whole])
    return float(x * np.log(x)) if x > 1e-9 else 0.0


def telling_blanks(sample: Sample) -> Flags:
    """By reading: whether being blank says more about the outcome than chance would."""
    telling = np.zeros(len(sample.readings), bool)
    freedom = max(int(np.count_nonzero(sample.totals)) - 1, 1)
    for reading in np.flatnonzero((sample.unrelated().bins == UNKNOWN).any(axis=0)).tolist():
        blank = sample.counts(reading)[-1]
        telling[reading] = gain(blank, sample.totals) > by_chance(len(telling), freedom)
    return telling


def gains(sample: Sample) -> Floats:
    """By reading: what its best event says about the outcome."""
    found = np.zeros(len(sample.readings))
    for at, reading in enumerate(sample.readings):
        counts = sample.counts(at)[:-1]
        found[at] = gain(
            counts.cumsum(axis=0) if reading.kind == "number" else counts, counts.sum(axis=0)
        ).max()
    return np.where(found > 1e-6, found, 0.0)


def most_telling(sample: Sample) -> list[int]:
    """The readings that say anything, from the one that says most."""
    by_reading = gains(sample)
    return [at for at in np.argsort(-by_reading, kind="stable").tolist() if by_reading[at]]
