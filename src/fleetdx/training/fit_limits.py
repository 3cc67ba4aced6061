"""Where a trained model's verdict stops fitting the case."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.model.fit import Fit, only_flags
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.symptoms import Symptoms, shown
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Caution


def fit_of_history(sample: Sample, symptoms: Symptoms, importance: Floats) -> Fit:
    """All but the most surprise, which `most_surprise` takes from held-out cases."""
    known = np.einsum("cr,r->c", sample.bins != UNKNOWN, importance)
    for_ok, for_repair = np.minimum(
        np.multiply(Caution.least_known, np.median(known)), 0.9 * np.quantile(known, 0.005)
    ).tolist()
    labels = np.array([sample.readings[at].kind == "label" for at in symptoms.readings], bool)
    # A label that no fault brings about, such as a rare model of machine, is not a sign of trouble.
    surprises = -np.log(symptoms.leaks) * (~labels | symptoms.strengths.any(axis=0))
    no_healthy = not sample.named.may_be_ok
    support = _least_support(symptoms, sample) if no_healthy else np.full(len(symptoms.strengths), -1.0)
    needs_any_flag = no_healthy and only_flags(sample.readings)
    return Fit(
        importance,
        (for_ok, for_repair),
        surprises,
        0.0,
        (np.inf, np.inf),
        support,
        needs_any_flag,
        Caution.least_saving,
    )


def most_surprise(surprises: Floats, added: Floats, unknown: Floats, worth: float, budget: float) -> float:
    """The limit that does most good within the budget.

    Escalating each held-out case would add `added` to the cost. `unknown` holds the surprises of cases
    whose fault is taken for unknown, and escalating all such cases is `worth` so much.
    """
    if not len(surprises):
        return np.inf
    order = np.argsort(-surprises, kind="stable")
    # A limit at a case's surprise is charged for that case too, since new cases will go past it as often.
    limits, costs = surprises[order], np.maximum(added[order], 0).cumsum()
    beyond = Caution.beyond[0] * limits[0] + Caution.beyond[1]
    distinct = np.append(True, limits[1:] < limits[:-1] - 1e-6)
    limits, costs = np.append(beyond, limits[distinct] + 1e-6), np.append(0, costs[distinct])
    caught = 1 - np.searchsorted(np.sort(unknown), limits) / max(len(unknown), 1)
    return float(limits[np.argmax(np.where(costs <= budget, worth * caught - costs, -np.inf))])


def _least_support(symptoms: Symptoms, sample: Sample) -> Floats:
    """With no healthy case to compare with, a fault is named only on about as many symptoms as it had."""
    least = np.full(len(symptoms.strengths), -1.0)
    for fault, strengths in enumerate(symptoms.strengths):
        linked, bins = np.flatnonzero(strengths), sample.bins[sample.named.naming[sample.outcomes, fault]]
        possible = (bins[:, symptoms.readings[linked]] != UNKNOWN) @ strengths[linked]
        support = (shown(symptoms.events[linked], bins) @ strengths[linked])[possible > 0] / possible[
            possible > 0
        ]
        if len(support) and (weakest := np.quantile(support, Caution.weakest, method="lower")) > 0:
            least[fault] = Caution.slack * weakest
    return least
