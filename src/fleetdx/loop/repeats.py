"""Noticing an asset that is back with the fault that was just repaired."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from fleetdx.costs import Costs
from fleetdx.ledger import repairs
from fleetdx.ledger.repairs import Repair
from fleetdx.ledger.totals import DAY
from fleetdx.loop.drafts import Draft
from fleetdx.messages import Diagnosis
from fleetdx.names import key

_TIME_TO_REPAIR = DAY  # until an outcome says when, a repair is taken as done this long after its verdict


class Repeats:
    def __init__(self, costs: Costs, days: float) -> None:
        self._costs = costs
        self._window = days * DAY

    def escalate(
        self, db: Connection, drafts: Sequence[Draft], diagnoses: Sequence[Diagnosis]
    ) -> list[Repair]:
        """Turn each verdict that repeats a recent repair into an escalation. Returns the new repairs."""
        wanted = [
            (asset, draft.time, diagnosis)
            for draft, diagnosis in zip(drafts, diagnoses, strict=True)
            if (asset := draft.case.asset) and diagnosis.faults and self._window
        ]
        last = repairs.of_assets(db, {asset for asset, _, _ in wanted})
        ordered = {}
        for asset, time, diagnosis in wanted:
            parts = [(asset, key(fault)) for fault in diagnosis.faults]
            recent = {p: last[p] for p in parts if p in last and time - last[p].repaired_at <= self._window}
            if any(r.repaired_at <= time and r.case_id != diagnosis.case_id for r in recent.values()):
                self._escalate(diagnosis)
                continue
            for part in parts:
                if part not in recent:
                    last[part] = ordered[part] = Repair(*part, diagnosis.case_id, time + _TIME_TO_REPAIR)
        return list(ordered.values())

    def record(self, db: Connection, done: Iterable[Repair]) -> None:
        """Store the repairs that outcomes report, unless a later one is known."""
        latest = {(r.asset, r.fault): r for r in sorted(done, key=lambda r: r.repaired_at) if self._window}
        last = repairs.of_assets(db, {asset for asset, _ in latest})
        repairs.store(
            db,
            (
                repair
                for part, repair in latest.items()
                if part not in last or repair.repaired_at >= last[part].repaired_at - _TIME_TO_REPAIR
            ),
        )

    def _escalate(self, diagnosis: Diagnosis) -> None:
        own = sum(p * self._costs.prices(fault).diagnose for fault, p in diagnosis.probabilities.items())
        diagnosis.verdict, diagnosis.reason, diagnosis.faults = "escalate", "repeat_fault", []
        diagnosis.expected_cost = self._costs.diagnose + own
