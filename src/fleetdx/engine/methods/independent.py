"""Each fault against its absence, alone or combined with the exclusive run."""

from collections.abc import Sequence

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints
from fleetdx.engine.methods.beliefs import Beliefs, ByHypothesis, Weighing
from fleetdx.engine.methods.per_fault import PRESENT
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import Reading
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.tables.flat import FlatTable, FlatWeigher
from fleetdx.engine.tables.folding import averaged
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.engine.tables.parts import Creditor


class Independent(ByHypothesis):
    """A table of two rows for each fault: the mean of the rows that name it, and of those that do not."""

    def __init__(self, table: FlatTable, readings: Sequence[Reading], outcomes: Outcomes, cap: float) -> None:
        self._outcomes = outcomes
        self._pairs = [
            FlatWeigher(averaged(table, np.column_stack([names, ~names]).astype(float)), readings, cap)
            for names in outcomes.naming[table.outcomes].T
        ]
        super().__init__(lambda at: [Creditor([self._pairs[at]], [1.0], PRESENT)])

    def believe(self, answers: Answers) -> Beliefs:
        faults = np.empty((len(answers.bins), len(self._outcomes.faults)))
        for fault, pair in enumerate(self._pairs[:-1]):
            faults[:, fault] = pair.shares(answers)[:, 0]
        return Beliefs.of_independent(faults, self._outcomes.may_be_ok)


class Combined:
    """A fault is as likely as the more doubtful of the two runs makes it, and must pass both boundaries."""

    def __init__(self, exclusive: Weighing, independent: Weighing) -> None:
        self._exclusive, self._independent = exclusive, independent

    def believe(self, answers: Answers) -> Beliefs:
        exclusive, independent = self._exclusive.believe(answers), self._independent.believe(answers)
        runs = exclusive.probabilities, independent.probabilities
        return independent._replace(probabilities=np.minimum(*runs), runs=runs)

    def credit(self, answers: Answers, hypotheses: Ints, believed: Floats) -> Credits:
        exclusive, independent = (
            run.believe(answers).probabilities for run in (self._exclusive, self._independent)
        )
        doubts = np.take_along_axis(independent < exclusive, hypotheses[:, None], axis=1)
        both = (run.credit(answers, hypotheses, believed) for run in (self._independent, self._exclusive))
        return Credits(*(np.where(doubts, apart, together) for apart, together in zip(*both, strict=True)))
