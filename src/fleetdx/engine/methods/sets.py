"""Scoring sets of faults as a noisy OR of their symptoms, so that faults never seen together are found."""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Ints, compiled
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.model.set_priors import MOST_TOGETHER, SetPriors
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.tables.credits import Credits
from fleetdx.engine.tables.symptoms import Symptoms

_CANDIDATES = 10  # faults that are tried in sets, best alone first
_KEPT = 48  # sets that a verdict weighs
_SUREST = 0.999  # no symptom is certain


class _NoisyOr(NamedTuple):
    """A link joins a fault to one of its symptoms. Fault f's links are `starts[f]` to `starts[f + 1]`."""

    starts: Ints  # by fault, and one more
    symptoms: Ints  # by link
    spared: Floats  # by link: the chance that the fault does not bring the symptom about
    quiet: Floats  # by symptom: the chance that it does not show by itself
    by_size: Floats  # this and the rest are the `SetPriors`
    by_fault: Floats
    trust: float


class Sets:
    def __init__(self, symptoms: Symptoms, priors: SetPriors, readings: list[Reading]) -> None:
        self._symptoms = symptoms
        faults, linked = np.nonzero(symptoms.strengths)
        self._noisy_or = _NoisyOr(
            starts=np.searchsorted(faults, np.arange(len(symptoms.strengths) + 1)),
            symptoms=linked,
            spared=1 - np.minimum(symptoms.strengths[faults, linked], _SUREST),
            quiet=1 - np.clip(symptoms.leaks, 1 - _SUREST, _SUREST),
            by_size=priors.by_size,
            by_fault=priors.by_fault,
            trust=float(priors.trust),
        )
        events = symptoms.events
        above = np.array([readings[at].kind == "number" for at in symptoms.readings], bool) & (
            events["low"] > 0
        )
        self._asked = events["high"] * ~above + (events["low"] - 1) * above

    def believe(self, answers: Answers) -> Beliefs:
        size = len(answers.bins)
        probabilities, shares = np.zeros((size, len(self._noisy_or.starts))), np.zeros((size, _KEPT))
        members = np.full((size, _KEPT, MOST_TOGETHER), -1, np.int32)
        beliefs = Beliefs(probabilities, shares, members, np.zeros(size, bool))
        _score(self._confidences(answers), self._noisy_or, beliefs)
        return beliefs

    def credit(self, answers: Answers, hypothesis: int) -> Credits:
        """Each symptom's say for the fault, given the other likely ones; `ok` is set against its rivals."""
        symptoms, seen = self._symptoms, self._confidences(answers)
        others = self.believe(answers).probabilities[:, :-1]
        strengths = np.minimum(symptoms.strengths, _SUREST)
        quiet = self._noisy_or.quiet  # `if_so` and `if_not` are the chances that each symptom is absent
        if hypothesis < len(strengths):
            others[:, hypothesis] = 0
            if_not = quiet * np.exp(others.round() @ np.log1p(-strengths))
            if_so = if_not * (1 - strengths[hypothesis])
        else:
            rivals = others + 1e-12
            if_so, if_not = quiet, quiet * (1 - rivals / rivals.sum(axis=1, keepdims=True) @ strengths)
        says = np.log((seen * (1 - if_so) + (1 - seen) * if_so) / (seen * (1 - if_not) + (1 - seen) * if_not))
        credits = Credits.zeros(answers.bins.shape)
        says /= np.maximum(np.abs(says).sum(axis=1, keepdims=True), 1)
        np.add.at(credits.changes.T, symptoms.readings, says.T)
        cases, events = np.nonzero(says)
        order = np.argsort(np.abs(says[cases, events]), kind="stable")
        credits.events[cases[order], symptoms.readings[events[order]]] = self._asked[events[order]]
        return credits

    def _confidences(self, answers: Answers) -> Floats:
        """Cases by symptoms. An unknown one is 0.5, which multiplies every set alike."""
        readings, present = self._symptoms.readings, self._symptoms.present(answers.bins)
        sure = answers.confidences[:, readings] if answers.confidences.size else 1.0
        return np.ascontiguousarray(
            np.where(answers.bins[:, readings] == UNKNOWN, 0.5, np.where(present, sure, 1 - sure))
        )


@compiled
def _gain(seen: Floats, quiet: Floats, linked: Ints, spared: Floats, first: int, end: int) -> float:
    """The log factor by which adding a fault changes the likelihood."""
    ratio, gain = 1.0, 0.0
    for at in range(first, end):
        sure, before = seen[linked[at]], quiet[linked[at]]
        after = before * spared[at]
        ratio *= (sure * (1 - after) + (1 - sure) * after) / (sure * (1 - before) + (1 - sure) * before)
        if not 1e-100 < ratio < 1e100:
            ratio, gain = 1.0, gain + np.log(ratio)
    return float(gain + np.log(ratio))


@compiled
def _score(seen: Floats, noisy_or: _NoisyOr, beliefs: Beliefs) -> None:
    """Fill in `beliefs` from `seen`, which is cases by symptoms."""
    starts, linked, spared, leak_quiet = noisy_or.starts, noisy_or.symptoms, noisy_or.spared, noisy_or.quiet
    by_size, by_fault, trust = noisy_or.by_size, noisy_or.by_fault, noisy_or.trust
    probabilities, shares, members = beliefs.probabilities, beliefs.shares, beliefs.members
    faults = len(by_fault)
    alone, tried = np.empty(faults), np.empty(_CANDIDATES, np.int64)
    room = faults + 2**_CANDIDATES
    scores, sets = np.empty(room), np.empty((room, MOST_TOGETHER), np.int32)
    quiet, path, sums = leak_quiet.copy(), np.empty(MOST_TOGETHER, np.int64), np.zeros(MOST_TOGETHER + 1)
    for case in range(len(seen)):
        sets[: faults + 1], scores[0] = -1, by_size[0]
        for fault in range(faults):
            gain = _gain(seen[case], leak_quiet, linked, spared, starts[fault], starts[fault + 1])
            alone[fault] = trust * gain + by_fault[fault]
            scores[fault + 1], sets[fault + 1, 0] = alone[fault] + by_size[1], fault
        found, candidates = faults + 1, 0
        while candidates < min(_CANDIDATES, faults):  # a fault never gains more in a set than alone
            fault = int(np.argmax(alone))
            if alone[fault] < -7:
                break
            tried[candidates], alone[fault] = fault, -np.inf
            candidates += 1
        size, following = 0, 0  # every subset of the candidates, depth first
        while size or following < candidates:
            if following < candidates and size < MOST_TOGETHER:
                fault = tried[following]
                gain = _gain(seen[case], quiet, linked, spared, starts[fault], starts[fault + 1])
                gain = trust * gain + by_fault[fault]
                following += 1
                if gain < -7:
                    continue
                for at in range(starts[fault], starts[fault + 1]):
                    quiet[linked[at]] *= spared[at]
                path[size], sums[size + 1] = following - 1, sums[size] + gain
                size += 1
                if size > 1:
                    scores[found] = sums[size] + by_size[size]
                    for member in range(MOST_TOGETHER):
                        sets[found, member] = tried[path[member]] if member < size else -1
                    found += 1
            else:
                size -= 1
                fault, following = tried[path[size]], path[size] + 1
                for at in range(starts[fault], starts[fault + 1]):
                    quiet[linked[at]] = quiet[linked[at]] / spared[at] if size else leak_quiet[linked[at]]
        top, total = scores[:found].max(), 0.0
        for at in range(found):
            scores[at] = np.exp(scores[at] - top)
            total += scores[at]
        probabilities[case, faults] = scores[0] / total
        for at in range(1, found):
            for fault in sets[at]:
                if fault >= 0:
                    probabilities[case, fault] += scores[at] / total
        for kept in range(_KEPT):
            at = int(np.argmax(scores[:found]))
            if scores[at] < 1e-7:
                break
            shares[case, kept], scores[at] = scores[at] / total, 0.0
            for member in range(MOST_TOGETHER):
                members[case, kept, member] = sets[at, member]
