"""The formula alone: each table's rows compete for one total weight."""

from collections.abc import Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, compiled
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.model.calibration import Calibration
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.engine.tables.parts import Weigher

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


class Exclusive:
    """Without a calibration there is one table, and its shares are the probabilities."""

    def __init__(
        self, weighers: Sequence[Weigher], outcomes: Outcomes, calibration: Calibration | None
    ) -> None:
        self._weighers, self._outcomes, self._calibration = weighers, outcomes, calibration
        self._says = says_of(calibration)

    def believe(self, answers: Answers) -> Beliefs:
        shares = [weigher.shares(answers) for weigher in self._weighers]
        if self._calibration is None:
            return Beliefs.of_shares(self._outcomes, shares[0])
        lacking = missing(answers.bins, self._calibration.usual)
        return Beliefs.of_shares(self._outcomes, self._calibration.apply(shares, lacking))

    def credit(self, answers: Answers, hypothesis: int) -> Credits:
        credits = Credits.zeros(answers.bins.shape)
        add_credits(self._weighers, self._says, answers, self._outcomes.naming[:, hypothesis], credits)
        return credits


def pulls(calibration: Calibration) -> Floats:
    """How many times its own log odds each part counts, as its share goes from small to all."""
    by_part: Floats = calibration.slopes[:-1, 0].reshape(-1, 2) @ [1, 0.25]
    return by_part


def says_of(calibration: Calibration | None) -> list[float]:
    """How much each part counts in a why: as much as in the probability, or not at all if that is little."""
    counted = np.maximum(pulls(calibration), 1e-9) if calibration else np.ones(1)
    counted *= counted >= _LEAST_SAY * counted.max()
    says: list[float] = (counted / counted.sum()).tolist()
    return says


def add_credits(
    weighers: Sequence[Weigher], says: Sequence[float], answers: Answers, named: Flags, credits: Credits
) -> None:
    for weigher, say in reversed([*zip(weighers, says, strict=True)]):  # the first picks the event to show
        if say:
            weigher.credit(answers, named, say, credits)
