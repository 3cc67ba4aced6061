"""Made-up cases of two faults, to try methods on what a history seldom holds."""

import numpy as np

from fleetdx.domain.names import Faults, clean_faults
from fleetdx.engine.model.model import Model
from fleetdx.training.trial import Cases
from fleetdx.training.tuning import Choosing, Expecting, Work


def with_doubles(cases: Cases, model: Model, rng: np.random.Generator) -> Cases:
    """Add cases of one fault, each given the symptoms that another of its fold shows of a second."""
    sizes = np.array(list(map(len, cases.faults)))
    position: dict[Faults, int] = {(fault,): at for at, fault in enumerate(model.faults)}
    fault = np.array([position.get(faults, -1) for faults in cases.faults])
    single = rng.permutation(np.flatnonzero(sizes == 1))[: Work.trial_cases // Choosing.folds]
    first = single[np.argsort(cases.folds[single], kind="stable")]
    second = np.roll(first, 1)
    usable = (fault[first] != fault[second]) & (cases.folds[first] == cases.folds[second])
    first, second = first[usable], second[usable]
    if not len(first):
        return cases
    bins, symptoms = cases.bins[first], model.symptoms
    rows, shown = np.nonzero(symptoms.present(cases.bins[second]) & (symptoms.strengths[fault[second]] > 0))
    bins[rows, symptoms.readings[shown]] = cases.bins[second[rows], symptoms.readings[shown]]
    model.related.forget(bins, cases.bins[first])
    both = [clean_faults(cases.faults[a] + cases.faults[b]) for a, b in zip(first, second, strict=True)]
    each = Expecting.doubles * (cases.weights @ (sizes > 0)) / len(both)
    weights, folds = np.append(cases.weights, [each] * len(both)), np.append(cases.folds, cases.folds[first])
    return Cases(np.vstack([cases.bins, bins]), folds, [*cases.faults, *both], weights / weights.sum())
