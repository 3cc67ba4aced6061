"""Summarising a history, so that its model need carry none of its cases."""

from collections.abc import Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Ints
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.sketch import LEVELS, Sketch, fingerprints
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.training.tuning import FEW_CASES, Sketching


def sketch_of(model: Model, cases: int, ids: Sequence[str], bins: Bins, outcomes: Ints) -> Sketch:
    """From a sample of the history's `cases`.

    The quantiles of a few cases would be those cases, so a rare outcome keeps only those of its symptoms.
    """
    numbers = np.flatnonzero([reading.kind == "number" for reading in model.readings])
    measured, symptoms = bins[:, numbers], model.symptoms
    quantiles = np.tile(_quantiles(measured), (len(model.outcomes), 1, 1))
    apart = np.zeros(measured.shape)
    for outcome in np.unique(outcomes).tolist():
        of_outcome = measured[outcomes == outcome]
        moved = symptoms.readings[model.named.naming[outcome, :-1] @ symptoms.strengths > 0]
        kept = np.isin(numbers, moved) | (len(of_outcome) >= FEW_CASES)
        quantiles[outcome, kept] = _quantiles(of_outcome)[kept]
        apart[outcomes == outcome] = _standardised(of_outcome)
    marks = fingerprints(ids, bins[:, : len(model.readings)])
    order = np.argsort(marks)
    return Sketch(cases, marks[order], outcomes[order], quantiles, _factors(apart))


def _quantiles(bins: Bins) -> Bins:
    quantiles: Bins = np.sort(bins, axis=0)[np.rint(LEVELS * (len(bins) - 1)).astype(int)].T
    return quantiles


def _standardised(bins: Bins) -> Floats:
    known = bins != UNKNOWN
    apart = known * (bins - (bins * known).sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    standardised: Floats = apart / (apart.std(axis=0) + 1e-9)
    return standardised


def _factors(apart: Floats) -> Floats:
    """The leading principal components, by subspace iteration, each scaled by its spread."""
    basis = np.random.default_rng(0).standard_normal((apart.shape[1], Sketching.factors))
    for _ in range(4):
        basis = np.linalg.qr(apart.T @ (apart @ basis))[0]
    scores = np.linalg.qr(apart @ basis)[0]
    factors: Floats = (scores.T @ apart / np.sqrt(len(apart))).round(3)
    return factors
