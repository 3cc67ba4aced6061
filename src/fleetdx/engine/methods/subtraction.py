"""Telling several faults from none: weigh each top fault again, without what the others explain."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Flags, Ints
from fleetdx.engine.methods.beliefs import Beliefs, Weighing
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.credits import SUBTRACTED, Credits

_TOP = 0.1  # of the leading hypothesis's probability
_MOST_HIDDEN = 4  # how many faults may be found behind the top ones
_SUPPORT = 0.5  # of a hidden fault's own symptoms must be showing
_SURE = 0.75  # each with this confidence


class Subtraction:
    """Flips an event only where it points against this fault, toward another top one, and is abnormal."""

    def __init__(self, exclusive: Weighing, model: Model) -> None:
        self._exclusive, self._model = exclusive, model
        self._symptoms, self._outcomes = model.symptoms, model.named
        self._points_to = (model.symptoms.strengths > 0.5).astype(np.float32)

    def believe(self, answers: Answers) -> Beliefs:
        first = self._exclusive.believe(answers)
        top = self._top(answers, first.probabilities)
        cases, faults = np.nonzero(top & (top.sum(axis=1, keepdims=True) > 1))
        if not len(cases):
            return first
        subtracted, changed = self._subtract(
            answers.take(cases), top[cases], first.probabilities[cases], faults
        )
        cases, faults = cases[changed], faults[changed]
        again = self._exclusive.believe(subtracted.take(changed)).probabilities
        probabilities, apart = first.probabilities, first.apart
        apart[cases] = True
        probabilities[cases, faults] = again[np.arange(len(cases)), faults]
        probabilities[apart, -1] = np.prod(1 - probabilities[apart, :-1], axis=1) * self._outcomes.may_be_ok
        return first

    def credit(self, answers: Answers, hypotheses: Ints, believed: Floats) -> Credits:
        if (is_ok := hypotheses == len(self._outcomes.faults)).all():
            return self._exclusive.credit(answers, hypotheses, believed)
        first, faults = self._exclusive.believe(answers).probabilities, hypotheses * ~is_ok
        top = self._top(answers, first)
        top &= (top[np.arange(len(top)), faults] & ~is_ok & (top.sum(axis=1) > 1))[:, None]
        subtracted, _ = self._subtract(answers, top, first, faults)
        credits = self._exclusive.credit(subtracted, hypotheses, first)
        credits.events[subtracted.bins != answers.bins] = SUBTRACTED
        return credits

    def _top(self, answers: Answers, probabilities: Floats) -> Flags:
        """The likely faults, and those that they hide: a fault with fewer symptoms is mismatches behind."""
        top: Flags = probabilities[:, :-1] >= _TOP * probabilities.max(axis=1, keepdims=True)
        if not top.size:
            return top
        present, cases = self._symptoms.present(answers.bins), np.arange(len(top))
        if answers.confidences.size:
            present &= answers.confidences[:, self._symptoms.readings] >= _SURE
        for _ in range(_MOST_HIDDEN):
            unexplained = top[cases] @ self._points_to == 0
            known = answers.bins[cases][:, self._symptoms.readings] != UNKNOWN
            showing = (present[cases] & unexplained) @ self._points_to.T
            support = showing / np.maximum((known & unexplained) @ self._points_to.T, 1)
            best = np.where(support >= _SUPPORT, showing + support, 0)
            found = best.any(axis=1)
            cases = cases[found]
            top[cases, best[found].argmax(axis=1)] = True
        return top

    def _subtract(self, answers: Answers, top: Flags, first: Floats, faults: Ints) -> tuple[Answers, Flags]:
        """Each case's answers for one of its faults, and whether they changed."""
        of_fault, pointing = self._points_to[faults] > 0, top @ self._points_to
        # A fault that shows nothing of its own would win only because its rivals' symptoms were taken away.
        distinct = (of_fault & (pointing == 1) & self._symptoms.present(answers.bins)).any(
            axis=1, keepdims=True
        )
        return without(answers, self._model, (pointing > 0) & ~of_fault & distinct)


class Asymmetric(Subtraction):
    """Csub = C * TCone / (TCone + TCrest). It takes a false flag for normal, even where it is not."""

    def __init__(self, exclusive: Weighing, model: Model) -> None:
        super().__init__(exclusive, model)
        symptoms, yes_no = model.symptoms, np.array([reading.is_yes_no for reading in model.asked], bool)
        self._inverted = yes_no[symptoms.readings] & (symptoms.events["low"] == 0)
        self._confidences = np.where(self._inverted, 1 - symptoms.rates, symptoms.rates)

    def _subtract(self, answers: Answers, top: Flags, first: Floats, faults: Ints) -> tuple[Answers, Flags]:
        symptoms, weights = self._symptoms, first[:, :-1] * top
        one = weights[np.arange(len(top)), faults, None] * self._confidences[faults]
        both = weights @ self._confidences
        ratios = np.divide(one, both, out=np.ones_like(one), where=both > 0)
        bins = answers.bins.copy()
        confidences = answers.confidences.copy() if answers.confidences.size else np.ones(bins.shape)
        holds = (symptoms.present(bins) ^ self._inverted) & (bins[:, symptoms.readings] != UNKNOWN)
        cases, events = np.nonzero(holds & (ratios < 1))
        readings = symptoms.readings[events]
        left = confidences[cases, readings] * ratios[cases, events]
        opposite = np.where(self._inverted[events], 0, symptoms.normal[readings])
        bins[cases, readings] = np.where(left < 0.5, opposite, bins[cases, readings])
        confidences[cases, readings] = np.maximum(left, 1 - left)
        self._model.related.forget(bins, answers.bins)
        return Answers(bins, confidences), np.isin(np.arange(len(bins)), cases)


def without(answers: Answers, model: Model, flipped: Flags) -> tuple[Answers, Flags]:
    """The answers with the `flipped` symptoms that show put back to normal, and which cases had any."""
    symptoms = model.symptoms
    flipped = flipped & symptoms.present(answers.bins)
    cases, events = np.nonzero(flipped)
    bins, readings = answers.bins.copy(), symptoms.readings[events]
    bins[cases, readings] = symptoms.normal[readings]
    model.related.forget(bins, answers.bins)
    return Answers(bins, answers.confidences), flipped.sum(axis=1) > 0
