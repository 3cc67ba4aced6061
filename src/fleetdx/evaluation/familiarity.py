"""Whether a model was trained on a history, on which it then looks better than it is."""

import numpy as np

from fleetdx.domain.batch import Batch
from fleetdx.engine.diagnoser import Diagnoser


class Familiarity:
    """Counts the cases that share an id with the model's examples, and those with equal readings too."""

    def __init__(self, diagnoser: Diagnoser) -> None:
        self._diagnoser, self._examples = diagnoser, diagnoser.model.examples
        self._positions = {
            case_id: at for at, case_id in enumerate(self._examples.ids if self._examples else ())
        }
        self._shared = self._equal = 0

    def add(self, batch: Batch) -> None:
        rows = [row for row, case_id in enumerate(batch.ids) if case_id in self._positions]
        if rows and self._examples:
            here = self._diagnoser.evidence(batch.take(rows)).values
            there = self._examples.values[[self._positions[batch.ids[row]] for row in rows]]
            self._shared += len(rows)
            self._equal += int(np.isclose(here, there, equal_nan=True).all(axis=1).sum())

    @property
    def seen_in_training(self) -> bool:
        return self._equal > 0.9 * self._shared
