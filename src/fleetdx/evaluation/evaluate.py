"""What a model's verdicts cost on cases whose faults are known."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import islice, zip_longest
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from fleetdx.batch import Batch, History
from fleetdx.bayes.diagnoser import Diagnoser
from fleetdx.costs import Costs
from fleetdx.evaluation.figures import figures
from fleetdx.evaluation.misdiagnoses import Misdiagnosis, Mistake, contested, whys
from fleetdx.evaluation.reliability import Band, Reliability
from fleetdx.evaluation.wording import money, spell_share
from fleetdx.messages import Verdict
from fleetdx.names import Faults, key, spell_faults

Checked = tuple[Verdict, Faults, Faults]
"""A verdict, the faults that it named and the real ones."""

_CASES_AT_ONCE = 20_000


class FaultFigures(Struct):
    """The `cases` with one fault were `found`, `escalated` or false negatives."""

    cases: int = 0
    found: int = 0
    escalated: int = 0
    false_negatives: int = 0
    false_positives: int = 0
    excess: float = 0.0  # without the diagnosis of the case as a whole, which belongs to no one fault


class Evaluation(Struct, kw_only=True):
    """One model on one history. Its fields are those of `fleetdx evaluate --json`."""

    model: str | None
    trained_on: str | None = None  # with `tested_on`, the parts of a split history
    tested_on: str | None = None
    cases: int
    cost_perfect: float
    cost_human: float
    cost: float
    cost_share: float | None
    savings: float
    false_positives: int
    false_negatives: int
    escalations: int
    wasted_repairs: float
    misses: float
    human_diagnoses: float
    expected_excess: float  # what the model foresaw for `cost - cost_perfect`
    currency: str | None
    placeholder_prices: bool
    unconfirmed: int  # cases left out for want of an outcome
    seen_in_training: bool
    reasons: dict[str, int]
    by_fault: dict[str, FaultFigures]
    mix: dict[str, float]  # each outcome's share of the cases
    reliability: list[Band]
    mistakes: list[Mistake]
    misdiagnoses: list[Misdiagnosis]

    @property
    def title(self) -> str:
        split = self.trained_on and f"{self.trained_on} → {self.tested_on}"
        return ": ".join(filter(None, (self.model, split))) or "the model"

    def to_dict(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])

    def __getitem__(self, field: str) -> Any:
        return self.to_dict()[field]

    def __repr__(self) -> str:
        return (
            f"<Evaluation of {self.cases:,} cases: cost {money(self.cost)}, "
            f"all human {money(self.cost_human)}, cost_share {spell_share(self.cost_share)}>"
        )


def evaluate(
    diagnoser: Diagnoser,
    history: History,
    *,
    misdiagnoses: int = 10,
    progress: Callable[[float, str], None] = lambda done, doing: None,
) -> Evaluation:
    """Diagnose the confirmed cases, price the verdicts, and explain this many of the misdiagnoses."""
    confirmed, costs = history.confirmed(), diagnoser.costs
    real = truths(confirmed, diagnoser.model.faults)
    judged: list[Checked] = []
    reasons: Counter[str] = Counter()
    reliability = Reliability(diagnoser.model.faults)
    expected = 0.0
    for start in range(0, len(real), _CASES_AT_ONCE):
        progress(start / len(real), "Diagnosing")
        rows = range(len(real))[start : start + _CASES_AT_ONCE]
        found = diagnoser.judge(diagnoser.evidence(confirmed.batch.take(rows)))
        truth = real[rows.start : rows.stop]
        judged += zip(found.verdicts, found.faults, truth, strict=True)
        reasons.update(filter(None, found.reasons))
        reliability.add(found.probabilities, truth)
        expected += float(found.expected_costs.sum())
    totals: dict[str, Any] = figures(costs.total(judged))
    grouped = _mistakes(judged, costs)
    return Evaluation(
        model=diagnoser.name,
        **totals,
        expected_excess=expected,
        currency=costs.currency,
        placeholder_prices=costs.placeholder,
        unconfirmed=len(history) - len(confirmed),
        seen_in_training=seen_in_training(diagnoser, confirmed.batch),
        reasons=dict(reasons.most_common()),
        by_fault=_by_fault(judged, costs),
        mix={spell_faults(faults): count / len(real) for faults, count in Counter(real).most_common()},
        reliability=reliability.bands(),
        mistakes=[mistake for mistake, _ in grouped],
        misdiagnoses=_explained(diagnoser, confirmed.batch, grouped, misdiagnoses),
    )


def seen_in_training(diagnoser: Diagnoser, batch: Batch) -> bool:
    """Whether cases that share an id with the model's examples also share their readings."""
    if (examples := diagnoser.model.examples) is None:
        return False
    kept = {case_id: at for at, case_id in enumerate(examples.ids)}
    rows = [row for row, case_id in enumerate(batch.ids) if case_id in kept]
    here, there = (
        diagnoser.evidence(batch.take(rows)).values,
        examples.values[[kept[batch.ids[r]] for r in rows]],
    )
    return bool(rows) and bool(np.isclose(here, there, equal_nan=True).all(axis=1).mean() > 0.9)


def truths(history: History, known: Sequence[str]) -> list[Faults]:
    """The faults of each confirmed case, spelled as the model spells them."""
    confirmed = [faults for faults in history.faults if faults is not None]
    spelled = {faults: respelled(faults, known) for faults in set(confirmed)}
    return [spelled[faults] for faults in confirmed]


def respelled(faults: Faults, known: Sequence[str]) -> Faults:
    spellings = {key(fault): fault for fault in known}
    return tuple(spellings.get(key(fault), fault) for fault in faults)


def _by_fault(judged: list[Checked], costs: Costs) -> dict[str, FaultFigures]:
    by_fault: dict[str, FaultFigures] = defaultdict(FaultFigures)
    for (verdict, named, real), count in Counter(judged).items():
        for fault, bill in costs.charges(verdict, named, real).items():
            if fault is not None:
                row = by_fault[fault]
                row.cases += count * (fault in real)
                row.found += count * (fault in real and fault in named)
                row.escalated += count * (verdict == "escalate")
                row.false_negatives += count * int(bill.false_negatives)
                row.false_positives += count * int(bill.false_positives)
                row.excess += count * bill.excess
    return dict(sorted(by_fault.items(), key=lambda item: (-item[1].excess, -item[1].cases, item[0])))


def _mistakes(judged: list[Checked], costs: Costs) -> list[tuple[Mistake, list[int]]]:
    """Each kind of mistake with the rows of its cases, costliest first."""
    rows: dict[Checked, list[int]] = defaultdict(list)
    for row, case in enumerate(judged):
        rows[case].append(row)
    found = [
        (Mistake(named, real, len(at), costs.bill(verdict, named, real).excess * len(at)), at)
        for (verdict, named, real), at in rows.items()
        if verdict != "escalate" and contested(named, real)
    ]
    return sorted(found, key=lambda group: -group[0].excess)


def _explained(
    diagnoser: Diagnoser, batch: Batch, grouped: list[tuple[Mistake, list[int]]], limit: int
) -> list[Misdiagnosis]:
    """A case of each kind of mistake in turn, so that a few show the range."""
    turns = zip_longest(*([(mistake, row) for row in rows] for mistake, rows in grouped))
    picked = list(islice((pick for turn in turns for pick in turn if pick), limit))
    cases = batch.take([row for _, row in picked]).cases()
    return [
        Misdiagnosis(
            case.case_id,
            m.named,
            m.real,
            m.excess / m.cases,
            whys(diagnoser, case, contested(m.named, m.real)),
        )
        for (m, _), case in zip(picked, cases, strict=True)
    ]
