"""Columns that were written once the answer was known, such as a repair's cost or the part that was fitted.

A decisive sensor predicts the outcome just as well, so prediction alone proves nothing. A column must also
have a workshop's name, or values of a shape that a measurement does not have.
"""

import re

import numpy as np

from fleetdx.training.leaks import headers
from fleetdx.training.leaks.values import (
    ENOUGH_CASES,
    FEWEST_OF_AN_OUTCOME,
    NEARLY_ALL,
    ColumnValues,
    KnownFaults,
)

SOME, MUCH = 0.15, 0.5  # of the outcomes' variance
_SMALL_COUNT = 20
_FAULT_CODE = re.compile(r"\W*([PBCU][0-3][0-9A-F]{3}\b|SPN)", re.IGNORECASE)


def gives_the_answer(column: ColumnValues, known: KnownFaults, *, alone: bool) -> str | None:
    """Why the column seems to, if it does. One that is `alone` in its history is meant as a reading."""
    if column.is_named(headers.PAST):
        return None
    if column.is_named(headers.WORKSHOP) and known.most_told_by(column.ranges) >= SOME:
        return "it is named like a record of the repair, and tells what was found"
    if len(column.filled) < ENOUGH_CASES or is_a_report(column):
        return None
    if _is_filled_for_faults(column, known):
        return "it is filled in only where a fault was found"
    if column.is_named(headers.MEASURE) or alone:
        return None
    if column.is_named(headers.PERHAPS_WORKSHOP) and _tells_much(column, known):
        return "it is named like a record of the repair, and tells what was found"
    if _names_the_fault(column, known):
        return "it names the fault that was found"
    if _is_zero_when_healthy(column, known):
        return "like a cost, it is 0 just where nothing was wrong"
    if _restates_the_outcome(column, known):
        return "each of its values stands for one outcome"
    return None


def is_a_report(column: ColumnValues) -> bool:
    """Whether it holds a machine's codes or a driver's complaints, which may well be decisive."""
    return column.is_named(headers.REPORT) or column.share_like(_FAULT_CODE) > 0.5


def _tells_much(column: ColumnValues, known: KnownFaults) -> bool:
    return max(known.told_by(column.ranges), known.health_told_by(column.ranges)) >= MUCH


def _is_filled_for_faults(column: ColumnValues, known: KnownFaults) -> bool:
    """A flag or a symptom may be blank for none, and a machine stores a freeze frame with each code."""
    filled, healthy = column.filled, ~known.faulty
    if healthy.sum() < FEWEST_OF_AN_OUTCOME or np.mean(~filled[healthy]) < NEARLY_ALL:
        return False
    if known.health_told_by(filled.astype(np.int64)) < MUCH or column.distinct < 2:
        return False
    if not column.is_named(headers.MEASURE):
        return True
    return column.is_numeric and bool(known.coded[filled].mean() < NEARLY_ALL)


def _names_the_fault(column: ColumnValues, known: KnownFaults) -> bool:
    if column.is_numeric:
        return False
    said = [f" {headers.words(text)} " for text in (*column.texts, "")]
    names = [[f" {headers.words(fault)} " for fault in outcome] for outcome in known.outcomes]
    cases = zip(column.text_of.tolist(), known.of_case.tolist(), strict=True)
    named = np.array([any(name.strip() and name in said[text] for name in names[at]) for text, at in cases])
    return bool(named[known.faulty].mean() > 0.5) and _tells_much(column, known)


def _is_zero_when_healthy(column: ColumnValues, known: KnownFaults) -> bool:
    """A measurement that is 0 on a healthy machine answers to one fault, unless it counts mishaps."""
    spent = column.numbers > 0
    if known.faulty.all() or np.mean(spent == known.faulty) < NEARLY_ALL:
        return False
    return (
        np.mean(column.numbers[~known.faulty] == 0) >= NEARLY_ALL
        and spent[known.faulty].mean() >= NEARLY_ALL
        and known.faults_among(spent) >= 2
        and column.distinct > 2
        and not (column.is_whole and np.median(column.numbers[spent]) <= _SMALL_COUNT)
    )


def _restates_the_outcome(column: ColumnValues, known: KnownFaults) -> bool:
    """One symptom may tell a fault or two. A column that tells every one of several is their list."""
    if known.faults_among(column.filled) < 3 or column.is_named(headers.KIND_OF_MACHINE):
        return False
    if column.is_numeric and column.distinct > 2 * len(known.outcomes):
        return False
    return known.told_by(column.groups) >= NEARLY_ALL
