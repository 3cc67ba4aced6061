"""The diagnoses of a batch, held in columns and made into messages only when they are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import overload

import numpy as np

from fleetdx.batch import Floats
from fleetdx.bayes.beliefs import Beliefs
from fleetdx.bayes.evidence import Answers, Evidence
from fleetdx.bayes.judging import Judge, Verdicts
from fleetdx.bayes.model import Model
from fleetdx.bayes.why import DECIMALS, Explainer, Explanations
from fleetdx.costs import Costs
from fleetdx.messages import Diagnosis, Reason, Verdict, Why
from fleetdx.names import OK, Faults

_LEADING = 5  # hypotheses that a diagnosis always lists
_NOTABLE = 0.01  # and any other from this probability up


@dataclass(frozen=True, repr=False, eq=False)
class Diagnoses(Sequence[Diagnosis]):
    """Each iteration makes fresh messages, which the caller may change."""

    model: Model
    costs: Costs
    name: str | None
    evidence: Evidence
    answers: Answers
    beliefs: Beliefs
    judged: Verdicts
    explainer: Explainer

    @property
    def verdicts(self) -> list[Verdict]:
        return self.judged.verdicts

    @property
    def faults(self) -> list[Faults]:
        return self.judged.faults

    @property
    def reasons(self) -> list[Reason | None]:
        return self.judged.reasons

    @property
    def expected_costs(self) -> Floats:
        return self.judged.expected_costs

    @property
    def probabilities(self) -> Floats:
        """Cases by the model's faults and then `ok`."""
        return self.beliefs.probabilities

    @cached_property
    def explanations(self) -> Explanations:
        """The why of each fault to repair, else of the leading hypothesis."""
        wanted = np.zeros(self.probabilities.shape, bool)
        wanted[:, :-1] = self.judged.repairs
        wanted[np.arange(len(wanted)), self.probabilities.argmax(axis=1)] |= ~wanted.any(axis=1)
        return self.explainer.explain(self.answers, self.probabilities, *np.nonzero(wanted))

    def with_boundaries(
        self, boundary: float | None, independent_boundary: float | None = None
    ) -> "Diagnoses":
        """The same beliefs, judged at other boundaries."""
        model = self.model.with_options(boundary=boundary, independent_boundary=independent_boundary)
        judged = Judge(model, self.costs).verdicts(self.evidence, self.answers, self.beliefs)
        return replace(self, model=model, judged=judged)

    def __len__(self) -> int:
        return len(self.evidence)

    def __iter__(self) -> Iterator[Diagnosis]:
        hypotheses, size = np.array([*self.model.faults, OK], object), len(self)
        explained, strangers = self.explanations, self.evidence.strangers
        whys: list[dict[str, Why]] = [{} for _ in range(size)]
        spelled = self.explainer.whys(explained, self.evidence, self.answers)
        for case, name, why in zip(
            explained.cases.tolist(), hypotheses[explained.hypotheses], spelled, strict=True
        ):
            whys[case][name] = why
        return map(
            Diagnosis,
            self.evidence.ids or [""] * size,
            [1] * size,
            [self.name] * size,
            self.verdicts,
            map(list, self.faults),
            self.reasons,
            self.expected_costs.round(DECIMALS).tolist(),
            self._leading(hypotheses),
            [False] * size,
            whys,
            [list(strangers[case]) if case in strangers else [] for case in range(size)],
        )

    @overload
    def __getitem__(self, at: int) -> Diagnosis: ...
    @overload
    def __getitem__(self, at: slice) -> list[Diagnosis]: ...
    def __getitem__(self, at: int | slice) -> Diagnosis | list[Diagnosis]:
        return self._messages[at]

    @cached_property
    def _messages(self) -> list[Diagnosis]:
        return list(self)

    def _leading(self, hypotheses: np.ndarray) -> list[dict[str, float]]:
        rounded = self.probabilities.round(DECIMALS)
        ranks = np.argsort(-rounded, axis=1, kind="stable")
        cases = np.arange(len(self))[:, None]
        ranked, explained = rounded[cases, ranks], np.zeros(rounded.shape, bool)
        explained[self.explanations.cases, self.explanations.hypotheses] = True
        listed = (ranked >= _NOTABLE) | explained[cases, ranks]
        listed[:, :_LEADING] |= ranked[:, :_LEADING] > 0
        pairs = list(zip(hypotheses[ranks[listed]].tolist(), ranked[listed].tolist(), strict=True))
        ends = listed.sum(axis=1).cumsum().tolist()
        return [dict(pairs[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
