"""Noticing an asset that is back with the fault that was just repaired."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from fleetdx.domain.names import Faults, key
from fleetdx.ledger import repairs
from fleetdx.ledger.repairs import Repair
from fleetdx.ledger.totals import DAY
from fleetdx.pipeline.drafts import Draft

_TIME_TO_REPAIR = DAY  # until an outcome says when, a repair is taken as done this long after its verdict


def is_repeat(named: Faults, just_repaired: Faults) -> bool:
    return bool(just_repaired) and any(key(fault) in just_repaired for fault in named)


class RepeatFaults:
    def __init__(self, days: float) -> None:
        self.window = days * DAY

    def find(
        self, db: Connection, drafts: Sequence[Draft], named: Sequence[Faults]
    ) -> tuple[list[int], list[Repair]]:
        """The drafts whose `named` faults repeat a recent repair, and the repairs that the others order."""
        wanted = [
            (at, asset, draft)
            for at, draft in enumerate(drafts)
            if named[at] and (asset := draft.case.asset) and self.window and draft.just_repaired is None
        ]
        last = repairs.of_assets(db, {asset for _, asset, _ in wanted})
        repeats = [at for at, draft in enumerate(drafts) if is_repeat(named[at], draft.just_repaired or ())]
        ordered = {}
        for at, asset, draft in wanted:
            time, case_id = draft.time, draft.case.case_id
            parts = [(asset, key(fault)) for fault in named[at]]
            recent = {p: last[p] for p in parts if p in last and time - last[p].repaired_at <= self.window}
            if any(r.repaired_at <= time and r.case_id != case_id for r in recent.values()):
                repeats.append(at)
                continue
            for part in parts:
                if part not in recent:
                    last[part] = ordered[part] = Repair(*part, case_id, time + _TIME_TO_REPAIR)
        return repeats, list(ordered.values())

    def record(self, db: Connection, done: Iterable[Repair]) -> None:
        """Store the repairs that outcomes report, unless a later one is known."""
        latest = {(r.asset, r.fault): r for r in sorted(done, key=lambda r: r.repaired_at) if self.window}
        last = repairs.of_assets(db, {asset for asset, _ in latest})
        repairs.store(
            db,
            (
                repair
                for part, repair in latest.items()
                if part not in last or repair.repaired_at >= last[part].repaired_at - _TIME_TO_REPAIR
            ),
        )
