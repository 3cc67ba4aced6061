"""Folding a table: a row for each fault, relevant only where its cases agree."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.tables.flat import FlatTable
from fleetdx.engine.tables.outcomes import Outcomes

RARE, USUAL = 0.1, 0.9


def averaged(table: FlatTable, members: Floats) -> FlatTable:
    """A row for each column of `members`, whose factor for any answer is the mean of its rows' factors."""
    weights = members * table.weights[:, None]
    totals = weights.sum(axis=0)
    relevant = table.relevance @ weights
    confidence = ((table.relevance * table.confidence) @ weights) / np.maximum(relevant, 1e-300)
    relevance = np.minimum(relevant / np.maximum(totals, 1e-300), 1)
    outcomes = np.arange(len(totals), dtype=np.int32)
    return FlatTable(table.events, np.minimum(confidence, 1), relevance, totals, outcomes, len(totals))


def folded(table: FlatTable, outcomes: Outcomes) -> FlatTable:
    """A row for each hypothesis, in their order: cases of several faults are split, and the parts merged.

    An event is relevant where P(E given H) is under 0.1 or over 0.9.
    """
    means = averaged(table, outcomes.naming[table.outcomes].astype(np.float64))
    agreed = (means.relevance > 0) & ((means.confidence < RARE) | (means.confidence > USUAL))
    rows = np.flatnonzero(means.weights)
    confidence, relevance = means.confidence[:, rows], agreed[:, rows].astype(np.float64)
    return FlatTable(
        table.events, confidence, relevance, means.weights[rows], means.outcomes[rows], means.width
    )
