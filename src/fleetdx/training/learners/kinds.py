"""The kinds of rows that training can make, and which it tries."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from msgspec import structs

from fleetdx.engine.model.options import RowKind
from fleetdx.engine.tables.folding import folded
from fleetdx.engine.tables.outcomes import Outcomes
from fleetdx.engine.tables.parts import Part
from fleetdx.training.learners.boosted import boosted
from fleetdx.training.learners.case_rows import case_rows
from fleetdx.training.learners.logistic import fitted_rows, linear_rows
from fleetdx.training.learners.minimised import minimised
from fleetdx.training.samples.profiles import profiles
from fleetdx.training.samples.sample import Sample
from fleetdx.training.tuning import Choosing, Splits

Mix = tuple[RowKind, ...]
BLEND: Mix = ("minimised", "boosted", "fitted", "linear")


class Learner(Protocol):
    """Turns confirmed cases into tables. Each part that it returns gets its own weight in the blend."""

    def __call__(self, sample: Sample, tables: int, rng: np.random.Generator, /) -> Sequence[Part]:
        """`tables` is how many trees to grow. It must return as many parts for any sample of a history."""
        ...


def candidates(asked: RowKind, sample: Sample) -> list[Mix]:
    """The mixes of rows to choose from. The first stays unless another is cheaper beyond noise."""
    if asked != "auto":
        return [(asked,)]
    sizes = sample.named.naming[:, :-1].sum(axis=1)
    together = sample.totals @ (sizes > 1) > Choosing.together * sample.totals @ (sizes > 0)
    return (
        [BLEND, ("per-fault",)] if together and len(sample.named.faults) <= Choosing.most_faults else [BLEND]
    )


def cap(asked: RowKind) -> float:
    """Folded cells are 0 and 1, and need a cap to bear a mismatch. Under a tiny one, a tree has one path."""
    return 0.01 if asked == "folded" else 1e-15


def _minimised(sample: Sample, tables: int, rng: np.random.Generator) -> list[Part]:
    """A random forest, and as many extremely randomised trees.

    The second half asks about no relation, so it stands unknown readings better.
    """
    halves = (
        (sample, tables - tables // 2, Splits.cuts),
        (sample.unrelated(), tables // 2, Splits.chance_cuts),
    )
    return [minimised(taught, trees, cuts_tried, rng) for taught, trees, cuts_tried in halves if trees]


def _per_fault(sample: Sample, tables: int, rng: np.random.Generator) -> list[Part]:
    """Every combination weighs the same, lest a common one teach that its faults are signs of each other."""
    weights = sample.weights / sample.totals[sample.outcomes]
    sample, parts = replace(sample, weights=weights / weights.mean()), list[Part]()
    each = max(tables // len(sample.named.faults), min(tables, 16))
    for fault, present in zip(sample.named.faults, sample.named.naming.T, strict=False):
        of_fault = replace(
            sample, named=Outcomes([(fault,), ()]), outcomes=(~present[sample.outcomes]).astype(np.int64)
        )
        parts += [*_minimised(of_fault, each, rng), fitted_rows(of_fault, rng)]
    return parts


def _folded(sample: Sample, tables: int, rng: np.random.Generator) -> list[Part]:
    table, named = folded(profiles(sample)[1], sample.named), sample.named
    hypotheses = [*((fault,) for fault in named.faults), ()]
    outcomes = np.array([named.names.index(hypotheses[at]) for at in table.outcomes], np.int32)
    return [structs.replace(table, outcomes=outcomes, width=len(named))]


LEARNERS: dict[RowKind, Learner] = {
    "minimised": _minimised,
    "fitted": lambda sample, _, rng: [fitted_rows(sample, rng)],
    "linear": lambda sample, _, rng: [linear_rows(sample, rng)],
    "boosted": lambda sample, tables, rng: [boosted(sample, tables, rng)],
    "per-fault": _per_fault,
    "cases": lambda sample, _, rng: [case_rows(sample, rng)],
    "folded": _folded,
}
