"""The why of a hypothesis: its prior, the readings that moved it most, and the rest."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.beliefs import Weighing
from fleetdx.bayes.compiled import Array
from fleetdx.bayes.credits import SUBTRACTED, Leading, leading
from fleetdx.bayes.evidence import Answers, Evidence
from fleetdx.bayes.readings import UNKNOWN, Reading
from fleetdx.messages import Change, Confidence, Value, Why

DECIMALS = 5
_CELLS_AT_ONCE = 1 << 17  # cases times readings: keeps the credits in the processor's cache


class Explanations(NamedTuple):
    """One entry for each pair of a case and a hypothesis, in the order of the cases."""

    cases: Array
    hypotheses: Array
    probabilities: Floats
    shown: Leading


class Explainer:
    def __init__(self, weighing: Weighing, readings: Sequence[Reading], priors: Sequence[float]) -> None:
        self._weighing, self._readings, self._priors = weighing, readings, priors
        self._names = np.array([reading.name for reading in readings], object)
        self._numeric = np.array([reading.kind == "number" for reading in readings], bool)
        self._step = max(_CELLS_AT_ONCE // max(len(readings), 1), 16)
        self._event = lru_cache(maxsize=1 << 17)(self._spell_event)

    def explain(
        self, answers: Answers, probabilities: Floats, cases: Array, hypotheses: Array
    ) -> Explanations:
        reached = probabilities[cases, hypotheses]
        shown = Leading.empty(len(cases))
        for hypothesis in set(hypotheses.tolist()):
            entries = np.flatnonzero(hypotheses == hypothesis)
            for start in range(0, len(entries), self._step):
                some = entries[start : start + self._step]
                credits = self._weighing.credit(answers.take(cases[some]), hypothesis)
                leading(credits, self._priors[hypothesis], reached, some, shown)
        return Explanations(cases, hypotheses, reached, shown)

    def whys(self, explanations: Explanations, evidence: Evidence, answers: Answers) -> list[Why]:
        """The explanations as messages. They add up after rounding too."""
        shown = explanations.shown
        priors, changes = shown.priors.round(DECIMALS), shown.changes.round(DECIMALS)
        rests = (explanations.probabilities.round(DECIMALS) - priors - changes.sum(axis=1)).round(
            DECIMALS
        ) + 0.0
        listed = shown.readings >= 0
        counts = listed.sum(axis=1)
        cases, readings, highs = (
            np.repeat(explanations.cases, counts),
            shown.readings[listed],
            shown.events[listed],
        )
        actual = answers.bins[cases, readings].astype(np.int64)
        plain = self._numeric[readings] & (actual != UNKNOWN)
        # Of a number's bin only its side of the cut matters, which keeps the distinct events few.
        sides = np.where(plain & (highs < SUBTRACTED), highs + (actual > highs), actual)
        events = map(self._event, (readings << 32 | highs << 16 | sides).tolist())
        values: list[Value] = evidence.values[cases, readings].tolist()
        sure = evidence.confidences[cases, readings] if evidence.confidences.size else np.ones(len(cases))
        for at in np.flatnonzero(~plain | (sure < 1)).tolist():
            values[at] = _value(self._readings[readings[at]], values[at], float(sure[at]))  # type: ignore[arg-type]
        every = list(map(Change, self._names[readings].tolist(), events, values, changes[listed].tolist()))
        ends = counts.cumsum().tolist()
        own = [every[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        return list(map(Why, (priors + 0.0).tolist(), rests.tolist(), own))

    def _spell_event(self, packed: int) -> str:
        reading, high, actual = self._readings[packed >> 32], packed >> 16 & 0xFFFF, packed & 0xFFFF
        if high == SUBTRACTED:
            return f"{reading.name} is put down to another fault"
        return reading.answer(high, actual)


def _value(reading: Reading, number: float, confidence: float) -> Value:
    """A reading as it was sent."""
    value: bool | float | str | None = number
    if number != number:
        return None
    if reading.kind == "label":
        value = reading.labels[int(number)] if number < len(reading.labels) else None
    elif reading.is_yes_no and number in (0, 1):
        value = bool(number)
    return value if confidence == 1 else Confidence(confidence, None if value is True else value)
