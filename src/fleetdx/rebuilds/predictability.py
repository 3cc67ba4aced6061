"""Spotting newer outcomes that have nothing to do with their cases, as when a file's rows have slipped.

The test is one of ranks. Among all the cases, the champion gives a case's real fault a higher probability
than it gives that fault elsewhere; even in its true mistakes it has some inkling. For shuffled outcomes
that rank averages a half.
"""

from collections.abc import Iterator

import numpy as np

from fleetdx.domain.batch import Floats, History
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import OK, key
from fleetdx.engine.compiled import Ints
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.evaluation.difference import FEWEST_CASES, STANDARD_ERRORS, by_chance
from fleetdx.rebuilds.champion import TrackRecord
from fleetdx.rebuilds.training_set import TrainingSet
from fleetdx.training.half_life import quick
from fleetdx.training.train import train
from fleetdx.training.tuning import Work

_RANK_OF_MISTAKES = 0.6  # about what true mistakes reach; people may volunteer nothing else


def unpredictable(champion: Diagnoser, record: TrackRecord, cases: TrainingSet) -> str | None:
    """Which outcomes no model can predict, in words, if there are such.

    The champion must do no better than a guess on them, and so must a model trained on them alone. A fault
    that it has never seen is no surprise. Each kind is tested apart, as each comes by its own route.
    """
    names = [key(name) for name in (*champion.model.faults, OK)]
    found = [{key(name) for name in faults or [OK]} for faults in cases.history.faults]
    known = set(names)
    testable = record.unseen & np.array([real <= known for real in found])
    for kind in np.unique(cases.kinds[testable]):
        rows = np.flatnonzero(testable & (cases.kinds == kind))
        rows = rows[:: -(-len(rows) // Work.trial_cases)]
        probabilities = champion.judge(champion.evidence(cases.history.batch.take(rows))).probabilities
        real = np.array([[name in found[row] for name in names] for row in rows])
        for some in _stretches(len(rows)):
            ranks = _ranks(probabilities[some])
            seen, expected = ranks[real[some]].mean(), np.average(ranks, weights=probabilities[some] + 1e-12)
            error = np.sqrt(np.mean((ranks - 0.5) ** 2) / len(some))
            least = min((0.5 + expected) / 2, _RANK_OF_MISTAKES if kind == "volunteered" else 1)
            chance = error * np.sqrt(2 * by_chance())
            if seen < 0.5 - chance:  # worse than a guess: these are the champion's mistakes, duly reported
                break
            if seen > 0.5 + chance or seen + STANDARD_ERRORS * error >= least:
                continue
            if _can_be_learned(cases.history.take(rows[some]), champion):
                break
            first, last = (cases.history.batch.ids[row] for row in rows[some[[0, -1]]])
            leading = probabilities[some].argmax(axis=1)
            return (
                f"no model can predict the {kind} outcomes from case {first!r} to {last!r}: the champion "
                f"expected {probabilities[some, leading].mean():.0%} right and got "
                f"{real[some, leading].mean():.0%}, as a guess would"
            )
    return None


def _stretches(count: int) -> Iterator[Ints]:
    """All the positions, then halves and quarters that overlap: a bad batch may lie among sound outcomes."""
    for parts in (1, 2, 4):
        if (size := count // parts) >= FEWEST_CASES:
            yield from (np.arange(size) + step * size // 2 for step in range(2 * parts - 1))


def _ranks(probabilities: Floats) -> Floats:
    """Each probability's rank in its column, from 0 to 1. Equal ones share theirs."""
    pairs = zip(np.sort(probabilities, axis=0).T, probabilities.T, strict=True)
    twice = [
        ordered.searchsorted(column) + ordered.searchsorted(column, "right") for ordered, column in pairs
    ]
    ranks: Floats = np.transpose(twice) / 2 / len(probabilities)
    return ranks


def _can_be_learned(history: History, champion: Diagnoser) -> bool:
    """Whether the fleet has changed, rather than the outcomes being noise."""
    try:
        return train(history, champion.costs, quick(champion.model.settings), usual=None).skill == "shown"
    except InputError:
        return len(set(history.faults)) == 1
