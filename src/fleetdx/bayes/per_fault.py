"""Tables of their own for each fault, which tell only that fault from its absence.

Where faults often come together, a history holds each combination in few circumstances, and tables of
whole outcomes learn those circumstances in place of the faults.
"""

from collections.abc import Sequence

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.beliefs import Beliefs, Outcomes
from fleetdx.bayes.calibration import Calibration
from fleetdx.bayes.credits import Credits
from fleetdx.bayes.evidence import Answers
from fleetdx.bayes.exclusive import Weigher, missing

PRESENT = np.array([True, False])  # the two outcomes of such a table


class PerFault:
    """Every fault has as many weighers, and they come fault by fault."""

    def __init__(self, weighers: Sequence[Weigher], outcomes: Outcomes, calibration: Calibration) -> None:
        self._weighers, self._outcomes, self._calibration = weighers, outcomes, calibration
        self._each = len(weighers) // len(outcomes.faults)

    def believe(self, answers: Answers) -> Beliefs:
        shares = by_fault([weigher.shares(answers) for weigher in self._weighers], len(self._outcomes.faults))
        calibrated = self._calibration.apply(shares, missing(answers.bins, self._calibration.usual))
        return Beliefs.of_independent(calibrated[:, :, 0], self._outcomes.may_be_ok)

    def credit(self, answers: Answers, hypothesis: int) -> Credits:
        """What speaks for `ok` is what speaks against each fault."""
        credits, own = (
            Credits.zeros(answers.bins.shape),
            self._weighers[hypothesis * self._each :][: self._each],
        )
        shares = np.full(len(answers.bins), (1 if own else -1) / self._each)
        for weigher in reversed(own or self._weighers):
            weigher.credit(answers, PRESENT, shares, credits)
        return credits


def by_fault(shares: Sequence[Floats], faults: int) -> list[Floats]:
    """For each kind of table: cases by faults by present and absent."""
    each = len(shares) // faults
    return [np.stack(shares[kind::each], axis=1) for kind in range(each)]
