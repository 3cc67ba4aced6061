"""Whether a challenger has earned the champion's place. Pure arithmetic on what each case cost."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.evaluation.difference import STANDARD_ERRORS, Difference
from fleetdx.ledger.rebuilds import Comparison, Decision

FEWEST_CASES = 20  # below this, a standard error means little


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


def against_people(contest: Contest) -> tuple[Decision, str]:
    """With no model, the champion is a person for every case."""
    if len(contest.weights) >= FEWEST_CASES and contest.saving.beyond_noise:
        return "promoted", "the first model costs less than escalating every case"
    return "waiting", "the outcomes so far give no model that clearly costs less than escalating every case"


def against_champion(older: Contest, newer: Contest, people: Contest) -> tuple[Decision, str]:
    """`older` are the outcomes that the champion was trained on. `people` meet the challenger on `newer`.

    On the newer ones the whole champion meets tables that saw only part of the challenger's cases, so there
    the challenger is allowed one standard error. With no older ones to show what wrong outcomes made it
    forget, it must earn its place as a first model does.
    """
    forgotten = -older.saving.total if (-older.saving).beyond_noise else 0.0
    no_worse = older.saving.total + newer.saving.total >= -newer.saving.noise / STANDARD_ERRORS
    baffled = (-people.saving).beyond_noise
    unproven = len(newer.weights) > 0 and len(older.weights) == 0 and not people.saving.beyond_noise
    if no_worse and not (forgotten or baffled or unproven):
        return "promoted", "the challenger is no worse overall, and within noise on older outcomes"
    if newer.learning.total > forgotten + newer.learning.noise:
        return "promoted", "the challenger gets right newer outcomes that the champion does not"
    if baffled:
        return "refused", "on the newer outcomes the challenger costs more than people, so they may be wrong"
    if forgotten:
        return "refused", "the challenger costs more on older outcomes, beyond noise"
    if no_worse:
        return "refused", "the challenger does not clearly cost less than escalating every case"
    return "refused", "the challenger costs more overall"
