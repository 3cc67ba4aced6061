"""The method `sets` rescores only the faults that a case touches, and must still be the whole noisy OR."""

from itertools import combinations

import numpy as np
import pytest

from fleetdx.engine.methods.sets import Sets
from fleetdx.engine.model.set_priors import SetPriors
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import EVENT, UNKNOWN, YES_NO, Reading
from fleetdx.engine.tables.symptoms import Symptoms

CODES, FAULTS = 150, 6


@pytest.mark.parametrize("unknown", [0, 0.02, 0.5])
def test_each_fault_gets_the_share_of_all_the_sets_that_hold_it(unknown):
    rng = np.random.default_rng(0)
    strengths = np.zeros((FAULTS, CODES))
    for row in strengths:  # the faults share some of a few codes, which are spread among the others
        row[rng.choice(np.arange(0, CODES, 13), 3, replace=False)] = rng.uniform(0.2, 0.7, 3)
    events = np.array([(code, 1, 1) for code in range(CODES)], EVENT)
    symptoms = Symptoms(events, np.zeros(CODES, np.uint16), np.full(CODES, 0.05), strengths)
    priors = SetPriors(np.log([0.5, 0.3, 0.1, 0.05, 0.02, 0.01]), np.log(np.full(FAULTS, 1 / FAULTS)), 0.7)
    bins = np.where(rng.random((40, CODES)) < unknown, UNKNOWN, rng.random((40, CODES)) < 0.15).astype(
        np.uint16
    )
    sets = [some for size in range(6) for some in combinations(range(FAULTS), size)]
    holds = np.array([[fault in some for fault in range(FAULTS)] for some in sets])
    absent = np.log(0.95) + holds @ np.log1p(-strengths)
    likelihoods = (bins == 0) @ absent.T + (bins == 1) @ np.log1p(-np.exp(absent)).T
    weights = np.exp(priors.trust * likelihoods + priors.by_size[holds.sum(axis=1)] + holds @ priors.by_fault)
    wanted = weights @ np.column_stack([holds, ~holds.any(axis=1)]) / weights.sum(axis=1, keepdims=True)
    readings = [Reading(f"c{code}", "flag", YES_NO) for code in range(CODES)]
    beliefs = Sets(symptoms, priors, readings).believe(Answers(bins))
    assert beliefs.probabilities == pytest.approx(wanted, abs=1e-9)
    assert beliefs.shares[:, 0] == pytest.approx(wanted[:, -1], abs=1e-9)
