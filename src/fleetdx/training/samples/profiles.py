"""What each fault looks like: its symptoms, and how often each event holds in its cases."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags
from fleetdx.engine.readings.reading import EVENT
from fleetdx.engine.tables.flat import FlatTable
from fleetdx.engine.tables.symptoms import Symptoms
from fleetdx.evaluation.difference import FEWEST_CASES, by_chance
from fleetdx.training.samples.events import gain
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Healthy


def profiles(sample: Sample) -> tuple[Symptoms, FlatTable]:
    """The symptoms, and a table with the mean of each outcome's cases on the same events."""
    healthy = sample.named.naming[:, -1] & (sample.totals > 0)
    usual = healthy if healthy.any() else np.ones(len(healthy), bool)
    # Without healthy cases, the normal ones include each fault's own.
    tail = Healthy.widest_tail + (0 if healthy.any() else 1 / len(healthy))
    normal, events, showing, known = np.zeros(len(sample.readings), np.uint16), [], [], []
    asked, holding, asked_known = [], [], []
    for at, reading in enumerate(sample.readings):
        counts = sample.counts(at)[:-1]
        normal[at], ranges = _abnormal_ranges(reading.kind, counts, usual, sample.named.naming, tail)
        for low, high in ranges:
            events.append((at, low, high))
            showing.append(counts[low : high + 1].sum(axis=0))
            known.append(counts.sum(axis=0))
        if reading.kind == "number":
            questions = [(0, low - 1 if low else high) for low, high in ranges]
        else:
            questions = [(b, b) for b in ([1] if reading.is_yes_no else range(len(reading.labels)))]
        for low, high in questions:
            asked.append((at, low, high))
            holding.append(counts[low : high + 1].sum(axis=0))
            asked_known.append(counts.sum(axis=0))
    shape = (-1, len(sample.named))
    leaks, strengths = _noisy_or(np.reshape(showing, shape).T, np.reshape(known, shape).T, sample)
    holds, answered = np.reshape(holding, shape), np.reshape(asked_known, shape)
    confidence, relevance = holds / np.maximum(answered, 1e-300), (answered > 0).astype(np.float64)
    outcomes = np.arange(len(sample.named), dtype=np.int32)
    means = FlatTable(
        np.array(asked, EVENT), np.minimum(confidence, 1), relevance, sample.totals, outcomes, len(outcomes)
    )
    return Symptoms(np.array(events, EVENT), normal, leaks, strengths), means


def _abnormal_ranges(
    kind: str, counts: Floats, usual: Flags, naming: Flags, tail: float
) -> tuple[int, list[tuple[int, int]]]:
    """A reading's normal bin and its symptoms. `counts` is bins by outcomes."""
    normal = counts @ usual if (counts @ usual).any() else counts.sum(axis=1)
    if kind != "number":
        most = int(normal.argmax())
        return most, [(b, b) for b in range(len(counts) - (kind == "label")) if b != most]
    below = normal.cumsum() / max(normal.sum(), 1e-300)
    middle, last = min(int(np.searchsorted(below, 0.5)), len(counts) - 1), len(counts) - 1
    faults = (counts @ naming[:, :-1]).cumsum(axis=0)
    whole = np.stack(np.broadcast_arrays(faults[-1], normal.sum()), axis=-1)
    under = np.stack(np.broadcast_arrays(faults, normal.cumsum()[:, None]), axis=-1)
    gains, more_under = gain(under, whole), faults > below[:, None] * faults[-1]
    cuts, ranges = np.arange(len(counts)), []
    lows = (gains * more_under).max(axis=1) * ((cuts < middle) & (below <= tail))
    highs = (gains * ~more_under).max(axis=1) * ((cuts >= middle) & (cuts < last) & (1 - below <= tail))
    if lows.max() > 1e-6:
        ranges.append((0, int(lows.argmax())))
    if highs.max() > 1e-6:
        ranges.append((int(highs.argmax()) + 1, last))
    return middle, ranges


def _noisy_or(showing: Floats, known: Floats, sample: Sample) -> tuple[Floats, Floats]:
    """Leaks and strengths by expectation maximisation, from counts that are outcomes by symptoms.

    A fault keeps only the symptoms that are significant for it, or that the 0.1/0.9 rule gives it.
    """
    causes, healthy = sample.named.naming[:, :-1].astype(np.float64), sample.named.naming[:, -1]
    fault_showing, fault_known = causes.T @ showing, causes.T @ known
    if sample.totals @ healthy >= FEWEST_CASES:  # they alone then say how often a symptom shows
        other_showing, other_known = healthy @ showing, healthy @ known
    else:
        other_showing, other_known = showing.sum(axis=0) - fault_showing, known.sum(axis=0) - fault_known
    rates, base = fault_showing / np.maximum(fault_known, 1e-9), other_showing / np.maximum(other_known, 1e-9)
    evidence = gain(
        *(
            np.stack(np.broadcast_arrays(*pair), axis=-1)
            for pair in ((fault_showing, other_showing), (fault_known, other_known))
        )
    )
    kept = (rates > base) & (
        (evidence > by_chance())
        | ((rates > 0.9) & (base < 0.1) & (fault_showing >= min(len(sample) / 20, 3)))
    )
    strengths = np.where(kept, np.clip(rates - base, 0.01, 0.99), 0.0)
    leaks = (showing.sum(axis=0) + 0.1) / (known.sum(axis=0) + 0.2)
    for _ in range(30):
        blame = showing / (1 - (1 - leaks) * np.exp(causes @ np.log1p(-strengths)))
        strengths = strengths * (causes.T @ blame) / (fault_known + 0.3)
        leaks = (leaks * blame.sum(axis=0) + 0.1) / (known.sum(axis=0) + 0.2)
    return leaks, np.where(strengths > 0.02, strengths, 0.0)
