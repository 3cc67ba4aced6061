"""What a model's verdicts cost on cases whose faults are known."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from fleetdx.domain.batch import History
from fleetdx.domain.costs import Bill, Costs, costliest_first
from fleetdx.domain.messages import Verdict
from fleetdx.domain.names import OK, Faults, key, spell_faults, split_known
from fleetdx.domain.wording import money, spell_share
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.evaluation.familiarity import Familiarity
from fleetdx.evaluation.figures import figures
from fleetdx.evaluation.misdiagnoses import Misdiagnosis, MistakeGroup, Specimens, contested
from fleetdx.evaluation.reliability import Band, Reliability

Checked = tuple[Verdict, Faults, Faults]
"""A verdict, the faults that it named and the real ones."""

Histories = History | Iterable[History]
"""A history, whole or a part at a time."""

_CASES_AT_ONCE = 20_000


class FaultFigures(Struct):
    """The `cases` with one fault were `found`, `escalated` or false negatives."""

    cases: int = 0
    found: int = 0
    escalated: int = 0
    false_negatives: int = 0
    false_positives: int = 0
    excess: float = 0.0  # with its share of what people's diagnoses of its cases cost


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
    cost_nothing: float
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
    mistakes: list[MistakeGroup]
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


def evaluate(diagnoser: Diagnoser, history: Histories, *, misdiagnoses: int = 10) -> Evaluation:
    """Diagnose the confirmed cases, price the verdicts, and explain this many of the misdiagnoses."""
    tally = Tally(diagnoser, misdiagnoses)
    for part in parts_of(history):
        tally.add(part)
    return tally.evaluation()


def parts_of(history: Histories) -> Iterator[History]:
    """Parts small enough that their evidence and beliefs take little memory."""
    for whole in [history] if isinstance(history, History) else history:
        rows = range(len(whole))
        for start in rows[::_CASES_AT_ONCE]:
            yield whole if len(rows) <= _CASES_AT_ONCE else whole.take(rows[start : start + _CASES_AT_ONCE])


class Tally:
    """An evaluation while its history is read. It keeps counts, and the few cases that it may explain."""

    def __init__(self, diagnoser: Diagnoser, misdiagnoses: int) -> None:
        self._diagnoser = diagnoser
        self._judged: Counter[Checked] = Counter()
        self._reasons: Counter[str] = Counter()
        self._reliability = Reliability(diagnoser.model.faults)
        self._familiarity = Familiarity(diagnoser)
        self._specimens = Specimens(misdiagnoses)
        self._expected, self._unconfirmed = 0.0, 0

    def add(self, part: History) -> None:
        diagnoser, confirmed = self._diagnoser, part.confirmed()
        self._unconfirmed += len(part) - len(confirmed)
        if not len(confirmed):
            return
        real = truths(confirmed, diagnoser.model.faults)
        found = diagnoser.judge(diagnoser.evidence(confirmed.batch))
        judged = list(zip(found.verdicts, found.faults, real, strict=True))
        self._judged.update(judged)
        self._reasons.update(filter(None, found.reasons))
        self._reliability.add(found.probabilities, real)
        self._familiarity.add(confirmed.batch)
        self._expected += float(found.expected_costs.sum())
        wrong = set(filter(_is_mistake, set(judged)))
        self._specimens.offer(confirmed.batch, ((row, c[1:]) for row, c in enumerate(judged) if c in wrong))

    def evaluation(self) -> Evaluation:
        costs, judged = self._diagnoser.costs, self._judged
        totals: dict[str, Any] = figures(costs.total(judged))
        mix: Counter[Faults] = Counter()
        for (_, _, real), count in judged.items():
            mix[real] += count
        mistakes = _mistakes(judged, costs)
        return Evaluation(
            model=self._diagnoser.name,
            **totals,
            expected_excess=self._expected,
            currency=costs.currency,
            placeholder_prices=costs.placeholder,
            unconfirmed=self._unconfirmed,
            seen_in_training=self._familiarity.seen_in_training,
            reasons=dict(self._reasons.most_common()),
            by_fault=_by_fault(judged, costs),
            mix={spell_faults(faults): count / judged.total() for faults, count in mix.most_common()},
            reliability=self._reliability.bands(),
            mistakes=mistakes,
            misdiagnoses=self._specimens.explained(self._diagnoser, mistakes),
        )


def truths(history: History, known: Sequence[str]) -> list[Faults]:
    """The faults of each confirmed case, spelled as the model spells them."""
    confirmed = [faults for faults in history.faults if faults is not None]
    spelled = {faults: respelled(faults, known) for faults in set(confirmed)}
    return [spelled[faults] for faults in confirmed]


def respelled(faults: Faults, known: Sequence[str]) -> Faults:
    spellings = {key(fault): fault for fault in known}
    return tuple(spellings.get(key(fault), fault) for fault in split_known(faults, spellings))


def _by_fault(judged: Counter[Checked], costs: Costs) -> dict[str, FaultFigures]:
    """As a ledger's report splits and ranks them. `ok` is there only if healthy cases were escalated."""
    bills: dict[str, Bill] = defaultdict(Bill)
    for case, count in judged.items():
        for fault, bill in costs.by_fault(*case).items():
            bills[fault] += bill * count
    return {
        fault: FaultFigures(
            cases=round(bill.cases),
            found=round(bill.cases - bill.escalations - bill.false_negatives),
            escalated=round(bill.escalations),
            false_negatives=round(bill.false_negatives),
            false_positives=round(bill.false_positives),
            excess=bill.excess,
        )
        for fault, bill in costliest_first(bills).items()
        if fault != OK or bill.escalations
    }


def _is_mistake(case: Checked) -> bool:
    verdict, named, real = case
    return verdict != "escalate" and named != real and bool(contested(named, real))


def _mistakes(judged: Counter[Checked], costs: Costs) -> list[MistakeGroup]:
    """Each kind of mistake, costliest first."""
    found = (
        MistakeGroup(*case[1:], count, costs.bill(*case).excess * count)
        for case, count in judged.items()
        if _is_mistake(case)
    )
    return sorted(found, key=lambda mistake: -mistake.excess)
