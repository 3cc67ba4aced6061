"""Models learned on folds, and what they cost on the cases that each did not see."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.domain.names import Faults
from fleetdx.engine.compiled import Bins, Ints
from fleetdx.engine.methods.selection import weighing
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import RowKind
from fleetdx.engine.readings.evidence import CERTAIN, Answers, Evidence
from fleetdx.engine.tables.parts import Weigher, weigher
from fleetdx.engine.verdict.stage import VerdictStage
from fleetdx.evaluation.verdicts import NamedVerdict, excess_costs
from fleetdx.training.tuning import Work


class Cases(NamedTuple):
    """Cases to try the folds' models on. Their weights sum to 1."""

    bins: Bins
    folds: Ints
    faults: Sequence[Faults]
    weights: Floats

    def take(self, rows: Ints, stands_for: Floats | float = 1.0) -> "Cases":
        weights = self.weights[rows] * stands_for
        return Cases(
            self.bins[rows], self.folds[rows], [self.faults[at] for at in rows], weights / weights.sum()
        )


class Tried(NamedTuple):
    verdicts: list[NamedVerdict]
    excess: Floats  # over perfect diagnosis
    surprise: Floats  # at the symptoms that the verdict leaves unexplained
    doubt: Floats  # of the verdict


@dataclass(frozen=True)
class Fold:
    """`model` holds what the other folds taught; `kinds` says which kind of rows each of its parts is."""

    model: Model
    kinds: list[RowKind]
    weighers: list[Weigher]

    @classmethod
    def of(cls, model: Model, kinds: list[RowKind]) -> "Fold":
        ready = [weigher(part, model.asked, model.options.cap) for part in model.parts]
        return cls(model, kinds, ready)

    def with_only(self, kinds: Sequence[RowKind]) -> Model:
        parts = zip(self.kinds, self.model.parts, strict=True)
        return replace(self.model, parts=[part for kind, part in parts if kind in kinds])

    def only(self, kinds: Sequence[RowKind]) -> list[Weigher]:
        return [ready for kind, ready in zip(self.kinds, self.weighers, strict=True) if kind in kinds]


class Trial:
    def __init__(self, folds: dict[int, Fold], costs: Costs) -> None:
        self.folds, self.costs = folds, costs

    def shares(self, cases: Cases) -> dict[RowKind, list[Floats]]:
        """For each kind of rows and each of its parts: cases by outcomes, held out."""
        first = next(iter(self.folds.values()))
        shares = [np.zeros((len(cases.bins), part.width)) for part in first.model.parts]
        for fold, rows in self._pieces(cases):
            for whole, ready in zip(shares, fold.weighers, strict=True):
                whole[rows] = ready.shares(Answers(cases.bins[rows]))
        return {
            kind: [s for k, s in zip(first.kinds, shares, strict=True) if k == kind] for kind in first.kinds
        }

    def run(self, cases: Cases, kinds: Sequence[RowKind], settled: Callable[[Model], Model]) -> Tried:
        """Diagnose each case with its fold's model, once `settled` has given that the choices so far."""
        verdicts: list[NamedVerdict] = [("escalate", ())] * len(cases.bins)
        surprise, doubt = np.zeros((2, len(cases.bins)))
        for fold, rows in self._pieces(cases):
            model, answers = settled(fold.model), Answers(cases.bins[rows])
            beliefs = weighing(model, fold.only(kinds)).believe(answers)
            judged = VerdictStage(model, self.costs).verdicts(Evidence(CERTAIN), answers, beliefs)
            surprise[rows], doubt[rows] = judged.misfit.surprise, judged.doubts
            for row, verdict, faults in zip(rows.tolist(), judged.verdicts, judged.faults, strict=True):
                verdicts[row] = verdict, faults
        return Tried(verdicts, excess_costs(self.costs, verdicts, cases.faults), surprise, doubt)

    def _pieces(self, cases: Cases) -> Iterator[tuple[Fold, Ints]]:
        for at, fold in self.folds.items():
            rows = np.flatnonzero(cases.folds == at)
            step = Work.cells // (cases.bins.shape[1] + len(fold.model.outcomes))
            for start in range(0, len(rows), step):
                yield fold, rows[start : start + step]
