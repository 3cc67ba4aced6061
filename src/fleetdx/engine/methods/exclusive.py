"""The formula alone: each table's rows compete for one total weight."""

from collections.abc import Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, compiled
from fleetdx.engine.lanes import LANES
from fleetdx.engine.methods.beliefs import Beliefs, ByHypothesis
from fleetdx.engine.model.calibration import Calibration
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.flat import FlatWeigher
from fleetdx.engine.tables.forest import ForestWeigher
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.engine.tables.parts import Creditor, Weigher

_GRADES = 16  # of how much a case lacks
_LEAST_SAY = 0.1  # of the part that counts most


@compiled
def missing(bins: Bins, usual: Floats) -> Floats:
    """The share of the usual readings that each case lacks."""
    shares = np.zeros(len(bins))
    for case in range(len(bins)):
        share = 0.0
        for reading in range(len(usual)):
            share += usual[reading] * (bins[case, reading] == UNKNOWN)
        shares[case] = share
    return shares


@compiled
def _likeness(shares: Floats, lacking: Floats) -> Floats:
    """A number for each case, near for those that lack as much and give one leading outcome a like share."""
    keys = np.zeros(len(shares))
    for case in range(len(shares)):
        leader, top = 0, 0.0
        for outcome in range(shares.shape[1]):
            leader, top = outcome if shares[case, outcome] > top else leader, max(top, shares[case, outcome])
        keys[case] = int(lacking[case] * _GRADES) * shares.shape[1] + leader + top
    return keys


class Exclusive(ByHypothesis):
    """Without a calibration there is one table, and its shares are the probabilities."""

    def __init__(
        self, weighers: Sequence[Weigher], outcomes: Outcomes, calibration: Calibration | None
    ) -> None:
        self._weighers, self._outcomes, self._calibration = weighers, outcomes, calibration
        super().__init__(lambda at: [Creditor(weighers, says_of(calibration), outcomes.naming[:, at])])

    def believe(self, answers: Answers) -> Beliefs:
        shares = np.empty((len(self._weighers), len(answers.bins), len(self._outcomes)))
        lacking = missing(answers.bins, self._calibration.usual if self._calibration else np.zeros(0))
        order = None
        for at, weigher in enumerate(self._weighers):
            if isinstance(weigher, FlatWeigher):
                weigher.shares(answers, shares[at])
                if order is None and len(answers.bins) > LANES:
                    order = _likeness(shares[at], lacking).argsort()
        for at, weigher in enumerate(self._weighers):
            if isinstance(weigher, ForestWeigher):
                weigher.shares(answers, shares[at], order)
        if self._calibration is None:
            return Beliefs.of_shares(self._outcomes, shares[0])
        return Beliefs.of_shares(self._outcomes, self._calibration.apply(shares, lacking))


def says_of(calibration: Calibration | None) -> list[float]:
    """How much each part counts in a why: as much as in the probability, or not at all if that is little."""
    if calibration is None:
        return [1.0]
    # How many times its own log odds each part counts, as its share goes from small to all.
    counted = np.maximum(calibration.slopes[:-1, 0].reshape(-1, 2) @ [1, 0.25], 1e-9)
    counted *= counted >= _LEAST_SAY * counted.max()
    says: list[float] = (counted / counted.sum()).tolist()
    return says
