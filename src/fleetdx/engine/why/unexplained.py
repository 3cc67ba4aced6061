"""The abnormal readings that a verdict does not account for."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Unexplained
from fleetdx.domain.wording import SUSPECTED
from fleetdx.engine.compiled import Bins, Flags, Ints, compiled
from fleetdx.engine.model.fit import EXPLAINS
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.evidence import Answers, Evidence
from fleetdx.engine.verdict.novelty import Novelty
from fleetdx.engine.verdict.stage import Verdicts
from fleetdx.engine.why.explainer import Explainer
from fleetdx.engine.why.leading import SHOWN
from fleetdx.engine.why.lines import as_sent

_NAMED = 0.55  # of the way to its limit: about four standard deviations
_LIKELY = 0.5  # the probability from which a fault accounts for readings, in a case that fits poorly
_UNCOMMON = 0.05  # of healthy cases, at most, show a symptom that is named


class Leftovers:
    def __init__(self, model: Model, explainer: Explainer) -> None:
        self._model, self._novelty = model, Novelty(model)
        self._flags = np.array([reading.is_yes_no for reading in model.readings], bool)
        self._uncommon = (model.symptoms.leaks < _UNCOMMON) & (model.symptoms.readings < len(self._flags))
        self._explains = np.ascontiguousarray(model.symptoms.strengths.T >= EXPLAINS)  # symptoms by faults
        self._wordings, self._feed = explainer.wordings, explainer.feed

    def of(
        self, evidence: Evidence, answers: Answers, probabilities: Floats, judged: Verdicts
    ) -> dict[int, list[Unexplained]]:
        """By case that has any, worst first: numbers far out of range and, in a poor fit, symptoms."""
        misfits = [case for case, reason in enumerate(judged.reasons) if reason == "poor_fit"]
        accepted = judged.suspected  # and, in an escalation, the faults that it suspects
        if any(judged.reasons):
            accepted = accepted | (probabilities[:, :-1] >= SUSPECTED) & (judged.escalations[:, None] > 0)
        if misfits:
            accepted[misfits] = probabilities[misfits, :-1] >= _LIKELY
        cases, readings, badness = self._novelty.near_limit(judged.residuals, accepted, _NAMED)
        if misfits:
            rarity = self._symptoms(evidence.values[misfits], answers.bins[misfits], accepted[misfits])
            rows, rare = rarity.nonzero()
            cases, readings = np.append(cases, np.take(misfits, rows)), np.append(readings, rare)
            badness = np.append(badness, _NAMED * rarity[rows, rare])
        if not len(cases):
            return {}
        order = np.lexsort((-badness, cases))
        return self._entries(evidence, *_worst(cases[order], readings[order]))

    def _symptoms(self, values: Floats, bins: Bins, accepted: Flags) -> Floats:
        """Cases by readings: above 0 for an uncommon symptom of no accepted fault, 1 for an unseen one."""
        model, symptoms, count = self._model, self._model.symptoms, values.shape[1]
        rarity = 1.0 * (bins[:, :count] == self._novelty.rare_states)
        if not model.looks:
            cases, at = (symptoms.present(bins) & self._uncommon).nonzero()
            left = ~(accepted[cases] & self._explains[at]).any(axis=1)
            cases, at = cases[left], at[left]
            np.maximum.at(rarity, (cases, symptoms.readings[at]), 1 - symptoms.leaks[at])
        out_of_range = np.abs(model.usual.places(values)) > 1 if model.usual else False
        named: Floats = rarity * (out_of_range | self._flags)
        return named

    def _entries(self, evidence: Evidence, cases: Ints, readings: Ints) -> dict[int, list[Unexplained]]:
        numbers, cells = evidence.values[cases, readings], (cases, readings)
        confidences = evidence.confidences[cells] if evidence.confidences.size else np.ones(len(cases))
        ranges = self._wordings.usual_ranges(evidence.values, cases, readings)
        flags = self._flags[readings]
        ranges[flags] = ((numbers > 0.5) == (confidences < 0.5))[flags, None]
        found: dict[int, list[Unexplained]] = {}
        columns = cases, readings, numbers, confidences, *ranges.T
        for case, at, number, confidence, low, high in zip(*(c.tolist() for c in columns), strict=True):
            reading = self._model.readings[at]
            sent = (
                number
                if confidence == 1 and reading.kind == "number"
                else as_sent(reading, number, confidence)
            )
            entry = Unexplained(reading.name, sent, (low, high), self._wordings.given[at])
            if self._feed:
                self._feed.reword_unexplained(entry, at, evidence, case)
            found.setdefault(case, []).append(entry)
        return found


@compiled
def _worst(cases: Ints, readings: Ints) -> tuple[Ints, Ints]:
    """The first `SHOWN` different readings of each case. The pairs are in order of case, and are spoiled."""
    kept = start = 0
    for at in range(len(cases)):
        start = start if cases[at] == cases[start] else kept
        is_new = kept - start < SHOWN
        for earlier in range(start, kept):
            is_new &= readings[earlier] != readings[at]
        if is_new:
            cases[kept], readings[kept], kept = cases[at], readings[at], kept + 1
    return cases[:kept], readings[:kept]
