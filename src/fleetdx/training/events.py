"""Choosing the events that say most about the outcome."""

import heapq

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.compiled import Array
from fleetdx.bayes.readings import EVENT, UNKNOWN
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
    freedom = max(np.count_nonzero(sample.totals) - 1, 1)
    for reading in np.flatnonzero((sample.bins == UNKNOWN).any(axis=0)):
        blank = sample.counts(reading)[-1]
        telling[reading] = 2 * gain(blank, sample.totals) > freedom + 5 * np.sqrt(2 * freedom) + 10
    return telling


def best_events(sample: Sample, most_cuts: int, most_readings: int, even: int = 0) -> tuple[Array, Floats]:
    """The events of the most telling readings, most telling first, and every reading's gain."""
    chosen, gains = [], np.zeros(len(sample.readings))
    for at, reading in enumerate(sample.readings):
        counts = sample.counts(at)[:-1]
        if reading.kind == "number":
            highs, gains[at] = _best_cuts(counts, most_cuts)
            if even and highs:
                reached = counts.sum(axis=1).cumsum()
                extra = np.searchsorted(reached, reached[-1] * np.arange(1, even + 1) / (even + 1))
                highs = sorted({*highs, *extra[extra < len(counts) - 1].tolist()})
            events = [(at, 0, high) for high in highs]
        else:
            own = gain(counts, counts.sum(axis=0))
            gains[at] = own.max()
            labels = [1] if reading.is_yes_no else range(len(reading.labels))
            events = [(at, label, label) for label in labels if gains[at] > 1e-6]
        if sample.telling_blanks[at]:
            events.append((at, UNKNOWN, UNKNOWN))
            gains[at] += gain(counts.sum(axis=0), sample.totals)
        chosen.append(events)
    order = np.argsort(-gains, kind="stable")[:most_readings]
    return np.array([event for at in order for event in chosen[at]], EVENT), np.maximum(gains, 0)


def _best_cuts(counts: Floats, most: int) -> tuple[list[int], float]:
    """Cut where it gains most, again and again. Returns the last bin under each cut, and the best gain."""
    below = np.vstack([np.zeros(counts.shape[1]), counts.cumsum(axis=0)])
    pending: list[tuple[float, int, int, int]] = []

    def offer(first: int, end: int) -> None:
        if end - first > 1:
            gains = gain(below[first + 1 : end] - below[first], below[end] - below[first])
            if gains.max() > 1e-6:
                heapq.heappush(pending, (-gains.max(), first + 1 + int(gains.argmax()), first, end))

    offer(0, len(counts))
    best, highs = -pending[0][0] if pending else 0.0, list[int]()
    while pending and len(highs) < most:
        _, cut, first, end = heapq.heappop(pending)
        highs.append(cut - 1)
        offer(first, cut)
        offer(cut, end)
    return sorted(highs), best
