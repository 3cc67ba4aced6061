"""Whether a model was trained on a history, on which it then looks better than it is."""

import numpy as np

from fleetdx.domain.batch import Batch
from fleetdx.engine.compiled import Ints
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.sketch import fingerprints

_PAGE = 20_000


def fingerprints_of(diagnoser: Diagnoser, batch: Batch) -> Ints:
    """As the model's sketch would hold them, had it been trained on these cases."""
    found = np.zeros(len(batch), np.int64)
    for start in range(0, len(batch), _PAGE):
        page = batch.take(range(start, min(start + _PAGE, len(batch))))
        bins = diagnoser.reader.answers(diagnoser.evidence(page)).bins
        found[start : start + _PAGE] = fingerprints(page.ids, bins[:, : len(diagnoser.model.readings)])
    return found


class Familiarity:
    """Counts the cases that are in the model's sample, each of which stands for several of its history."""

    def __init__(self, diagnoser: Diagnoser) -> None:
        self._diagnoser, self._sketch = diagnoser, diagnoser.model.sketch
        self._cases = self._sampled = 0

    def add(self, batch: Batch) -> None:
        if self._sketch:
            found = fingerprints_of(self._diagnoser, batch)
            self._cases += len(batch)
            self._sampled += int(np.isin(found, self._sketch.fingerprints).sum())

    @property
    def seen_in_training(self) -> bool:
        """Most of these cases were trained on, or most of the history is among them."""
        if not self._sketch:
            return False
        trained_on = self._sampled * self._sketch.cases / len(self._sketch.fingerprints)
        return trained_on > min(self._cases, self._sketch.cases) / 2
