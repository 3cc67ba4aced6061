"""How much of a case a trained model must know, and see, before it acts."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.model.fit import Fit, only_flags
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.symptoms import Symptoms, shown
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Caution


def fit_of_history(sample: Sample, symptoms: Symptoms, importance: Floats) -> Fit:
    """All but the odds of a new fault, which held-out cases give."""
    known = np.einsum("cr,r->c", sample.bins != UNKNOWN, importance)
    least = float(min(Caution.least_known * np.median(known), _below_nearly_all(known)))
    labels = np.array([sample.readings[at].kind == "label" for at in symptoms.readings], bool)
    # A label that no fault brings about, such as a rare model of machine, is not a sign of trouble.
    surprises = -np.log(symptoms.leaks) * (~labels | symptoms.strengths.any(axis=0))
    no_healthy = not sample.named.may_be_ok
    return Fit(
        importance=importance,
        least_known=(least, least / 2),
        surprises=surprises,
        allowance=0.0,
        most_surprise=(np.inf, np.inf),
        least_support=_least_support(symptoms, sample)
        if no_healthy
        else np.full(len(symptoms.strengths), -1.0),
        needs_any_flag=no_healthy and only_flags(sample.readings),
    )


def _below_nearly_all(values: Floats) -> float:
    return Caution.slack * float(np.quantile(values, Caution.weakest, method="lower"))


def _least_support(symptoms: Symptoms, sample: Sample) -> Floats:
    """With no healthy case to compare with, a fault is named only on about as many symptoms as it had."""
    least = np.full(len(symptoms.strengths), -1.0)
    for fault, strengths in enumerate(symptoms.strengths):
        linked, bins = np.flatnonzero(strengths), sample.bins[sample.named.naming[sample.outcomes, fault]]
        possible = (bins[:, symptoms.readings[linked]] != UNKNOWN) @ strengths[linked]
        showing = shown(symptoms.events[linked], bins) @ strengths[linked]
        if possible.any():
            least[fault] = _below_nearly_all(showing[possible > 0] / possible[possible > 0]) or -1.0
    return least
