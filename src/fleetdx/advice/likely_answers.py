"""What a case's unknown readings would probably show, judged from the cases like it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fleetdx.advice.similar import NO_RANK, RANKS, Neighbours
from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins, Flags, Int32s, Ints, UInt8s, compiled
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.diagnoses import DiagnosedBatch
from fleetdx.engine.readings.reading import UNKNOWN

_NEIGHBOURS = 128
_DECAY = 5.0  # the farthest neighbour weighs e to the minus this of the nearest
_GROUPS = 16  # ranges of a reading's ranks between which a split is tried
_FEW = 0.03  # a share of the neighbours too small to be believed


class _Neighbourhoods(NamedTuple):
    """Each case's neighbours among the examples, as `_separate` takes them."""

    nearest: Ints  # cases by neighbours: the example
    weights: Floats  # cases by neighbours
    members: Int32s  # cases by neighbours by hypotheses, padded with -1; the kernel renumbers them
    ranks: UInt8s  # readings by examples
    labelled: Flags  # by reading


@dataclass(frozen=True)
class LikelyAnswers:
    """Each case's neighbours, weighed so that their outcomes are about as likely as the model says."""

    neighbours: Neighbours
    bins: Bins  # of the cases
    nearest: Ints  # cases by neighbours
    weights: Floats
    members: Int32s  # each outcome's hypotheses, padded with -1
    stakes: Floats  # by hypothesis: what it costs to be wrong about it

    @classmethod
    def of(cls, diagnoser: Diagnoser, diagnoses: DiagnosedBatch) -> "LikelyAnswers":
        neighbours, named = Neighbours.of(diagnoser), diagnoser.model.named
        bins = np.ascontiguousarray(diagnoses.answers.bins[:, : len(diagnoser.model.readings)])
        members = named.members[0].copy()
        members[named.naming[:, -1], 0] = len(named.faults)
        nearest = neighbours.nearest(bins, _NEIGHBOURS).examples
        closeness = np.exp(-np.linspace(0, _DECAY, nearest.shape[1]))
        weights = np.tile(closeness / closeness.sum(), (len(bins), 1))
        _match(neighbours.outcomes[nearest], members, diagnoses.probabilities, weights)
        weights /= weights.sum(axis=1, keepdims=True)
        stakes = [sum(diagnoser.costs.prices(fault)) + diagnoser.costs.diagnose for fault in named.faults]
        return cls(neighbours, bins, nearest, weights, members, np.array([*stakes, min(stakes, default=0)]))

    def separation(self) -> Floats:
        """Cases by readings: how far an unknown reading's best split sets the neighbours' outcomes apart."""
        gains, known = np.zeros(self.bins.shape), self.neighbours
        neighbourhoods = _Neighbourhoods(
            nearest=self.nearest,
            weights=self.weights,
            members=self.members[known.outcomes[self.nearest]],
            ranks=known.ranks,
            labelled=known.labelled,
        )
        _separate(self.bins, neighbourhoods, self.stakes, gains)
        return gains

    def answers(self, cases: Ints, readings: Ints, count: int) -> Bins:
        """For each pair of a case and a reading, this many equally likely bins."""
        bins = self.neighbours.bins[readings[:, None], self.nearest[cases]]
        order = np.argsort(bins, axis=1, kind="stable")
        reached = np.take_along_axis(self.weights[cases] * (bins != UNKNOWN), order, axis=1).cumsum(axis=1)
        wanted = (np.arange(count) + 0.5) / count * reached[:, -1:]
        places = (reached[:, None, :] < wanted[:, :, None]).sum(axis=2)
        return np.take_along_axis(bins, np.take_along_axis(order, places, axis=1), axis=1)


@compiled
def _match(outcomes: Ints, members: Int32s, probabilities: Floats, weights: Floats) -> None:
    for case in range(len(weights)):
        shares = np.zeros(probabilities.shape[1])
        for at, outcome in enumerate(outcomes[case]):
            for hypothesis in members[outcome]:
                if hypothesis >= 0:
                    shares[hypothesis] += weights[case, at]
        for at, outcome in enumerate(outcomes[case]):
            ratios, count = 0.0, 0
            for hypothesis in members[outcome]:
                if hypothesis >= 0:
                    ratios += (probabilities[case, hypothesis] + 0.01) / (shares[hypothesis] + 0.05)
                    count += 1
            weights[case, at] *= ratios / count


@compiled
def _separate(bins: Bins, neighbourhoods: _Neighbourhoods, stakes: Floats, gains: Floats) -> None:
    nearest, weights, members = neighbourhoods.nearest, neighbourhoods.weights, neighbourhoods.members
    ranks, labelled = neighbourhoods.ranks, neighbourhoods.labelled
    for case in range(len(bins)):
        named = members[case]
        named_stakes = _renumber(named, stakes)
        sums, sizes = np.empty((_GROUPS, len(named_stakes))), np.empty(_GROUPS)
        sides = np.empty((2, len(named_stakes)))
        for reading in range(bins.shape[1]):
            if bins[case, reading] != UNKNOWN:
                continue
            sums[:], sizes[:] = 0, 0
            for at in range(nearest.shape[1]):
                rank = ranks[reading, nearest[case, at]]
                if rank != NO_RANK:
                    group = min(rank, _GROUPS - 1) if labelled[reading] else rank * _GROUPS // RANKS
                    sizes[group] += weights[case, at]
                    for member in range(named.shape[1]):
                        if named[at, member] < 0:
                            break
                        sums[group, named[at, member]] += weights[case, at]
            gains[case, reading] = _best_split(sums, sizes, named_stakes, labelled[reading], sides)


@compiled
def _renumber(members: Int32s, stakes: Floats) -> Floats:
    """Keep to the hypotheses that these neighbours name, so that a model's many others cost nothing."""
    numbers, named_stakes = np.full(len(stakes), -1), np.empty(len(stakes))
    count = 0
    for at in range(len(members)):
        for member in range(members.shape[1]):
            hypothesis = members[at, member]
            if hypothesis >= 0:
                if numbers[hypothesis] < 0:
                    numbers[hypothesis] = count
                    named_stakes[count] = stakes[hypothesis]
                    count += 1
                members[at, member] = numbers[hypothesis]
    return named_stakes[:count]


@compiled
def _best_split(sums: Floats, sizes: Floats, stakes: Floats, labelled: bool, sides: Floats) -> float:
    """The largest fall in variance, from one label against the rest or from a cut between values."""
    known, size, best = sizes.sum(), 0.0, 0.0
    sides[:] = 0
    for group in range(_GROUPS):
        for hypothesis in range(len(stakes)):
            sides[1, hypothesis] += sums[group, hypothesis]
    for group in range(_GROUPS):
        if sizes[group] > 0:
            size, spread = (0.0 if labelled else size) + sizes[group], 0.0
            for hypothesis in range(len(stakes)):
                sides[0, hypothesis] = (0.0 if labelled else sides[0, hypothesis]) + sums[group, hypothesis]
                spread += (
                    stakes[hypothesis] * (sides[0, hypothesis] - sides[1, hypothesis] * size / known) ** 2
                )
            best = max(best, spread / (size + _FEW) + spread / (known - size + _FEW))
    return best if best > 1e-12 else 0.0
