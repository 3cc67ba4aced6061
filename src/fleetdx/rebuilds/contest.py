"""Two models' costs on the same confirmed cases."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.evaluation.difference import Difference
from fleetdx.ledger.rebuilds import Comparison


@dataclass(frozen=True)
class Contest:
    """For each confirmed case: each model's excess cost without having seen its outcome, and its weight."""

    champion: Floats
    challenger: Floats
    weights: Floats

    def where(self, chosen: NDArray[np.bool_]) -> "Contest":
        return Contest(self.champion[chosen], self.challenger[chosen], self.weights[chosen])

    @property
    def saving(self) -> Difference:
        return Difference.of(self.champion - self.challenger, self.weights)

    @property
    def learning(self) -> Difference:
        """The saving, but for cases that the challenger also gets wrong or escalates.

        A model trained on wrong outcomes saves on them by growing timid, never by being right.
        """
        saved = self.champion - self.challenger
        return Difference.of(np.where(self.challenger > 0, np.minimum(saved, 0), saved), self.weights)

    def comparison(self) -> Comparison | None:
        weight = float(self.weights.sum())
        if not weight:
            return None
        champion, challenger = (float(cost @ self.weights) for cost in (self.champion, self.challenger))
        return Comparison(
            len(self.weights), champion / weight, challenger / weight, self.saving.noise / weight
        )
