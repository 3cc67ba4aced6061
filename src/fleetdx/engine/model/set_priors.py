"""How likely each set of faults is before any reading is known."""

import numpy as np
from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.engine.tables.outcomes import Outcomes

MOST_TOGETHER = 5
_COINCIDING = np.array([0.25, 0.1, 0.18, 0.06, 0.01, 0.002])  # by size: the least share of faulty cases


class SetPriors(Struct, frozen=True):
    """A set's log prior is `by_size` for its number of faults, plus `by_fault` for each of them."""

    by_size: Floats
    by_fault: Floats
    trust: float = 1.0  # the power of the likelihood: under 1 where symptoms echo each other


def set_priors(outcomes: Outcomes, priors: Floats) -> SetPriors:
    """The history's mix, but with faults coinciding, and nothing being wrong, at least now and then.

    A history cannot teach either: workshops record the one fault that they found, and few healthy machines.
    """
    sizes = np.minimum(outcomes.naming[:, :-1].sum(axis=1), MOST_TOGETHER)
    by_size = np.bincount(sizes, priors, MOST_TOGETHER + 1)
    least = by_size[1:].sum() * _COINCIDING
    by_size = np.maximum(by_size, least if not outcomes.may_be_ok else [0, *least[1:]])
    faults = priors @ outcomes.naming[:, :-1] + 1e-12
    orders = np.cumprod([1, *range(1, MOST_TOGETHER + 1)])
    return SetPriors(np.log(by_size * orders + 1e-300), np.log(faults / max(faults.sum(), 1e-12)))
