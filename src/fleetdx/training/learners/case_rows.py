"""Case rows: every confirmed case a row, equal ones merged."""

import numpy as np

from fleetdx.engine.readings.reading import EVENT, UNKNOWN
from fleetdx.engine.tables.flat import FlatTable
from fleetdx.engine.tables.symptoms import shown
from fleetdx.training.samples.events import gains, most_telling
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Work

_CUTS = 8  # a number's events part its cases evenly
_APART = 40.0  # the log of how much less a case weighs against one taken by chance than against itself


def case_rows(sample: Sample, rng: np.random.Generator) -> FlatTable:
    """A mismatch costs more on a more telling reading, and never as much as the cap would make it."""
    events, shares, reading_gains = [], [], gains(sample)
    for at in most_telling(sample)[: Work.readings]:
        reading = sample.readings[at]
        if reading.kind == "number":
            ranks = sample.counts(at)[:-1].sum(axis=1).cumsum()
            highs = ranks[:-2].searchsorted(np.linspace(0, ranks[-1], _CUTS, endpoint=False)[1:])
            added = [(at, 0, high) for high in np.unique(highs).tolist()]
        else:
            added = [
                (at, label, label) for label in ([1] if reading.is_yes_no else range(len(reading.labels)))
            ]
        events += added
        shares += [0.5 if reading.labels else 1.0] * len(added)  # two labels' events differ at a mismatch
    asked, (cases, stands_for) = np.array(events, EVENT), sample.thinned(Work.trial_cases, rng)
    bins = sample.bins[cases]
    sides = (2 * shown(asked, bins) - 1) * (bins[:, asked["reading"]] != UNKNOWN)
    rows, merged = np.unique(np.column_stack([sample.outcomes[cases], sides]), axis=0, return_inverse=True)
    rates, log_odds = (sides > 0).mean(axis=0), np.sqrt(reading_gains[asked["reading"]])
    log_odds = np.minimum(log_odds * _APART / ((2 * rates * (1 - rates) * shares) @ log_odds + 1e-9), 8)
    confidence = np.ascontiguousarray(1 / (1 + np.exp(-log_odds[:, None] * rows.T[1:])))
    weights = np.bincount(merged, sample.weights[cases] * stands_for).astype(np.float64)
    return FlatTable(
        asked,
        confidence,
        np.ones_like(confidence),
        weights,
        rows[:, 0].astype(np.int32),
        len(sample.named),
        in_order=False,
    )
