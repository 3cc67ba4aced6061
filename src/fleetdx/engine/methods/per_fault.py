"""Tables of their own for each fault, which tell only that fault from its absence.

Where faults often come together, a history holds each combination in few circumstances, and tables of
whole outcomes learn those circumstances in place of the faults.
"""

from collections.abc import Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.methods.exclusive import add_credits, missing, says_of
from fleetdx.engine.model.calibration import Calibration
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.engine.tables.parts import Weigher

PRESENT = np.array([True, False])  # the two outcomes of such a table


class PerFault:
    """Every fault has as many weighers, and they come fault by fault."""

    def __init__(self, weighers: Sequence[Weigher], outcomes: Outcomes, calibration: Calibration) -> None:
        self._weighers, self._outcomes, self._calibration = weighers, outcomes, calibration
        self._says = says_of(calibration)

    def believe(self, answers: Answers) -> Beliefs:
        shares = by_fault([weigher.shares(answers) for weigher in self._weighers], len(self._outcomes.faults))
        calibrated = self._calibration.apply(shares, missing(answers.bins, self._calibration.usual))
        return Beliefs.of_independent(calibrated[:, :, 0], self._outcomes.may_be_ok)

    def credit(self, answers: Answers, hypothesis: int) -> Credits:
        """What speaks for `ok` is what speaks against each fault."""
        credits, faults = Credits.zeros(answers.bins.shape), range(len(self._outcomes.faults))
        for fault in [hypothesis] if hypothesis in faults else faults:
            weighers = self._weighers[fault * len(self._says) :][: len(self._says)]
            add_credits(weighers, self._says, answers, PRESENT ^ (fault != hypothesis), credits)
        return credits


def by_fault(shares: Sequence[Floats], faults: int) -> list[Floats]:
    """For each kind of table: cases by faults by present and absent."""
    each = len(shares) // faults
    return [np.stack(shares[kind::each], axis=1) for kind in range(each)]
