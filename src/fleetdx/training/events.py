"""Choosing the events that say most about the outcome."""

import heapq

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.compiled import Array
from fleetdx.bayes.readings import UNKNOWN
from fleetdx.training.sample import Sample


def entropy(counts: Floats) -> Floats:
    """The entropy of the counts along the last axis, times their sum."""
    total = counts.sum(axis=-1)
    result: Floats = total * np.log(total + 1e-12) - (counts * np.log(np.abs(counts) + 1e-12)).sum(axis=-1)
    return result


def gain(yes: Floats, whole: Floats) -> Floats:
    return entropy(whole) - entropy(yes) - entropy(np.maximum(whole - yes, 0))


def telling_blanks(sample: Sample) -> Array:
    """By reading: whether being blank says more about the outcome than chance would."""
    telling = np.zeros(len(sample.readings), bool)
    freedom = max(int(np.count_nonzero(sample.totals)) - 1, 1)
    for reading in np.flatnonzero((sample.unrelated().bins == UNKNOWN).any(axis=0)).tolist():
        blank = sample.counts(reading)[-1]
        telling[reading] = 2 * gain(blank, sample.totals) > freedom + 5 * np.sqrt(2 * freedom) + 10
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


def most_telling(sample: Sample, most: int) -> list[int]:
    """The readings that say most, in that order."""
    own = gains(sample)
    return [at for at in np.argsort(-own, kind="stable")[:most].tolist() if own[at]]


def best_cuts(counts: Floats, most: int) -> list[int]:
    """Cut where it gains most, again and again. Returns the last bin under each cut."""
    below = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    pending: list[tuple[float, int, int, int]] = []

    def offer(first: int, end: int) -> None:
        if end - first > 1:
            own = gain(below[first + 1 : end] - below[first], below[end] - below[first])
            if own.max() > 1e-6:
                heapq.heappush(pending, (-own.max(), first + 1 + int(own.argmax()), first, end))

    offer(0, len(counts))
    highs: list[int] = []
    while pending and len(highs) < most:
        _, cut, first, end = heapq.heappop(pending)
        highs.append(cut - 1)
        offer(first, cut)
        offer(cut, end)
    return sorted(highs)
