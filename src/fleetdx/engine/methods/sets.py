"""Scoring sets of faults as a noisy OR of their symptoms, so that faults never seen together are found.

Only the faults whose symptoms a case touches are scored afresh, so time follows the active codes.
"""

from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Ints, Records, compiled, records
from fleetdx.engine.lanes import count
from fleetdx.engine.methods.beliefs import Beliefs
from fleetdx.engine.model.set_priors import MOST_TOGETHER, SetPriors
from fleetdx.engine.ranking import largest
from fleetdx.engine.readings.evidence import Answers
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.tables.credits import Credits, ranked
from fleetdx.engine.tables.flat_kernels import FAR_BEHIND
from fleetdx.engine.tables.symptoms import Symptoms, departures

_CANDIDATES = 10  # faults that are tried in sets, best alone first
_LEAST_GAIN = -7.0  # in log odds, of a fault that is tried in a set
_KEPT = 48  # sets that a verdict weighs, at most
_SUREST = 0.999  # no symptom is certain
# A link joins a fault to a symptom. `quiet` is the chance that the symptom does not show by itself, `spared`
# that the fault does not bring it about, and `asked` the last bin of the event that asks about it.
_FIELDS = ["quiet", "spared", "symptom", "reading", "low", "high", "asked"]
_LINK = np.dtype({"names": _FIELDS, "formats": [*"ddIIIII"]})


class _NoisyOr(NamedTuple):
    links: Records  # of `_LINK`
    starts: Ints  # by fault, and one more: its first link
    touching: Flags  # readings by faults: the fault has a symptom in it
    tangled: Flags  # faults by faults: the two have symptoms in one reading
    calm: Bins  # as in `Symptoms`
    resting: Floats  # by fault: its log odds alone, in a case with every reading normal
    lifts: Floats  # by link: what its fault gains on that, if its reading is unknown
    by_size: Floats  # this and the rest are the `SetPriors`
    by_fault: Floats
    trust: float


class Sets:
    def __init__(self, symptoms: Symptoms, priors: SetPriors, readings: list[Reading]) -> None:
        faults, linked = np.nonzero(symptoms.strengths)
        asked, lows, highs = (symptoms.events[field][linked] for field in ("reading", "low", "high"))
        above = np.array([readings[at].kind == "number" for at in asked], bool) & (lows > 0)
        quiet = 1 - np.clip(symptoms.leaks[linked], 1 - _SUREST, _SUREST)
        spared = 1 - np.minimum(symptoms.strengths[faults, linked], _SUREST)
        numbers = np.unique(linked, return_inverse=True)[1]  # among the symptoms that have a link
        links = records(_LINK, quiet, spared, numbers, asked, lows, highs, np.where(above, lows - 1, highs))
        starts = np.searchsorted(faults, np.arange(len(priors.by_fault) + 1))
        touching = np.zeros((len(symptoms.normal), len(priors.by_fault)), np.float32)
        touching[asked, faults] = 1
        gains = np.bincount(faults, np.log(spared), len(priors.by_fault))
        known = touching > 0, touching.T @ touching > 0, symptoms.calm, priors.trust * gains + priors.by_fault
        lifts, trust = -priors.trust * np.log(spared), float(priors.trust)
        self._noisy_or = _NoisyOr(links, starts, *known, lifts, priors.by_size, priors.by_fault, trust)

    def believe(self, answers: Answers) -> Beliefs:
        size = len(answers.bins)
        probabilities, shares = np.empty((size, len(self._noisy_or.starts))), np.zeros((size, _KEPT))
        members = np.full((size, _KEPT, MOST_TOGETHER), -1, np.int32)
        beliefs = Beliefs(probabilities, shares, members, np.zeros(size, bool))
        _score(*answers, self._noisy_or, beliefs)
        return beliefs

    def credit(self, answers: Answers, hypotheses: Ints, believed: Floats) -> Credits:
        credits = Credits.zeros(answers.bins.shape)
        _credit(*answers, self._noisy_or, believed + 1e-12, hypotheses, credits)
        return credits


@compiled
def _ratio(bins: Bins, confidences: Floats, case: int, link: Any, before: float, spared: float) -> float:
    """How much likelier a symptom's state is, if the chance of its absence falls by `spared`."""
    actual, after = bins[case, link["reading"]], before * spared
    sure = confidences[case, link["reading"]] if confidences.size else 1.0
    seen = sure if link["low"] <= actual <= link["high"] else 1 - sure
    ratio = (seen * (1 - after) + (1 - seen) * after) / (seen * (1 - before) + (1 - seen) * before)
    return 1.0 if actual == UNKNOWN else float(ratio)


@compiled
def _gain(bins: Bins, confidences: Floats, case: int, spared: Floats, links: Records, joined: Any) -> float:
    """The log factor by which a fault with these links changes the likelihood, given what others spare."""
    ratio, gain = 1.0, 0.0
    for at in joined:
        before = links[at]["quiet"] * spared[links[at]["symptom"]]
        ratio *= _ratio(bins, confidences, case, links[at], before, links[at]["spared"])
        if not 1e-100 < ratio < 1e100:
            ratio, gain = 1.0, gain + np.log(ratio)
    return float(gain + np.log(ratio))


@compiled
def _spare(spared: Floats, links: Records, starts: Ints, fault: int, present: bool) -> None:
    """By symptom: multiply in what a fault that is present spares, or else start its symptoms again at 1."""
    for at in range(starts[fault], starts[fault + 1]):
        spared[links[at]["symptom"]] = spared[links[at]["symptom"]] * links[at]["spared"] if present else 1.0


@compiled
def _score(bins: Bins, confidences: Floats, noisy_or: _NoisyOr, beliefs: Beliefs) -> None:
    """Fill in `beliefs`. The sets are each fault alone, then `ok`, and then those of several faults."""
    links, starts, touching, tangled, calm, resting, lifts, by_size, by_fault, trust = noisy_or
    (probabilities, shares, members, _, _), faults = beliefs, len(resting)
    scores, sums = np.empty(faults + 2**_CANDIDATES), np.empty(faults + 2**_CANDIDATES)
    chosen, tried = np.empty(len(scores), np.int64), np.empty(_CANDIDATES, np.int64)  # a bit for each tried
    spared, abnormal = np.ones(len(links)), np.arange(calm.shape[1] + 1)
    odds, touched = np.exp(resting), np.empty(faults, np.bool_)
    lifted, gains = np.zeros(len(links) + 1), np.empty(2**_CANDIDATES)  # the gains are by the rivals in a set
    for case in range(len(bins)):
        top, found, departed = by_size[0], faults + 1, departures(bins, case, calm, abnormal)
        touched[:] = all_touched = confidences.size > 0 or departed > faults
        for at in range(0 if all_touched else departed):
            reading = np.uint64(abnormal[at])
            for fault in range(faults):
                touched[fault] |= touching[reading, fault]
        blanks, lift = 0, 0.0
        for at in range(bins.shape[1]):
            blanks |= bins[case, at] == UNKNOWN
        for at in range(len(links) if blanks else 0):
            lift += lifts[at] * (bins[case, links[at]["reading"]] == UNKNOWN)
            lifted[at + 1] = lift
        for fault in range(faults):
            lift = lifted[np.uint64(starts[fault + 1])] - lifted[np.uint64(starts[fault])] if blanks else 0.0
            sums[fault] = resting[fault] + lift
            if touched[fault]:
                gain = _gain(bins, confidences, case, spared, links, range(starts[fault], starts[fault + 1]))
                sums[fault] = trust * gain + by_fault[fault]
            scores[fault] = sums[fault] - _LEAST_GAIN  # a fault never gains more in a set than alone
        candidates = largest(scores, faults, tried)
        top = max(top, by_size[1] + (sums[tried[0]] if candidates else _LEAST_GAIN))
        for new in range(candidates):  # each joins every set of those before it
            fault, rivals = tried[new], 0
            for earlier in range(new):
                rivals |= tangled[fault, tried[earlier]] << earlier
            gains[: rivals + 1], gains[0] = np.nan, sums[fault]
            for other in range(faults + 1, found):
                size, shared = int(count(chosen[other])) + 1, chosen[other] & rivals
                if size > MOST_TOGETHER:
                    continue
                gain = gains[shared]
                for present in range(1 if gain != gain else -1, -1, -1):  # with their symptoms, then without
                    for earlier in range(new):
                        if shared >> earlier & 1:
                            _spare(spared, links, starts, tried[earlier], present > 0)
                    if present:
                        joined = range(starts[fault], starts[fault + 1])
                        gain = trust * _gain(bins, confidences, case, spared, links, joined) + by_fault[fault]
                        gains[shared] = gain
                chosen[found], sums[found] = chosen[other] | 1 << new, sums[other] + gain
                scores[found] = sums[found] + by_size[size]
                if gain >= _LEAST_GAIN and (gain > 0 or scores[found] > top - FAR_BEHIND):
                    top, found = max(top, scores[found]), found + 1
            chosen[found], sums[found], scores[found], found = 1 << new, sums[fault], -np.inf, found + 1
        single, scores[faults] = np.exp(by_size[1] - top), by_size[0]
        for at in range(faults):
            is_resting = not (blanks or touched[at])
            scores[at] = odds[at] * single if is_resting else np.exp(sums[at] + by_size[1] - top)
        for at in range(faults, found):
            scores[at] = np.exp(scores[at] - top)
        total, least, kept = 0.0, 1e-7, _KEPT
        for at in range(found):
            total += scores[at]
        for at in range(faults + 1):
            probabilities[case, at] = scores[at] / total
        for new in range(candidates):
            share = 0.0
            for at in range(faults + 1, found):
                share += scores[at] * (chosen[at] >> new & 1)
            probabilities[case, tried[new]] += share / total
        while kept >= _KEPT:
            least, kept = least * 2, 0
            for at in range(found):
                kept += scores[at] > least
        shares[case, 0], kept = scores[faults] / total, 1
        for at in range(found):
            if scores[at] > least and at != faults:
                shares[case, kept], members[case, kept, 0], size = scores[at] / total, at, 0
                left = chosen[at] if at > faults else 0
                while left:
                    members[case, kept, size] = tried[count((left & -left) - 1)]
                    left, size = left & (left - 1), size + 1
                kept += 1


@compiled
def _credit(
    bins: Bins, confidences: Floats, noisy_or: _NoisyOr, believed: Floats, hypotheses: Ints, credits: Credits
) -> None:
    """Each symptom's say for the fault, given the other likely ones. `ok` is set against its chief rivals."""
    (changes, events), links, starts, faults = credits, noisy_or.links, noisy_or.starts, len(noisy_or.resting)
    spared, brought = np.ones(len(links)), np.zeros(len(links))
    rivals, says, likely = np.empty(_CANDIDATES, np.int64), np.empty(len(links)), np.empty(faults)
    for case, hypothesis in enumerate(hypotheses):
        rivals[0], is_ok, total, said = hypothesis, hypothesis == faults, 0.0, 0.0
        for fault in range(faults):
            likely[fault] = believed[case, fault]
        size = largest(likely, faults, rivals) if is_ok else 1
        for fault in rivals[:size]:
            total += believed[case, fault]
            _spare(spared, links, starts, fault, False)
        for fault in rivals[:size]:
            for at in range(starts[fault], starts[fault + 1]):
                brought[links[at]["symptom"]] += believed[case, fault] / total * (1 - links[at]["spared"])
        for fault in range(0 if is_ok else faults):
            if believed[case, fault] > 0.5 and fault != hypothesis:
                _spare(spared, links, starts, fault, True)
        for fault in rivals[:size]:
            for at in range(starts[fault], starts[fault + 1]):
                link, symptom = links[at], links[at]["symptom"]
                before = link["quiet"] * spared[symptom]
                ratio = _ratio(bins, confidences, case, link, before, 1 - brought[symptom])
                says[at] = np.log(ratio) * (1 - 2 * is_ok) if brought[symptom] else 0.0
                brought[symptom], said = 0.0, said + abs(says[at])
        for fault in rivals[:size]:
            for at in range(starts[fault], starts[fault + 1]):
                cell = case, links[at]["reading"]
                changes[cell] += says[at] / max(said, 1.0)
                events[cell] = max(events[cell], ranked(says[at], links[at]["asked"]))
