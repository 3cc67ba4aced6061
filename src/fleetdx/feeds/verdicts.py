"""Judging new looks, and storing the few that open a case or change its verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fleetdx.accounting.transaction import Transaction
from fleetdx.domain.batch import Batch
from fleetdx.domain.messages import Diagnosis, Reason, encode
from fleetdx.domain.names import Faults
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.feeds.looks.cases import Looked, batch_of, case_id, named, new_code_times
from fleetdx.feeds.looks.episodes import Finding, follow
from fleetdx.feeds.looks.log import codes_among
from fleetdx.feeds.looks.pace import DAY, Pace
from fleetdx.feeds.looks.visits import in_workshop, just_repaired
from fleetdx.feeds.watched import Watched
from fleetdx.ledger import cases
from fleetdx.ledger.feed import troubles
from fleetdx.ledger.feed.troubles import Trouble
from fleetdx.ledger.sums import LookSums
from fleetdx.pipeline.drafts import Draft, DraftPlan
from fleetdx.pipeline.repeat_faults import is_repeat
from fleetdx.pipeline.revisions import Reviser

_BLIND: tuple[Reason | None, ...] = (
    None,
    "no_model",
    "too_few_readings",
)  # without a code, these find nothing


class _Revised(NamedTuple):
    time: float
    case_id: str
    asset: str
    row: int  # of the batch
    just_repaired: Faults


@dataclass(frozen=True)
class LookJudge:
    reviser: Reviser
    diagnoser: Diagnoser | None
    pace: Pace

    def judge(self, transaction: Transaction, watched: Sequence[Watched]) -> list[Diagnosis]:
        """Returns the diagnoses of the revisions that it stored."""
        looked = [(one, looks) for one in watched if len((looks := self._new_looks(one)).looks)]
        if not looked:
            return []
        self._count(transaction, [looks for _, looks in looked])
        batch = self.batch([looks for _, looks in looked])
        faults: Sequence[Faults] = [()] * len(batch)
        reasons: Sequence[Reason | None] = ["no_model"] * len(batch)
        if self.diagnoser:
            judged = self.diagnoser.judge(self.diagnoser.evidence(batch))
            faults, reasons = judged.faults, judged.reasons
        revised, start = list[_Revised](), 0
        for one, looks in looked:
            revised += self._follow(one, looks, start, faults, reasons)
            start += len(looks.looks)
        troubles.store(transaction.db, [t for one, _ in looked for t in one.changed_troubles.values()])
        return self._store(transaction, batch, sorted(revised)) if revised else []

    def batch(self, looked: Sequence[Looked]) -> Batch:
        return batch_of(looked, self.diagnoser.model.looks if self.diagnoser else None, self.pace.horizon)

    def _new_looks(self, one: Watched) -> Looked:
        """But for those while the asset is in the workshop."""
        assert one.cut
        log, first = one.cut.log, len(one.log) - len(one.cut.log)
        free = np.flatnonzero(~in_workshop(log.times, one.past.visits, self.pace.horizon))
        present = [one.cut.present[at] for at in free.tolist()]
        return Looked(one.past, first + free, log.names, one.cut.latest[free], present)

    def _follow(
        self,
        one: Watched,
        looked: Looked,
        start: int,
        faults: Sequence[Faults],
        reasons: Sequence[Reason | None],
    ) -> Iterator[_Revised]:
        name, visits, marks = one.clock.name, one.past.visits, one.log.marks
        begin, window = partial(_trouble, one.clock.asset, name), self.reviser.recorder.repeat_faults.window
        for row, (look, time) in enumerate(
            zip(looked.looks.tolist(), looked.times.tolist(), strict=True), start
        ):
            if faults[row] or reasons[row] not in _BLIND or (marks[look] and codes_among(marks[look])):
                repaired = just_repaired(time, visits, window) if faults[row] else ()
                repeat = is_repeat(faults[row], repaired)
                finding = (
                    Finding(time, (), "repeat_fault") if repeat else Finding(time, faults[row], reasons[row])
                )
                revise = follow(one.troubles, finding, visits, self.pace.horizon, begin)
                trouble = one.changed_troubles[one.troubles[-1].case_id] = one.troubles[-1]
                if revise:
                    yield _Revised(time, trouble.case_id, name, row, repaired)

    def _store(self, transaction: Transaction, batch: Batch, revised: Sequence[_Revised]) -> list[Diagnosis]:
        stored = cases.lock(transaction.db, {one.case_id for one in revised})
        numbers = Counter({case: row.revision for case, row in stored.items()})
        chosen, drafts = named(batch, [(one.row, one.case_id, one.asset, one.time) for one in revised]), []
        for case, one in zip(chosen.cases(), revised, strict=True):
            numbers[one.case_id] += 1
            drafts.append(Draft(case, numbers[one.case_id], one.time, encode(case), None, one.just_repaired))
        evidence = self.diagnoser.evidence(chosen) if self.diagnoser else None
        ready = self.reviser.diagnose(
            transaction.db, DraftPlan([], drafts, stored, transaction.now), self.diagnoser, evidence
        )
        self.reviser.announce(transaction.db, ready)
        self.reviser.store(transaction, ready)
        return ready.diagnoses

    def _count(self, transaction: Transaction, looked: Sequence[Looked]) -> None:
        """For the cost of checking every new code, and for the days that the feed was watched."""
        looks = Counter((np.concatenate([one.times for one in looked]) // DAY).astype(int).tolist())
        new_codes = Counter(
            int(time // DAY)
            for one in looked
            if any(one.past.log.marks[one.looks[0] :])
            for time in set(new_code_times(one.past.log, self.pace.horizon)).intersection(one.times.tolist())
        )
        for day, count in looks.items():
            transaction.books.looked(day, LookSums(count, new_codes[day]))


def _trouble(asset: str, name: str, time: float) -> Trouble:
    return Trouble(case_id(name, time), asset, time, time)
