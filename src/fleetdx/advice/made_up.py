"""Cases such as a trained model's history held, made up from its sketch and its profiles."""

from statistics import NormalDist

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.sketch import LEVELS, Sketch
from fleetdx.engine.readings.reading import UNKNOWN

_GRID = np.linspace(-4, 4, 161)
_NORMAL = np.array([NormalDist().cdf(score) for score in _GRID])


def made_up_values(model: Model, sketch: Sketch, outcomes: Ints) -> Floats:
    """Cases by readings, as `Evidence` holds them: one case for each of these outcomes."""
    rng, means = np.random.default_rng(0), model.means
    values = np.full((len(outcomes), len(model.readings)), np.nan)
    numbers = [at for at, reading in enumerate(model.readings) if reading.kind == "number"]
    for at, bins in zip(numbers, _bins(sketch, outcomes, rng).T, strict=True):
        cuts = np.array(model.readings[at].cuts or [np.nan])
        edges = np.concatenate([cuts[:1], cuts, np.nextafter(cuts[-1:], np.inf)])
        values[:, at] = np.interp(bins + rng.random(len(bins)), np.arange(len(edges)), edges)
    for at, reading in enumerate(model.readings):
        if reading.kind != "number":
            events = np.flatnonzero(means.events["reading"] == at)
            reached = means.confidence[events][:, outcomes].cumsum(axis=0)
            drawn = (rng.random(len(outcomes)) >= reached).sum(axis=0)
            known = means.relevance[events[0], outcomes] > 0
            values[known, at] = (1 - drawn if reading.is_yes_no else drawn)[known]
    return values


def _bins(sketch: Sketch, outcomes: Ints, rng: np.random.Generator) -> Floats:
    """Cases by numbers, NaN where unknown. A Gaussian copula joins each number's quantiles."""
    factors, (count, numbers) = sketch.factors, (len(outcomes), sketch.quantiles.shape[1])
    alone = np.sqrt(np.maximum(1 - (factors**2).sum(axis=0), 0))
    scores = rng.standard_normal((count, len(factors))) @ factors
    scores += alone * rng.standard_normal((count, numbers))
    places = np.interp(np.interp(scores, _GRID, _NORMAL), LEVELS, np.arange(len(LEVELS)))
    under, over = (
        sketch.quantiles[outcomes[:, None], np.arange(numbers), level.astype(int)].astype(np.float64)
        for level in (np.floor(places), np.ceil(places))
    )
    between = under + (places % 1) * np.where(over == UNKNOWN, 0, over - under)
    return np.where(under == UNKNOWN, np.nan, np.rint(between))
