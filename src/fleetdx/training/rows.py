"""The kinds of rows that training can make, and which it tries."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from fleetdx.bayes.exclusive import Part
from fleetdx.bayes.folding import folded
from fleetdx.bayes.options import Rows
from fleetdx.training.case_rows import case_rows
from fleetdx.training.fitted import fitted
from fleetdx.training.minimised import minimised
from fleetdx.training.profiles import profiles
from fleetdx.training.sample import Sample

Learner = Callable[[Sample, int, np.random.Generator], list[Part]]
_FEW_CASES = 0  # up to which a row for every case is quick enough to weigh


def candidates(asked: Rows, cases: int) -> list[tuple[Rows, ...]]:
    """The mixes of rows to choose from. The first holds every kind, and stays unless another is cheaper."""
    if asked != "auto":
        return [(asked,)]
    mixes: list[tuple[Rows, ...]] = [("minimised", "fitted"), ("minimised",), ("fitted",)]
    return [("minimised", "fitted", "cases"), *mixes] if cases <= _FEW_CASES else mixes


def cap(asked: Rows) -> float:
    """Folded cells are 0 and 1, and need a cap to bear a mismatch. Under a tiny one, a tree has one path."""
    return 0.01 if asked == "folded" else 1e-15


def _minimised(sample: Sample, tables: int, rng: np.random.Generator) -> list[Part]:
    """Half cut where it is best and half at the best of a few chance cuts; calibration weighs the halves."""
    halves = (tables - tables // 2, 0), (tables // 2, 4)
    return [minimised(sample, trees, cuts_tried, rng) for trees, cuts_tried in halves if trees]


def _folded(sample: Sample, tables: int, rng: np.random.Generator) -> list[Part]:
    table, named = folded(profiles(sample)[1], sample.named), sample.named
    hypotheses = [*((fault,) for fault in named.faults), ()]
    return [
        replace(table, outcomes=np.array([named.names.index(hypotheses[h]) for h in table.outcomes], "i4"))
    ]


LEARNERS: dict[Rows, Learner] = {
    "minimised": _minimised,
    "fitted": lambda sample, _, rng: [fitted(sample, rng)],
    "cases": lambda sample, _, rng: [case_rows(sample, rng)],
    "folded": _folded,
}
