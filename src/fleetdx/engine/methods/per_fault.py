"""Tables of their own for each fault, which tell only that fault from its absence.

Where faults often come together, a history holds each combination in few circumstances, and tables of
whole outcomes learn those circumstances in place of the faults.
"""

from collections.abc import Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.methods.beliefs import Beliefs, ByHypothesis
from fleetdx.engine.methods.exclusive import missing, says_of
from fleetdx.engine.model.calibration import Calibration
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.engine.tables.parts import Creditor, Weigher

PRESENT = np.array([True, False])  # the two outcomes of such a table


class PerFault(ByHypothesis):
    """Every fault has as many weighers, and they come fault by fault."""

    def __init__(
        self,
        weighers: Sequence[Weigher],
        outcomes: Outcomes,
        calibration: Calibration,
        pooling: Floats | None = None,
    ) -> None:
        self._weighers, self._outcomes, self._calibration = weighers, outcomes, calibration
        super().__init__(self._of_hypothesis)
        self._pooling = np.eye(len(outcomes.faults)) if pooling is None else pooling

    def believe(self, answers: Answers) -> Beliefs:
        shares = by_fault([weigher.shares(answers) for weigher in self._weighers], len(self._pooling))
        calibrated = self._calibration.apply(shares, missing(answers.bins, self._calibration.usual))
        pooled = np.minimum(calibrated[:, :, 0] @ self._pooling, 1.0)
        return Beliefs.of_independent(pooled, self._outcomes.may_be_ok)

    def _of_hypothesis(self, hypothesis: int) -> list[Creditor]:
        """What speaks for `ok` is what speaks against each fault."""
        for_ok, says = hypothesis == len(self._outcomes.faults), says_of(self._calibration)
        counted = self._pooling.any(axis=1) if for_ok else self._pooling[:, hypothesis]
        of_faults = (self._weighers[at * len(says) :][: len(says)] for at in np.flatnonzero(counted).tolist())
        return [Creditor(weighers, says, PRESENT ^ for_ok) for weighers in of_faults]


def by_fault(shares: Sequence[Floats], faults: int) -> list[Floats]:
    """For each kind of table: cases by faults by present and absent."""
    each = len(shares) // faults
    return [np.stack(shares[kind::each], axis=1) for kind in range(each)]
