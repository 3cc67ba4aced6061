"""What each part of the running totals adds up.

A measure is stored under its fields' names, joined from the outside in, such as `audited.excess^2`.
"""

from msgspec import field

from fleetdx.domain.costs import Bill
from fleetdx.domain.sums import Sums


class Moments(Sums, frozen=True):
    """The weighted sum of an amount, and that of its square."""

    total: float = field(default=0.0, name="")
    squares: float = field(default=0.0, name="^2")

    @classmethod
    def of(cls, amount: float, weight: float = 1.0) -> "Moments":
        return cls(weight * amount, weight * amount**2)


class SampleSums(Sums, frozen=True):
    """Over the confirmed cases that speak for others. `stake` is `cost_human - cost_perfect`."""

    cases: float = field(default=0.0, name="n")
    weight: Moments = Moments()
    stake: float = 0.0
    cost: Moments = Moments()
    excess: Moments = Moments()
    savings: Moments = Moments()


class CaseSums(Sums, frozen=True):
    """`diagnosed` and the audits count every case; the rest only those that are confirmed."""

    diagnosed: float = 0.0
    audits: float = 0.0
    audit_cost: float = 0.0
    expected_cost: float = 0.0
    bill: Bill = field(default=Bill(), name="")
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
