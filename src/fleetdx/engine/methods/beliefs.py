"""What a method makes of some cases, and what every method offers."""

from collections.abc import Callable
from functools import cache
from itertools import groupby
from typing import NamedTuple, Protocol

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Int32s, Ints
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.engine.tables.parts import Creditor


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

    def credit(self, answers: Answers, hypotheses: Ints, believed: Floats) -> Credits:
        """How far each reading moved each case's hypothesis from its prior.

        `believed` is the probabilities that `believe` gave. It is quickest if the hypotheses are sorted.
        """
        ...


class ByHypothesis:
    """A method whose why of each hypothesis is the sum of what some `Creditor`s give."""

    def __init__(self, creditors: Callable[[int], list[Creditor]]) -> None:
        self._creditors = cache(creditors)

    def credit(self, answers: Answers, hypotheses: Ints, believed: Floats) -> Credits:
        credits, start = Credits.zeros(answers.bins.shape), 0
        for hypothesis, run in groupby(hypotheses.tolist()):
            rows = slice(start, start := start + len(list(run)))
            for creditor in self._creditors(hypothesis):
                creditor.add(answers.take(rows), Credits(credits.changes[rows], credits.events[rows]))
        return credits
