"""Prices, and the one piece of code that charges a verdict against what was really wrong."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct
from msgspec.structs import replace

from fleetdx.domain.messages import Verdict
from fleetdx.domain.names import OK, Faults, key
from fleetdx.domain.sums import Sums

Price = Annotated[float, Meta(ge=0, le=1e12)]
PLACEHOLDER_UNIT, UNNAMED_UNIT = "placeholder", "unnamed"


class FaultCosts(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One fault's own prices. `diagnose` comes on top of the case's."""

    repair: Price | None = None
    miss: Price | None = None
    diagnose: Price = 0.0


class Prices(NamedTuple):
    repair: float
    miss: float
    diagnose: float


class Bill(Sums, frozen=True):
    """Plain sums over cases. The cost is the perfect cost and three kinds of excess."""

    cases: float = 0
    cost_perfect: float = 0.0
    cost_human: float = 0.0
    wasted_repairs: float = 0.0
    misses: float = 0.0
    human_diagnoses: float = 0.0
    false_positives: float = 0
    false_negatives: float = 0
    escalations: float = 0
    cost_nothing: float = 0.0  # had nobody looked, so that every fault was missed

    @property
    def excess(self) -> float:
        return self.wasted_repairs + self.misses + self.human_diagnoses

    @property
    def cost(self) -> float:
        return self.cost_perfect + self.excess

    @property
    def savings(self) -> float:
        return self.cost_human - self.cost

    @property
    def cost_share(self) -> float | None:
        """0 is a perfect diagnoser, 1 is a person for every case."""
        at_stake = self.cost_human - self.cost_perfect
        return self.excess / at_stake if at_stake > 0 else None


class Costs(Struct, frozen=True, omit_defaults=True, dict=True):
    """What diagnoses, repairs and misses cost.

    >>> DEFAULT_COSTS.bill("repair", named=["turbo"], real=["injector"]).excess
    7.0
    """

    diagnose: Price
    repair: Price
    miss: Price
    retest: Price = 0.0  # the test that shows that a repair left a fault behind
    currency: str | None = None
    faults: dict[str, FaultCosts] = {}
    checks: dict[str, Price] = {}  # what it costs to take a reading
    critical_codes: tuple[str, ...] = ()  # never `ok` while one of these is active
    placeholder: bool = False  # the user gave no prices; say so wherever money is shown

    @cached_property
    def _by_key(self) -> dict[str | None, Prices]:
        """With those of every other fault under None."""
        listed = [(None, FaultCosts()), *((key(fault), own) for fault, own in self.faults.items())]
        return {
            name: Prices(
                self.repair if own.repair is None else own.repair,
                self.miss if own.miss is None else own.miss,
                own.diagnose,
            )
            for name, own in listed
        }

    @property
    def unit(self) -> str:
        """Amounts in different units are never added."""
        return PLACEHOLDER_UNIT if self.placeholder else self.currency or UNNAMED_UNIT

    def prices(self, fault: str) -> Prices:
        return self._by_key.get(key(fault) if self.faults else None) or self._by_key[None]

    def scaled(self, *, repair: float, miss: float) -> "Costs":
        """With the price of every repair, and of every miss, multiplied."""
        faults = {
            fault: FaultCosts(
                given.repair and given.repair * repair, given.miss and given.miss * miss, given.diagnose
            )
            for fault, given in self.faults.items()
        }
        return replace(self, repair=self.repair * repair, miss=self.miss * miss, faults=faults)

    def charges(self, verdict: Verdict, named: Sequence[str], real: Sequence[str]) -> dict[str | None, Bill]:
        """One case's bill, split by fault. What belongs to the case as a whole is under None."""
        escalated = verdict == "escalate"
        named_keys, real_keys = set(map(key, named)), set(map(key, real))
        charges: dict[str | None, Bill] = {}
        for fault in real:
            repair, miss, diagnose = self.prices(fault)
            missed = not escalated and key(fault) not in named_keys
            charges[fault] = Bill(
                cost_perfect=repair,
                cost_human=repair + diagnose,
                misses=miss if missed else 0.0,
                human_diagnoses=diagnose if escalated or missed else 0.0,
                false_negatives=int(missed),
                cost_nothing=repair + miss + diagnose,
            )
        for fault in named:
            if key(fault) not in real_keys:
                charges[fault] = Bill(wasted_repairs=self.prices(fault).repair, false_positives=1)
        left_behind = not escalated and not real_keys <= named_keys
        charges[None] = Bill(
            cases=1,
            cost_human=self.diagnose,
            misses=self.retest if left_behind and named else 0.0,
            human_diagnoses=self.diagnose if escalated or left_behind else 0.0,
            escalations=int(escalated),
            cost_nothing=self.diagnose if real else 0.0,
        )
        return charges

    def by_fault(self, verdict: Verdict, named: Sequence[str], real: Sequence[str]) -> dict[str, Bill]:
        """One case's whole bill, split by fault, or under `ok` if there was none.

        Each real fault counts the case and its escalation. They share the price of its diagnosis equally,
        and the missed ones what was paid for coming back.

        >>> shares = DEFAULT_COSTS.by_fault("escalate", named=[], real=["turbo", "injector"])
        >>> shares["turbo"].excess, shares["turbo"].escalations
        (0.5, 1)
        """
        charges = self.charges(verdict, named, real)
        case, found = charges[None], real or [OK]
        bills = {fault: bill for fault, bill in charges.items() if fault is not None}
        payers = [fault for fault in real if bills[fault].false_negatives] or found
        for fault in found:
            paid = (fault in payers) / len(payers)
            bills[fault] = bills.get(fault, Bill()) + replace(
                case,
                cost_human=case.cost_human / len(found),
                cost_nothing=case.cost_nothing / len(found),
                misses=case.misses * paid,
                human_diagnoses=case.human_diagnoses * paid,
            )
        return bills

    def bill(self, verdict: Verdict, named: Sequence[str], real: Sequence[str]) -> Bill:
        """One case's bill."""
        return sum(self.charges(verdict, named, real).values(), Bill())

    def total(self, judged: Iterable[tuple[Verdict, Faults, Faults]]) -> Bill:
        """The bill for many cases, each a verdict, the faults that it named and the real ones.

        A `Counter` of them stands for each as many times as it counts.
        """
        return sum((self.bill(*case) * times for case, times in Counter(judged).items()), Bill())


def costliest_first(bills: Mapping[str, Bill]) -> dict[str, Bill]:
    """Faults by their cost above perfect, which is what better diagnosis could save. `ok` is last."""
    order = sorted(bills, key=lambda f: (f == OK, -round(bills[f].excess, 6), -bills[f].cases, f))
    return {fault: bills[fault] for fault in order}


DEFAULT_COSTS = Costs(diagnose=1.0, repair=3.0, miss=3.0, placeholder=True)
