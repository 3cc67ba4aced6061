"""A model's verdicts on confirmed cases, and what each costs."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from fleetdx.domain.batch import Batch, Floats
from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Verdict
from fleetdx.domain.names import Faults
from fleetdx.engine.compiled import Ints
from fleetdx.engine.diagnoser import Diagnoser

_PAGE = 5000

NamedVerdict = tuple[Verdict, Faults]


def verdicts_of(diagnoser: Diagnoser, batch: Batch, rows: Ints) -> list[NamedVerdict]:
    """Of the cases at these positions, worked out a page at a time."""
    verdicts: list[NamedVerdict] = []
    for start in range(0, len(rows), _PAGE):
        judged = diagnoser.judge(diagnoser.evidence(batch.take(rows[start : start + _PAGE])))
        verdicts += zip(judged.verdicts, judged.faults, strict=True)
    return verdicts


def excess_costs(costs: Costs, verdicts: Iterable[NamedVerdict], real: Iterable[Faults | None]) -> Floats:
    """Each confirmed case's cost over the perfect one."""

    @cache
    def excess(judged: NamedVerdict, faults: Faults) -> float:
        return costs.bill(*judged, faults).excess

    return np.array([excess(*case) for case in zip(verdicts, real, strict=True)], dtype=np.float64)
