"""Confirmed cases as the learners take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Ints
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.readings.relations import Relations
from fleetdx.engine.tables.outcomes import Outcomes


@dataclass(frozen=True)
class Sample:
    readings: Sequence[Reading]  # and then the relations among them
    named: Outcomes
    bins: Bins  # cases by readings
    outcomes: Ints  # by case
    weights: Floats  # their mean is 1
    telling_blanks: Flags  # by reading: whether being blank is an event

    def __len__(self) -> int:
        return len(self.bins)

    def take(self, rows: Ints) -> "Sample":
        return replace(self, bins=self.bins[rows], outcomes=self.outcomes[rows], weights=self.weights[rows])

    @cached_property
    def related(self) -> Relations:
        return Relations(self.readings)

    def unrelated(self) -> "Sample":
        """Without the relations."""
        sent = slice(self.related.first)
        return replace(
            self,
            readings=self.readings[sent],
            bins=self.bins[:, sent],
            telling_blanks=self.telling_blanks[sent],
        )

    def narrowed(self) -> "Sample":
        """These cases, knowing only of the outcomes that they hold, and of each of their faults alone."""
        held = [self.named.names[at] for at in np.unique(self.outcomes)]
        kept = [
            at
            for at, o in enumerate(self.named.names)
            if o in held or any(len(o) == 1 and o[0] in h for h in held)
        ]
        named = Outcomes([self.named.names[at] for at in kept])
        return replace(self, named=named, outcomes=np.searchsorted(kept, self.outcomes))

    @cached_property
    def totals(self) -> Floats:
        """The weight of each outcome."""
        return np.bincount(self.outcomes, self.weights, len(self.named)).astype(np.float64)

    def thinned(self, most: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """About `most` of the cases, thinning the common outcomes first, and how many each stands for."""
        if len(self) <= most:
            return np.arange(len(self)), np.ones(len(self))
        counts = np.bincount(self.outcomes)
        ordered = np.sort(counts)
        each = ((most - ordered.cumsum() + ordered) / np.arange(len(ordered), 0, -1)).max()
        chances = np.minimum(max(each, 1) / counts[self.outcomes], 1)
        kept = np.flatnonzero(rng.random(len(self)) < chances)
        return kept, 1 / chances[kept]

    def counts(self, reading: int) -> Floats:
        """Bins by outcomes: the weight of the cases. The last bin is unknown."""
        size, outcomes = self.readings[reading].size, len(self.named)
        cells = np.minimum(self.bins[:, reading], size).astype(np.int64) * outcomes + self.outcomes
        return (
            np.bincount(cells, self.weights, (size + 1) * outcomes).astype(np.float64).reshape(-1, outcomes)
        )


def blanked(bins: Bins, chances: Floats, rng: np.random.Generator) -> Bins:
    """These bins, each made unknown at its chance."""
    return bins | (rng.random(bins.shape, np.float32) < chances) * np.uint16(UNKNOWN)


def spread_over_folds(outcomes: Ints, fold: Ints) -> Flags:
    """By case: whether another fold holds its outcome too, so that it can be diagnosed held out."""
    held = np.zeros((outcomes.max() + 1, fold.max() + 1), bool)
    held[outcomes, fold] = True
    spread: Flags = held.sum(axis=1)[outcomes] > 1
    return spread
