"""The unknown reading that is most worth taking.

Similar cases show which readings would tell the likely outcomes apart, and give their likely answers.
The model then judges the case with each answer, and the fall in expected cost is what the check saves.
"""

import numpy as np
from msgspec import Struct

from fleetdx.advice.likely_answers import LikelyAnswers
from fleetdx.domain.batch import Floats
from fleetdx.domain.names import key
from fleetdx.engine.compiled import Ints
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.readings.evidence import Evidence

_ANSWERS = 4  # equally likely ones, for each reading that is priced up
_SLAB = 128  # cases at a time, which bounds memory


class NextCheck(Struct, frozen=True, gc=False):
    """`saving` is net of `cost`. It is 0 for a free check that narrows the case but cannot settle it."""

    reading: str
    saving: float
    cost: float


def next_checks(diagnoser: Diagnoser, evidence: Evidence) -> list[NextCheck | None]:
    """For each case, the reading to take next, or None where none is worth its cost."""
    checks: list[NextCheck | None] = [None] * len(evidence)
    incomplete = np.flatnonzero(np.isnan(evidence.values).any(axis=1))
    for start in range(0, len(incomplete), _SLAB):
        cases = incomplete[start : start + _SLAB]
        for case, check in zip(cases.tolist(), _best(diagnoser, evidence.take(cases)), strict=True):
            checks[case] = check
    return checks


def _best(diagnoser: Diagnoser, evidence: Evidence) -> list[NextCheck | None]:
    model, now, prices = diagnoser.model, diagnoser.judge(evidence), _prices(diagnoser)
    likely = LikelyAnswers.of(diagnoser, now)
    # A reading that the model hardly uses cannot move it, whatever the reading shows.
    promise = likely.separation() * np.sqrt(model.fit.importance)
    if model.looks:  # nobody can go and take a summary of the past
        promise *= [reading.name not in model.looks.sensors for reading in model.readings]
    cases, readings = _shortlist(promise, prices)
    if not len(cases):
        return [None] * len(evidence)
    copies, asked = cases.repeat(_ANSWERS), readings.repeat(_ANSWERS)
    what_if = now.answers.take(
        copies
    )  # the reading's relations stay unknown: a neighbour's value would break them
    what_if.bins[np.arange(len(asked)), asked] = likely.answers(cases, readings, _ANSWERS).ravel()
    then = diagnoser.judge(evidence.take(copies), what_if).expected_costs.reshape(-1, _ANSWERS).mean(axis=1)
    savings = (np.maximum(now.expected_costs[cases] - then, 0) - prices[readings]).round(5)
    best: list[NextCheck | None] = [None] * len(evidence)
    for case, reading, saving in zip(cases.tolist(), readings.tolist(), savings.tolist(), strict=True):
        if saving > (other.saving if (other := best[case]) else -1e-9):
            best[case] = NextCheck(model.readings[reading].name, abs(saving), float(prices[reading]))
    return best


def _prices(diagnoser: Diagnoser) -> Floats:
    priced = {key(name): price for name, price in diagnoser.costs.checks.items()}
    readings = diagnoser.model.readings
    return np.array([priced.get(key(r.name), 0.0) for r in readings]) if priced else np.zeros(len(readings))


def _shortlist(promise: Floats, prices: Floats) -> tuple[Ints, Ints]:
    """Pairs of a case and a reading: those for which no reading is both more promising and no dearer."""
    listed, to_beat = np.zeros(promise.shape, bool), np.zeros(len(promise))
    cases = np.arange(len(promise))
    for price in np.unique(prices):
        best = np.where(prices == price, promise, 0).argmax(axis=1)
        better = (promise[cases, best] > to_beat) & (prices[best] == price)
        listed[cases[better], best[better]] = True
        to_beat[better] = promise[cases, best][better]
    found = np.nonzero(listed)
    return found[0], found[1]
