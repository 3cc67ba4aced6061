"""What a method makes of some cases, and what every method offers."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults
from fleetdx.engine.compiled import Array
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.tables.credits import Credits


class Beliefs(NamedTuple):
    """A hypothesis is a fault, or `ok`, which comes last.

    A verdict also needs to know which faults come together. `shares` gives the probability of whole
    outcomes, whose faults are in `members` (padded with -1; one list for all cases, or one for each).
    Where `apart` is set, the faults are instead independent of each other.
    """

    probabilities: Floats
    shares: Floats
    members: Array
    apart: Array
    runs: tuple[Floats, Floats] | None = None  # under `combined`: the exclusive and independent runs

    @classmethod
    def of_independent(cls, faults: Floats, may_be_ok: bool) -> "Beliefs":
        ok = np.prod(1 - faults, axis=1) * may_be_ok
        size = len(faults)
        nothing = np.zeros((size, 0)), np.zeros((1, 0, 1), np.int32)
        return cls(np.column_stack([faults, ok]), *nothing, np.ones(size, bool))


class Weighing(Protocol):
    """A method: a way from answers to beliefs."""

    def believe(self, answers: Answers) -> Beliefs: ...

    def credit(self, answers: Answers, hypothesis: int) -> Credits:
        """How far each reading moved the hypothesis from its prior."""
        ...


class Outcomes:
    """The outcomes that a model's rows name, and the hypotheses that each makes true."""

    def __init__(self, outcomes: Sequence[Faults]) -> None:
        self.names = tuple(outcomes)
        self.faults = tuple(dict.fromkeys(fault for outcome in outcomes for fault in outcome))
        self.may_be_ok = () in self.names
        position = {fault: at for at, fault in enumerate(self.faults)}
        self.members = np.full((1, len(outcomes), max(1, *map(len, outcomes))), -1, np.int32)
        self.naming = np.zeros((len(outcomes), len(self.faults) + 1), bool)
        for at, outcome in enumerate(outcomes):
            self.members[0, at, : len(outcome)] = own = [position[fault] for fault in outcome]
            self.naming[at, own or -1] = True
        self._sums = self.naming.astype(np.float64)

    def __len__(self) -> int:
        return len(self.names)

    def beliefs(self, shares: Floats) -> Beliefs:
        """P(h) is the share of the outcomes that name h."""
        return Beliefs(shares.dot(self._sums), shares, self.members, np.zeros(len(shares), bool))
