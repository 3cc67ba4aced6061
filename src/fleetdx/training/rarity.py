"""Leaving out what is too rare to learn from, so that a few odd cases cannot make training huge.

Memory and time grow with cases times names. A history with few names of a kind keeps them all.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from heapq import nsmallest
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.names import Faults, key

_Name = TypeVar("_Name", str, Faults)
_FEWEST_CASES = 3  # in which a name must be seen, once there are more than a few of its kind
_FEW_READINGS, _FEW_CODES, _FEW_FAULTS = 256, 1024, 128
_MOST_OUTCOMES = 512
_CELLS_PER_VALUE = 16  # beyond the few, columns are added only while so much of the table is filled


class Learnable(NamedTuple):
    """In `history`, a case with a fault that is too rare counts as unconfirmed."""

    history: History
    kept: NDArray[np.bool_]  # by case that was confirmed: whether it still is
    notes: dict[str, str]


def learnable(history: History) -> Learnable:
    batch, notes = history.batch, dict[str, str]()
    if len(batch.names) > _FEW_READINGS:
        names = common_readings(dict(zip(batch.names, _filled(batch), strict=True)), len(batch))
        notes |= rare_readings(len(batch.names) - len(names))
        batch = with_only(batch, names)
    seen = Counter(code for codes in batch.codes or () for code in codes or ())
    if len(common := _common(seen, len(batch), _FEW_CODES)) < len(seen):
        notes["rare codes"] = f"set aside: {len(seen) - len(common):,} that hardly any case has"
        codes = [codes and [code for code in codes if code in common] for codes in batch.codes or ()]
        batch = replace(batch, codes=codes)
    outcomes = _common_outcomes(Counter(faults for faults in history.faults if faults is not None))
    kept = np.array([faults in outcomes for faults in history.faults if faults is not None], bool)
    if not kept.all():
        notes["rare faults"] = f"set aside: {(~kept).sum():,} cases whose faults hardly any other case has"
    faults = [faults if faults in outcomes else None for faults in history.faults]
    return Learnable(replace(history, batch=batch, faults=faults), kept, notes)


def common_readings(counts: Mapping[str, int], cases: int) -> set[str]:
    """The readings to learn from, given how many of the cases have each.

    >>> common_readings({"oil": 1000} | {f"stray {n}": 2 for n in range(300)}, 1000)
    {'oil'}
    """
    most = max(_FEW_READINGS, _CELLS_PER_VALUE * sum(counts.values()) // max(cases, 1))
    return _commonest({name: counts[name] for name in _common(counts, cases, _FEW_READINGS)}, most)


def rare_readings(count: int) -> dict[str, str]:
    """The note on so many readings that were left out."""
    return {"rare readings": f"set aside: {count:,} that hardly any case has"} if count else {}


def with_only(batch: Batch, names: set[str]) -> Batch:
    columns = [column for column, name in enumerate(batch.names) if name in names]
    if len(columns) == len(batch.names):
        return batch
    return replace(
        batch,
        names=[batch.names[column] for column in columns],
        numbers=batch.numbers[:, columns],
        texts={new: batch.texts[old] for new, old in enumerate(columns) if old in batch.texts},
        confidences={
            new: batch.confidences[old] for new, old in enumerate(columns) if old in batch.confidences
        },
    )


def _filled(batch: Batch) -> list[int]:
    filled = ~np.isnan(batch.numbers)
    for column, texts in batch.texts.items():
        filled[:, column] |= texts.indices >= 0
    for column, confidences in batch.confidences.items():
        filled[:, column] |= ~np.isnan(confidences)
    counts: list[int] = filled.sum(axis=0).tolist()
    return counts


def _common_outcomes(outcomes: Counter[Faults]) -> set[Faults]:
    """Spellings of one fault are counted together."""
    keys = {outcome: tuple(sorted(map(key, outcome))) for outcome in outcomes}
    faults, sets = Counter[str](), Counter[Faults]()
    for outcome, cases in outcomes.items():
        faults.update(dict.fromkeys(keys[outcome], cases))
        sets[keys[outcome]] += cases
    common = _common(faults, outcomes.total(), _FEW_FAULTS)
    kept = _commonest({one: cases for one, cases in sets.items() if common.issuperset(one)}, _MOST_OUTCOMES)
    return {outcome for outcome in outcomes if keys[outcome] in kept}


def _common(counts: Mapping[str, int], cases: int, few: int) -> set[str]:
    fewest = min(_FEWEST_CASES, cases / 2) if len(counts) > few else 0
    return {name for name, count in counts.items() if count >= fewest}


def _commonest(counts: Mapping[_Name, int], most: int) -> set[_Name]:
    return set(nsmallest(most, counts, key=lambda name: (-counts[name], name)))
