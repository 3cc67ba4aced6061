"""Spotting newer outcomes that have nothing to do with their cases, as when a file's rows have slipped."""

from collections import Counter
from collections.abc import Iterator
from math import sqrt
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import History
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import OK, key
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.evaluation.difference import FEWEST_CASES, STANDARD_ERRORS
from fleetdx.rebuilds.champion import TrackRecord
from fleetdx.rebuilds.training_set import TrainingSet
from fleetdx.training.recency import quick
from fleetdx.training.train import train

_LEAST_CLAIM = 0.4  # skill runs from 0, a guess, to 1, always right
_SHARE_OF_CLAIM = 1 / 3
_STANDARD_ERRORS = 3
_RANK_ERRORS = 2.5
_MISTAKES_RANK = 0.6  # about what true mistakes reach on the simulated fleet
_PROBE_CASES = 5_000
_SHARE_OF_BLIND = 0.8


def unpredictable(champion: Diagnoser, record: TrackRecord, cases: TrainingSet) -> str | None:
    """Which outcomes no model can predict, in words, if there are such.

    The champion must do no better than a guess on them, and so must a model trained on them alone. A fault
    that it has never seen is no surprise. Each kind is tested apart, as each comes by its own route.
    """
    known = {key(name) for name in (*champion.model.faults, OK)}
    found = [{key(name) for name in faults or [OK]} for faults in cases.history.faults]
    testable = (record.sureness > 0) & np.array([real <= known for real in found])
    for kind in np.unique(cases.kinds[testable]):
        for rows in _stretches(np.flatnonzero(testable & (cases.kinds == kind))):
            leading, real = [key(record.leading[row]) for row in rows], [found[row] for row in rows]
            right = sum(name in faults for name, faults in zip(leading, real, strict=True)) / len(rows)
            expected, chance = float(record.sureness[rows].mean()), _chance(leading, real)
            if not _is_guessing(right, expected, chance, len(rows)):
                continue
            suspects = cases.history.take(rows[-_PROBE_CASES:])
            rank, error = _rank_of_truth(champion, suspects)
            if abs(rank - 0.5) > _RANK_ERRORS * error:
                continue
            # People who report mostly mistakes make any model look like a guess, so rule that out.
            if kind == "volunteered" and (
                right < chance * _SHARE_OF_CLAIM or rank + STANDARD_ERRORS * error > _MISTAKES_RANK
            ):
                continue
            if _can_be_learned(suspects, champion):
                break
            first, last = (cases.history.batch.ids[row] for row in rows[[0, -1]])
            return (
                f"no model can predict {len(rows):,} {kind} outcomes, from case {first!r} to {last!r}: the "
                f"champion expected {expected:.0%} right and got {right:.0%}, and a guess gets {chance:.0%}"
            )
    return None


def _stretches(rows: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    """All the rows, then halves and quarters that overlap: a bad batch may lie among sound outcomes."""
    for parts in (1, 2, 4):
        size = len(rows) // parts
        if size >= FEWEST_CASES * min(parts, 2):
            yield from (rows[step * size // 2 :][:size] for step in range(2 * parts - 1))


def _chance(leading: list[str], real: list[set[str]]) -> float:
    """How often the leading hypothesis would be right with the outcomes shuffled."""
    times_real = Counter(name for faults in real for name in faults)
    return sum(times * times_real[name] for name, times in Counter(leading).items()) / len(real) ** 2


def _is_guessing(right: float, expected: float, chance: float, count: int) -> bool:
    claims_skill = expected - chance > _LEAST_CLAIM * (1 - chance)
    shows_none = right - chance < _SHARE_OF_CLAIM * (expected - chance)
    error = sqrt(max(share * (1 - share) for share in (expected, chance)) / count)
    return claims_skill and shows_none and expected - right > _STANDARD_ERRORS * error


def _rank_of_truth(champion: Diagnoser, history: History) -> tuple[float, float]:
    """How a real fault's probability ranks among that fault's on all the cases, with its standard error.

    It is a half for shuffled outcomes. Even in its true mistakes, a model has some inkling of the truth.
    """
    probabilities = champion.judge(champion.evidence(history.batch)).probabilities
    ordered = np.sort(probabilities, axis=0)
    column_of = {key(name): at for at, name in enumerate((*champion.model.faults, OK))}

    def rank(row: int, name: str) -> float:
        column = column_of[key(name)]
        probability, others = probabilities[row, column], ordered[:, column]
        below, up_to = others.searchsorted(probability, "left"), others.searchsorted(probability, "right")
        return float(below + up_to) / 2 / len(history)

    ranks = [rank(row, name) for row, faults in enumerate(history.faults) for name in faults or [OK]]
    return fmean(ranks), sqrt(1 / 12 / len(ranks))  # shuffled ranks are uniform


def _can_be_learned(history: History, champion: Diagnoser) -> bool:
    """Whether the fleet has changed, rather than the outcomes being noise."""
    try:
        learned = train(history, champion.costs, quick(champion.model.settings)).bill.excess
    except InputError:
        return len(set(history.faults)) == 1
    return learned <= _SHARE_OF_BLIND * _blind_cost(history, champion.costs)


def _blind_cost(history: History, costs: Costs) -> float:
    """The least excess that one verdict for every case can reach."""
    real = [faults or () for faults in history.faults]
    usual = Counter(real).most_common(1)[0][0]
    return min(
        costs.total(("escalate", (), faults) for faults in real).excess,
        costs.total(("repair" if usual else "ok", usual, faults) for faults in real).excess,
    )
