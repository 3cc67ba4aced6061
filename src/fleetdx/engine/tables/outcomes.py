"""The outcomes that a model's rows name."""

from collections.abc import Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults
from fleetdx.engine.compiled import Ints, compiled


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
            self.members[0, at, : len(outcome)] = members = [position[fault] for fault in outcome]
            self.naming[at, members or -1] = True
        self._links = np.ascontiguousarray(np.argwhere(self.naming))

    def __len__(self) -> int:
        return len(self.names)

    def probabilities(self, shares: Floats) -> Floats:
        """Cases by hypotheses, from cases by outcomes: P(h) is the share of the outcomes that name h."""
        probabilities = np.zeros((len(shares), self.naming.shape[1]))
        _add_shares(shares, self._links, probabilities)
        return probabilities


@compiled
def _add_shares(shares: Floats, links: Ints, probabilities: Floats) -> None:
    """A link is an outcome and a hypothesis. A matrix product would leave BLAS's threads spinning."""
    for case in range(len(shares)):
        for link in range(len(links)):
            probabilities[case, np.uint64(links[link, 1])] += shares[case, np.uint64(links[link, 0])]
