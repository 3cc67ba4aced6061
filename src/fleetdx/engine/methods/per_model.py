"""Tables of their own for common models of machine, beside those of the whole fleet."""

from collections.abc import Callable, Iterator

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import key
from fleetdx.engine.compiled import Ints
from fleetdx.engine.methods.beliefs import Beliefs, Weighing
from fleetdx.engine.methods.subtraction import without
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.tables.credits import Credits

_SUBMODEL_SAY = 0.75  # how much a model's own tables count, on the faults that they know


class PerModel:
    """The common tables always run, so a fault that only they know is still found.

    Its symptoms are then subtracted, and the model's own tables weigh what is left.
    """

    def __init__(self, model: Model, common: Weighing, weighing: Callable[[Model], Weighing]) -> None:
        self._model, self._common = model, common
        self._reading = [key(reading.name) for reading in model.readings].index(
            key(model.settings.per_model or "")
        )
        self._by_label = {
            label: (weighing(submodel), [model.faults.index(fault) for fault in submodel.faults])
            for label, submodel in model.per_model.items()
        }

    def believe(self, answers: Answers) -> Beliefs:
        beliefs = self._common.believe(answers)
        probabilities = beliefs.probabilities
        for weighing, faults, cases, left in self._remainders(answers, probabilities):
            by_submodel, cells = weighing.believe(left).probabilities[:, :-1], (cases[:, None], faults)
            probabilities[cells] += _SUBMODEL_SAY * (by_submodel - probabilities[cells])
            probabilities[cases, -1] = (
                np.prod(1 - probabilities[cases, :-1], axis=1) * self._model.named.may_be_ok
            )
            beliefs.apart[cases] = True
        return beliefs._replace(runs=None)

    def credit(self, answers: Answers, hypotheses: Ints, believed: Floats) -> Credits:
        common = self._common.believe(answers).probabilities
        credits = self._common.credit(answers, hypotheses, common)
        for weighing, faults, cases, left in self._remainders(answers, common):
            known, theirs = np.nonzero(hypotheses[cases, None] == faults)
            cases, left = cases[known], left.take(known)
            changes, events = weighing.credit(left, theirs.copy(), weighing.believe(left).probabilities)
            credits.changes[cases] += _SUBMODEL_SAY * (changes - credits.changes[cases])
            credits.events[cases] = np.where(changes != 0, events, credits.events[cases])
        return credits

    def _remainders(
        self, answers: Answers, common: Floats
    ) -> Iterator[tuple[Weighing, list[int], Ints, Answers]]:
        symptoms = self._model.symptoms
        for label, (weighing, faults) in self._by_label.items():
            cases = np.flatnonzero(answers.bins[:, self._reading] == label)
            foreign = common[cases, :-1] > 0.5
            foreign[:, faults] = False
            theirs = (foreign @ symptoms.strengths > 0) & (symptoms.readings != self._reading)
            left, _ = without(answers.take(cases), self._model, theirs)
            # Tables that never saw a healthy case, or the foreign fault, would name something regardless.
            known_symptoms = symptoms.strengths[faults].any(axis=0) & (symptoms.readings != self._reading)
            worth = symptoms.present(left.bins) @ known_symptoms | ~foreign.any(axis=1) & (
                common[cases, -1] < 0.5
            )
            if worth.any():
                yield weighing, faults, cases[worth], left.take(worth)
