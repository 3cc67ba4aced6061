"""A model and prices, ready to diagnose."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Batch, Floats
from fleetdx.domain.costs import DEFAULT_COSTS, Costs
from fleetdx.domain.errors import NotFoundError
from fleetdx.domain.messages import Case, Diagnosis, Why
from fleetdx.domain.names import OK, clean_codes, key
from fleetdx.engine.diagnoses import DiagnosedBatch
from fleetdx.engine.json_lines import JsonWriter
from fleetdx.engine.methods.selection import weighing
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.event import Event
from fleetdx.engine.readings.evidence import Answers, Evidence, Reader
from fleetdx.engine.readings.features import Features
from fleetdx.engine.readings.reading import UNKNOWN
from fleetdx.engine.tables.flat import FlatTable, FlatWeigher
from fleetdx.engine.tables.parts import weigher
from fleetdx.engine.verdict.stage import Circumstances, VerdictStage
from fleetdx.engine.why.explainer import Explainer
from fleetdx.engine.why.leading import UNIT, WHY, units
from fleetdx.engine.why.unexplained import Leftovers


class Step(NamedTuple):
    """An event as it is applied, and the rows' weights after it."""

    event: Event
    confidence: float
    weights: Floats


class Diagnoser:
    """Safe to share between threads. `name` is what its diagnoses give as their model."""

    def __init__(self, model: Model, costs: Costs = DEFAULT_COSTS, name: str | None = "local") -> None:
        self.model, self.costs, self.name = model, costs, name
        self.reader = Reader(
            model.asked,
            model.ignored,
            skip_other_labels=model.is_trained,
            relations=model.related,
            from_sensors=model.looks is None,
        )
        self._features = Features(model.settings.catalogue) if model.settings.catalogue else None
        self._critical = frozenset(clean_codes(costs.critical_codes))
        self._weighing, self._stage = weighing(model), VerdictStage(model, costs)
        self._explainer = Explainer(self._weighing, model)
        self._leftovers = Leftovers(model, self._explainer)
        self._writer = JsonWriter([*model.faults, OK])

    def diagnose(self, cases: Batch | Sequence[Case]) -> DiagnosedBatch:
        """Each case's verdict, with its why."""
        diagnoses = self.judge(self.evidence(cases))
        _ = diagnoses.explanations
        return diagnoses

    def evidence(self, cases: Batch | Sequence[Case]) -> Evidence:
        feed = self._explainer.feed
        if not (self._features or feed or isinstance(cases, Batch)):
            return self.reader.evidence_of(cases, self._critical)
        batch = cases if isinstance(cases, Batch) else Batch.of(cases, self.reader.knows)
        expanded = self._features.expanded(batch) if self._features else batch
        evidence = self.reader.evidence(expanded, self._critical)
        evidence.context = feed.context_of(batch) if feed else None
        return evidence

    def judge(
        self, evidence: Evidence, answers: Answers | None = None, circumstances: Circumstances | None = None
    ) -> DiagnosedBatch:
        """Each case's verdict. The whys are worked out only if they are read."""
        answers = answers or self.reader.answers(evidence)
        beliefs = self._weighing.believe(answers)
        judged = self._stage.verdicts(evidence, answers, beliefs, circumstances)
        found = evidence, answers, beliefs, judged
        telling = self._explainer, self._leftovers, self._writer
        return DiagnosedBatch(self.model, self.costs, self.name, *found, *telling)

    def why(self, case: Case, hypothesis: str) -> tuple[float, Why]:
        """The probability of any fault, or of `ok`, and how it came about."""
        known = [key(name) for name in (*self.model.faults, OK)]
        if key(hypothesis) not in known:
            raise NotFoundError(f"the model has never seen the fault `{hypothesis}`")
        judged, at = self.judge(self.evidence([case])), known.index(key(hypothesis))
        (why,) = self._whys(judged, [at])
        return units(judged.probabilities[0, at]) / UNIT, why

    def _whys(self, judged: DiagnosedBatch, hypotheses: Sequence[int]) -> list[Why]:
        """Those of the first case."""
        whys = np.zeros(len(hypotheses), WHY)
        whys["hypothesis"] = hypotheses
        judged.explanations = self._explainer.explain(
            judged.answers, judged.judged.residuals, judged.probabilities, whys
        )
        return list(next(iter(judged)).why.values())

    def table_probabilities(self, evidence: Evidence, table: int = 0) -> Floats:
        """Cases by hypotheses: what one table gives by the formula alone, before any calibration."""
        model, (part, outcomes) = self.model, self.model.part(table)
        shares = weigher(part, model.asked, model.options.cap).shares(self.reader.answers(evidence))
        naming = [[*(fault in outcome for fault in model.faults), not outcome] for outcome in outcomes]
        probabilities: Floats = shares @ np.array(naming, np.float64)
        return probabilities

    def steps(self, case: Case, table: int = 0) -> Iterator[Step]:
        """The formula on one table, an event at a time. Unknown events are skipped."""
        model, rows = self.model, self.model.table(table)
        flat = FlatTable.of(rows, model.asked, [0] * len(rows.rows))
        answers, weights = self.reader.answers(self.evidence([case])), flat.weights
        for at, high, confidence, logs in FlatWeigher(flat, model.asked, model.options.cap).steps(answers):
            reading, weights = model.asked[at], weights * np.exp(logs)
            if reading.kind == "label" and high != UNKNOWN:
                label = [*reading.labels, "another"][answers.bins[0, at]]
                yield Step(Event(reading.name, "=", label), confidence, weights)
            else:
                yield Step(reading.event(high), confidence, weights)

    def warm_up(self) -> None:
        """Compile the kernels, or load them, and prepare each hypothesis's why, before a case waits on it."""
        self._whys(self.diagnose([Case("")]), range(len(self.model.faults) + 1))


def undiagnosed(case: Case, costs: Costs, revision: int = 1) -> Diagnosis:
    """The diagnosis of any case while there is no model."""
    return Diagnosis(
        case_id=case.case_id,
        revision=revision,
        model=None,
        verdict="escalate",
        faults=[],
        reason="no_model",
        expected_cost=float(costs.diagnose),
        probabilities={},
        audit=False,
        why={},
        unknown_readings=[],
        asset=case.asset,
        time=case.time,
    )
