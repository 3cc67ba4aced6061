"""Learning a model's tables and profiles from one sample. What held-out cost decides comes later."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from fleetdx.batch import Floats
from fleetdx.bayes.exclusive import Part
from fleetdx.bayes.fit import Fit, only_flags
from fleetdx.bayes.model import Model
from fleetdx.bayes.options import Options, Rows, TrainSettings
from fleetdx.bayes.readings import UNKNOWN
from fleetdx.bayes.sets import set_priors
from fleetdx.bayes.symptoms import Symptoms
from fleetdx.training import rows
from fleetdx.training.events import gains
from fleetdx.training.profiles import profiles, silent_shares
from fleetdx.training.sample import Sample

_LEAST_KNOWN = np.array([0.25, 0.125])  # for `ok` and for a repair: of what the history's cases know
_SILENT = 0.01  # a fault needs a symptom if fewer of its cases show none


def profiled(sample: Sample, priors: Floats, settings: TrainSettings, like: Model | None = None) -> Model:
    """A model without tables. A fold's model takes the importance of its readings from the whole's."""
    symptoms, means = profiles(sample)
    fit = _with_symptoms(like.fit if like else _fit(sample), symptoms, sample)
    options = Options("exclusive", rows.cap(settings.rows), settings.boundary, settings.independent_boundary)
    readings, outcomes = list(sample.readings), list(sample.named.names)
    sets = set_priors(sample.named, priors)
    return Model(readings, outcomes, priors, [], means, symptoms, sets, fit, options, settings=settings)


def tables(
    sample: Sample, kinds: Sequence[Rows], count: int, rng: np.random.Generator
) -> list[tuple[Rows, Part]]:
    return [(kind, part) for kind in kinds for part in rows.LEARNERS[kind](sample, count, rng)]


def _fit(sample: Sample) -> Fit:
    importance = gains(sample) + 1e-9
    importance /= importance.sum()
    known = np.einsum("cr,r->c", sample.bins != UNKNOWN, importance)
    least_ok, least_repair = np.minimum(
        _LEAST_KNOWN * np.median(known), 0.9 * np.quantile(known, 0.005)
    ).tolist()
    needs_any_flag = only_flags(sample.readings) and not sample.named.may_be_ok
    nothing = np.zeros(0)
    return Fit(importance, (least_ok, least_repair), nothing, 0.0, (np.inf, np.inf), nothing, needs_any_flag)


def _with_symptoms(fit: Fit, symptoms: Symptoms, sample: Sample) -> Fit:
    labels = np.array([sample.readings[at].kind == "label" for at in symptoms.readings], bool)
    needs_symptom = (silent_shares(symptoms, sample) < _SILENT) & (not sample.named.may_be_ok)
    return replace(fit, surprises=-np.log(symptoms.leaks) * ~labels, needs_symptom=needs_symptom)
