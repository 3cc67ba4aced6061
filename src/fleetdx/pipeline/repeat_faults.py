"""Noticing an asset that is back with the fault that was just repaired."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from sqlalchemy import Connection

from fleetdx.domain.messages import Outcome
from fleetdx.domain.names import Faults, key
from fleetdx.ledger import faults, repairs
from fleetdx.ledger.cases import Revision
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
        repeats = [at for at, draft in enumerate(drafts) if is_repeat(named[at], draft.just_repaired or ())]
        if not wanted:
            return repeats, []
        names = faults.every(db)
        today = cache(lambda fault: key(names(fault)))
        done: dict[tuple[str, str], list[Repair]] = defaultdict(list)
        for repair in repairs.of_assets(db, {asset for _, asset, _ in wanted}):
            done[repair.asset, today(repair.fault)].append(repair)
        ordered = {}
        for at, asset, draft in wanted:
            time, case_id = draft.time, draft.case.case_id
            parts = [(asset, today(fault)) for fault in named[at]]
            recent = {p: [r for r in done[p] if self._is_recent(r, time)] for p in parts}
            if any(r.repaired_at <= time and r.case_id != case_id for p in parts for r in recent[p]):
                repeats.append(at)
                continue
            for part in parts:
                if not recent[part]:
                    ordered[part, case_id] = Repair(*part, case_id, time + _TIME_TO_REPAIR)
                    done[part].append(ordered[part, case_id])
        return repeats, list(ordered.values())

    def record(self, db: Connection, told: Sequence[tuple[Revision, Outcome]], now: float) -> None:
        """Make these cases' repairs those that their outcomes now come to."""
        if told := [(row, outcome) for row, outcome in told if row.asset and self.window]:
            repairs.forget(db, {row.asset or "" for row, _ in told}, [row.case_id for row, _ in told])
            repairs.store(
                db, {repair for row, outcome in told for repair in self._repairs(row, outcome, now)}
            )

    def _is_recent(self, repair: Repair, time: float) -> bool:
        """Whether it was just done, or is about to be. One that is dated far ahead is neither."""
        return -max(self.window, _TIME_TO_REPAIR) <= time - repair.repaired_at <= self.window

    def _repairs(self, latest: Revision, outcome: Outcome, now: float) -> list[Repair]:
        """The faults that were found, and until any are, those that the verdict ordered."""
        repaired = latest.read_diagnosis().faults if outcome.faults is None else outcome.faults
        time = latest.time + _TIME_TO_REPAIR
        if outcome.faults is not None or outcome.fixed is not None:
            stated = outcome.time.timestamp() if outcome.time else latest.time
            time = stated if stated <= max(now, latest.time) + self.window else latest.time
        return [Repair(latest.asset or "", key(fault), latest.case_id, time) for fault in repaired]
