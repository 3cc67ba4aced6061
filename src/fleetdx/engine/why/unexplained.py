"""The abnormal readings that a verdict does not account for."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Unexplained
from fleetdx.domain.wording import SUSPECTED
from fleetdx.engine.compiled import Bins, Flags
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
        far = self._novelty.near_limit(judged.residuals, accepted, _NAMED)
        found: dict[int, list[Unexplained]] = {}
        if not (far or misfits):
            return found
        badness: dict[tuple[int, int], float] = {}
        if misfits:
            rarity = self._symptoms(evidence.values[misfits], answers.bins[misfits], accepted[misfits])
            for row, at in np.argwhere(rarity).tolist():
                badness[misfits[row], at] = _NAMED * rarity[row, at]
        badness.update(((case, at), share) for case, at, share in far)
        for case, reading in sorted(badness, key=badness.__getitem__, reverse=True):
            if len(found.setdefault(case, [])) < SHOWN:
                found[case].append(self._entry(evidence, case, reading))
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

    def _entry(self, evidence: Evidence, case: int, at: int) -> Unexplained:
        reading, number = self._model.readings[at], float(evidence.values[case, at])
        confidence = float(evidence.confidences[case, at]) if evidence.confidences.size else 1.0
        low, high = self._wordings.usual_range(evidence.values, case, at)
        if reading.is_yes_no:
            low = high = float((number > 0.5) == (confidence < 0.5))
        sent = as_sent(reading, number, confidence)
        entry = Unexplained(reading.name, sent, (low, high), self._wordings.given[at])
        if self._feed:
            self._feed.reword_unexplained(entry, at, evidence, case)
        return entry
