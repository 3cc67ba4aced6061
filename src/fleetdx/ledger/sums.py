"""What each part of the running totals adds up.

A measure is stored under its fields' names, joined from the outside in, such as `audited.excess^2`.
"""

from msgspec import field

from fleetdx.domain.costs import Bill
from fleetdx.domain.sums import Sums


class Moments(Sums, frozen=True):
    """The sum of an amount, and that of its square."""

    total: float = field(default=0.0, name="")
    squares: float = field(default=0.0, name="^2")

    @classmethod
    def of(cls, amount: float) -> "Moments":
        return cls(amount, amount**2)


class Forecast(Sums, frozen=True):
    """Over unconfirmed cases: their bill if every verdict is right, and the excess that the model expects."""

    cases: float = 0.0
    expected: float = 0.0
    risk: float = 0.0
    cost_perfect: float = 0.0
    cost_nothing: float = 0.0
    stake: float = 0.0  # `cost_human - cost_perfect`


class Findings(Sums, frozen=True):
    """Over confirmed cases: how far their bills were above the forecast. All but `cases` may be weighted."""

    cases: float = 0.0
    expected: float = 0.0
    risk: float = 0.0
    excess: Moments = Moments()
    cost: Moments = Moments()
    cost_nothing: float = 0.0
    stake: float = 0.0


class CaseSums(Sums, frozen=True):
    """`confirmed` holds the blind audits and the `volunteered` rest. An audit weighs 1 / its rate."""

    audits: float = 0.0
    audit_cost: float = 0.0
    bill: Bill = field(default=Bill(), name="")
    unconfirmed: Forecast = field(default=Forecast(), name="unconfirmed.")
    confirmed: Findings = field(default=Findings(), name="confirmed.")
    audited: Findings = field(default=Findings(), name="audited.")
    volunteered: Findings = field(default=Findings(), name="volunteered.")

    @property
    def diagnosed(self) -> float:
        return self.unconfirmed.cases + self.confirmed.cases

    @property
    def risk(self) -> float:
        return self.unconfirmed.risk + self.confirmed.risk


class SampleSums(Sums, frozen=True):
    """Over the confirmed cases that speak for others."""

    cases: float = field(default=0.0, name="n")
    weight: float = 0.0


class StratumSums(Sums, frozen=True):
    diagnosed: float = 0.0
    confirmed: SampleSums = field(default=SampleSums(), name="confirmed.")
    audited: SampleSums = field(default=SampleSums(), name="audited.")


class AuditSums(Sums, frozen=True):
    drawn: float = 0.0


class MistakeSums(Sums, frozen=True):
    cases: float = 0.0
    excess: float = 0.0


class LookSums(Sums, frozen=True):
    """A feed's looks that were judged, and those among them with a code that was new."""

    looks: float = 0.0
    new_codes: float = 0.0


class QueueSums(Sums, frozen=True):
    open: float = 0.0


class HistorySums(Sums, frozen=True):
    imported: float = 0.0
    changes: float = 0.0  # to what a rebuild would read
