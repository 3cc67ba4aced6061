"""What a method makes of some cases, and what every method offers."""

from typing import NamedTuple, Protocol

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Int32s, Ints
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.tables.outcomes import Outcomes


class Beliefs(NamedTuple):
    """A hypothesis is a fault, or `ok`, which comes last.

    A verdict also needs to know which faults come together. `shares` gives the probability of whole
    outcomes, whose faults are in `members` (padded with -1; one list for all cases, or one for each).
    Where `apart` is set, the faults are instead independent of each other.
    """

    probabilities: Floats  # cases by hypotheses
    shares: Floats  # cases by outcomes
    members: Int32s  # one or cases, by outcomes, by the most faults of an outcome
    apart: Flags  # by case
    runs: tuple[Floats, Floats] | None = None  # under `combined`: the exclusive and independent runs

    @classmethod
    def of_shares(cls, outcomes: Outcomes, shares: Floats) -> "Beliefs":
        return cls(outcomes.probabilities(shares), shares, outcomes.members, np.zeros(len(shares), bool))

    def take(self, rows: Ints) -> "Beliefs":
        members = self.members[rows] if len(self.members) > 1 else self.members
        runs = self.runs and (self.runs[0][rows], self.runs[1][rows])
        return Beliefs(self.probabilities[rows], self.shares[rows], members, self.apart[rows], runs)

    @classmethod
    def of_independent(cls, faults: Floats, may_be_ok: bool) -> "Beliefs":
        ok = np.prod(1 - faults, axis=1) * may_be_ok
        size = len(faults)
        shares, members = np.zeros((size, 0)), np.zeros((1, 0, 1), np.int32)
        return cls(np.column_stack([faults, ok]), shares, members, np.ones(size, bool))


class Weighing(Protocol):
    """A method: a way from answers to beliefs."""

    def believe(self, answers: Answers) -> Beliefs: ...

    def credit(self, answers: Answers, hypothesis: int) -> Credits:
        """How far each reading moved the hypothesis from its prior."""
        ...
