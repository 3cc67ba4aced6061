"""The formula alone: each table's rows compete for one total weight."""

from collections.abc import Sequence

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.beliefs import Beliefs, Outcomes
from fleetdx.bayes.calibration import Calibration
from fleetdx.bayes.compiled import Array, compiled
from fleetdx.bayes.credits import Credits
from fleetdx.bayes.evidence import Answers
from fleetdx.bayes.flat import FlatTable, FlatWeigher
from fleetdx.bayes.forest import Forest, ForestWeigher
from fleetdx.bayes.readings import UNKNOWN, Reading

Part = FlatTable | Forest
Weigher = FlatWeigher | ForestWeigher


def weigher(part: Part, readings: Sequence[Reading], cap: float) -> Weigher:
    if isinstance(part, Forest):
        return ForestWeigher(part, readings, cap)
    return FlatWeigher(part, readings, cap)


@compiled
def missing(bins: Array, usual: Floats) -> Floats:
    """The share of the usual readings that each case lacks."""
    shares = np.zeros(len(bins))
    for case in range(len(bins)):
        share = 0.0
        for reading in range(len(usual)):
            share += usual[reading] * (bins[case, reading] == UNKNOWN)
        shares[case] = share
    return shares


class Exclusive:
    """Without a calibration there is one table, and its shares are the probabilities."""

    def __init__(
        self, weighers: Sequence[Weigher], outcomes: Outcomes, calibration: Calibration | None
    ) -> None:
        self._weighers, self._outcomes, self._calibration = weighers, outcomes, calibration

    def believe(self, answers: Answers) -> Beliefs:
        shares = [weigher.shares(answers) for weigher in self._weighers]
        if self._calibration is None:
            return self._outcomes.beliefs(shares[0])
        lacking = missing(answers.bins, self._calibration.usual)
        return self._outcomes.beliefs(
            self._calibration.apply(list(map(self._outcomes.loosened, shares)), lacking)
        )

    def credit(self, answers: Answers, hypothesis: int) -> Credits:
        credits = Credits.zeros(answers.bins.shape)
        shares = np.full(len(answers.bins), 1 / len(self._weighers))
        for weigher in reversed(self._weighers):  # the first has the last word on which event to show
            weigher.credit(answers, self._outcomes.naming[:, hypothesis], shares, credits)
        return credits
