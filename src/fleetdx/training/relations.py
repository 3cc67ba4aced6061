"""Finding the relations among numbers that say more about some outcome than those numbers do alone.

A valve that opens further than its temperature calls for is a fault, though neither reading is unusual.
Trees need many cases to follow such a slope in steps.
"""

from itertools import chain

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.readings.reading import Reading
from fleetdx.engine.readings.relations import Relations
from fleetdx.evaluation.difference import by_chance
from fleetdx.training.columns import cuts_of
from fleetdx.training.samples.events import gain
from fleetdx.training.samples.sample import Sample
from fleetdx.training.slopes import Spread
from fleetdx.training.tuning import Relating, Work


def find_relations(sample: Sample, values: Floats) -> list[Reading]:
    """`values` are those of the sample's cases, by its readings."""
    readings, blank = sample.readings, np.isnan(values).mean(axis=0)
    numbers = [at for at in np.argsort(blank, kind="stable").tolist() if blank[at] <= Relating.most_blank]
    numbers = [at for at in numbers if len(readings[at].cuts) >= Relating.fewest_cuts][: Work.columns]
    if len(numbers) < 2:
        return []
    names, values = [readings[at].name for at in numbers], np.ascontiguousarray(values[:, numbers])
    spread = Spread(values, sample.outcomes)
    sums = chain(spread.residuals(), spread.discriminants())
    spelled = (
        _relation([names[at] for at in summed], weights / spread.units[summed]) for summed, weights in sums
    )
    found = list(dict.fromkeys(r for r in spelled if all(0 < abs(factor) < np.inf for factor, _ in r.terms)))
    relations = Relations([*(readings[at] for at in numbers), *found])
    left = relations.values(values)
    alone = _says(values, sample)[relations.sources].max(axis=1)
    # The folds see these cases too, so a relation picked by chance would look as good to them.
    chance = by_chance(len(found) * len(sample.named))
    worth = np.maximum(_says(left, sample) - np.maximum(alone + by_chance(), chance), 0).sum(axis=1)

    return [
        Reading(found[at].name, "number", cuts, terms=found[at].terms)
        for at in np.argsort(-worth, kind="stable")[: Relating.most].tolist()
        if worth[at] > 0
        and (cuts := cuts_of(*np.unique(left[np.isfinite(left[:, at]), at], return_counts=True)))
    ]


def _relation(names: list[str], weights: Floats) -> Reading:
    factors = [float(f"{-weight / weights[0]:.4g}") for weight in weights[1:]]
    return Reading(names[0], "number", terms=tuple(zip(factors, names[1:], strict=True)))


def _says(values: Floats, sample: Sample) -> Floats:
    """Columns by outcomes: what the column's best cut says of that outcome against the rest."""
    says, width = np.zeros((values.shape[1], len(sample.named))), len(sample.named)
    for by_outcome, column in zip(says, values.T, strict=True):
        known = np.isfinite(column)
        cuts = (
            np.sort(column[known])[np.arange(Relating.quantiles) * known.sum() // Relating.quantiles]
            if known.any()
            else []
        )
        cells = np.searchsorted(cuts, column[known]) * width + sample.outcomes[known]
        under = (
            np.bincount(cells, minlength=(Relating.quantiles + 1) * width).reshape(-1, width).cumsum(axis=0)
        )
        sides = np.stack([under, under.sum(axis=1, keepdims=True) - under], axis=-1).astype(np.float64)
        by_outcome[:] = gain(sides, sides[-1]).max(axis=0)
    return says
