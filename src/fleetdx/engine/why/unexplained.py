"""The abnormal readings that a verdict does not account for."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Unexplained
from fleetdx.domain.wording import SUSPECTED
from fleetdx.engine.compiled import Bins, Flags, UInt8s, compiled
from fleetdx.engine.model.fit import EXPLAINS
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.evidence import Answers, Evidence
from fleetdx.engine.verdict.novelty import Novelty
from fleetdx.engine.verdict.stage import Verdicts
from fleetdx.engine.why.explainer import Explainer, as_sent
from fleetdx.engine.why.leading import SHOWN

_NAMED = 0.55  # of the way to its limit: about four standard deviations
_LIKELY = 0.5  # the probability from which a fault accounts for readings, in a case that fits poorly
_UNCOMMON = 0.05  # of healthy cases, at most, show a symptom that is named


class Leftovers:
    def __init__(self, model: Model, explainer: Explainer) -> None:
        self._model, self._novelty = model, Novelty(model)
        self._usual, self._feed = explainer.usual, explainer.feed

    def of(
        self, evidence: Evidence, answers: Answers, probabilities: Floats, judged: Verdicts
    ) -> dict[int, list[Unexplained]]:
        """By case that has any, worst first: numbers far out of range and, in a poor fit, symptoms."""
        misfits = [case for case, reason in enumerate(judged.reasons) if reason == "poor_fit"]
        accepted = _accepted(judged.suspected, judged.escalations, probabilities)
        if misfits:
            accepted[misfits] = probabilities[misfits, :-1] >= _LIKELY
        far, excess = self._novelty.near_limit(evidence.values, accepted, _NAMED)
        found: dict[int, list[Unexplained]] = {}
        if not (len(far) or misfits):
            return found
        badness: dict[tuple[int, int], float] = {}
        if misfits:
            rarity = self._symptoms(evidence.values[misfits], answers.bins[misfits], accepted[misfits])
            badness.update(_cells(misfits, _NAMED * rarity, 0))
        badness.update(_cells(far.tolist(), excess, _NAMED))
        pairs = sorted(badness, key=badness.__getitem__, reverse=True)
        cases, readings = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
        ranges = self._usual.ranges(evidence.values, cases, readings).tolist()
        for (case, reading), (low, high) in zip(pairs, ranges, strict=True):
            if len(found.setdefault(case, [])) < SHOWN:
                found[case].append(self._entry(evidence, case, reading, low, high))
        return found

    def _symptoms(self, values: Floats, bins: Bins, accepted: Flags) -> Floats:
        """Cases by readings: above 0 for an uncommon symptom of no accepted fault, 1 for an unseen one."""
        model, symptoms, count = self._model, self._model.symptoms, values.shape[1]
        rarity = 1.0 * (bins[:, :count] == self._novelty.rare_states)
        if not model.looks:
            left = symptoms.present(bins) & ~(accepted @ (symptoms.strengths >= EXPLAINS))
            cases, at = (left & (symptoms.leaks < _UNCOMMON) & (symptoms.readings < count)).nonzero()
            np.maximum.at(rarity, (cases, symptoms.readings[at]), 1 - symptoms.leaks[at])
        out_of_range = np.abs(model.usual.places(values)) > 1 if model.usual else False
        named: Floats = rarity * (out_of_range | np.array([reading.is_yes_no for reading in model.readings]))
        return named

    def _entry(self, evidence: Evidence, case: int, at: int, low: float, high: float) -> Unexplained:
        reading, number = self._model.readings[at], float(evidence.values[case, at])
        confidence = float(evidence.confidences[case, at]) if evidence.confidences.size else 1.0
        if reading.is_yes_no:
            low = high = float((number > 0.5) == (confidence < 0.5))
        entry = Unexplained(
            reading.name, as_sent(reading, number, confidence), (low, high), self._usual.given[at]
        )
        if self._feed:
            self._feed.reword_unexplained(entry, at, evidence, case)
        return entry


def _cells(cases: list[int], sizes: Floats, least: float) -> dict[tuple[int, int], float]:
    """Each size above the least, by its case and its reading."""
    rows, readings = (sizes > least).nonzero()
    pairs = zip(map(cases.__getitem__, rows.tolist()), readings.tolist(), strict=True)
    return dict(zip(pairs, sizes[rows, readings].tolist(), strict=True))


@compiled
def _accepted(repairs: Flags, escalations: UInt8s, probabilities: Floats) -> Flags:
    """Cases by faults: those to repair, and those that an escalation suspects."""
    accepted = repairs.copy()
    for case in range(len(accepted)):
        for fault in range(accepted.shape[1] if escalations[case] else 0):
            accepted[case, fault] |= probabilities[case, fault] >= SUSPECTED
    return accepted
