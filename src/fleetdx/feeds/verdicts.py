"""Judging new looks, and storing the few that open a case or change its verdict."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from fleetdx.accounting.transaction import Transaction
from fleetdx.domain.batch import Batch
from fleetdx.domain.messages import Diagnosis, Reason, encode
from fleetdx.domain.names import Faults
from fleetdx.engine.compiled import Ints
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.diagnoses import DiagnosedBatch
from fleetdx.engine.model.looks import LookRecipe
from fleetdx.feeds.looks.cases import Looked, batch_of, case_id, cases_of, new_code_times, with_context
from fleetdx.feeds.looks.episodes import Finding, follow
from fleetdx.feeds.looks.log import codes_among
from fleetdx.feeds.looks.pace import DAY, Pace
from fleetdx.feeds.looks.visits import in_workshop, just_repaired
from fleetdx.feeds.pasts import Pasts
from fleetdx.feeds.watched import Watched
from fleetdx.ledger import cases
from fleetdx.ledger.feed import troubles
from fleetdx.ledger.feed.standings import LEAST_CHANCE, dump_chances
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
    row: int  # among its asset's new looks
    just_repaired: Faults


@dataclass(frozen=True)
class LookJudge:
    reviser: Reviser
    diagnoser: Diagnoser | None
    pasts: Pasts

    def judge(self, transaction: Transaction, watched: Sequence[Watched]) -> list[Diagnosis]:
        """Returns the diagnoses of the revisions that it stored."""
        looked = [(one, looks) for one in watched if (looks := self._new_looks(one))]
        if not looked:
            return []
        self._count(transaction, [looks for _, looks in looked])
        batch = batch_of([looks for _, looks in looked], self.recipe, self.pace.horizon)
        faults: Sequence[Faults] = [()] * len(batch)
        reasons: Sequence[Reason | None] = ["no_model"] * len(batch)
        if self.diagnoser:
            judged = self.diagnoser.judge(self.diagnoser.evidence(batch))
            faults, reasons = judged.faults, judged.reasons
            _keep_chances(looked, judged)
        revised, chosen, changed, end = list[_Revised](), [], dict[str, Trouble](), 0
        finds = [bool(found) or reason not in _BLIND for found, reason in zip(faults, reasons, strict=True)]
        for one, looks in looked:
            rows = slice(end, end := end + len(looks.present))
            if (any(finds[rows]) or (one.cut and one.cut.looks.marks)) and (
                some := list(self._follow(one, looks, faults[rows], reasons[rows], changed))
            ):
                revised += some
                chosen.append((one, looks.take([revision.row for revision in some])))
        troubles.store(transaction.db, changed.values())
        return (
            self._store(transaction, self.pasts.unabridged(transaction.db, chosen), revised)
            if revised
            else []
        )

    @property
    def recipe(self) -> LookRecipe | None:
        return self.pasts.recipe

    @property
    def pace(self) -> Pace:
        return self.pasts.pace

    def cases(self, looked: Sequence[Looked], ids: Sequence[str]) -> Batch:
        """As they are stored."""
        return with_context(cases_of(looked, self.recipe, self.pace.horizon, ids), looked, self.recipe)

    def _new_looks(self, one: Watched) -> Looked | None:
        """But for those while the asset is in the workshop."""
        if not ((cut := one.cut) and cut.times):
            return None
        past, earliest = one.past, cut.times[0]
        looked = Looked(past, _last(len(cut.times), len(past.log.marks)), cut.names, cut.latest, cut.present)
        for visit in past.visits:
            if visit.closed >= earliest:
                free = np.flatnonzero(~in_workshop(looked.times, past.visits, self.pace.horizon)).tolist()
                return looked.take(free) if free else None
        return looked

    def _follow(
        self,
        one: Watched,
        looked: Looked,
        faults: Sequence[Faults],
        reasons: Sequence[Reason | None],
        changed: dict[str, Trouble],
    ) -> Iterator[_Revised]:
        """It leaves the troubles that it moves on in `changed`."""
        visits, marks, horizon = one.past.visits, one.past.log.marks, self.pace.horizon
        begin = partial(_trouble, one.clock.asset, one.clock.name)
        for row, (look, time) in enumerate(zip(looked.looks.tolist(), looked.times.tolist(), strict=True)):
            if faults[row] or reasons[row] not in _BLIND or (marks[look] and codes_among(marks[look])):
                finding, repaired = Finding(time, faults[row], reasons[row]), Faults()
                if finding.faults:
                    repaired = just_repaired(time, visits, self.reviser.recorder.repeat_faults.window)
                    finding = (
                        Finding(time, (), "repeat_fault") if is_repeat(finding.faults, repaired) else finding
                    )
                revise = follow(one.troubles, finding, visits, horizon, begin)
                trouble = changed[one.troubles[-1].case_id] = one.troubles[-1]
                if revise:
                    yield _Revised(time, trouble.case_id, row, repaired)

    def _store(
        self, transaction: Transaction, looked: Sequence[Looked], revised: Sequence[_Revised]
    ) -> list[Diagnosis]:
        db, ids = transaction.db, [one.case_id for one in revised]
        stored, batch, drafts = cases.lock(db, set(ids)), self.cases(looked, ids), []
        numbers = Counter({case: row.revision for case, row in stored.items()})
        for case, one in zip(batch.cases(), revised, strict=True):
            numbers[one.case_id] += 1
            drafts.append(Draft(case, numbers[one.case_id], one.time, encode(case), None, one.just_repaired))
        evidence = self.diagnoser.evidence(batch) if self.diagnoser else None
        ready = self.reviser.diagnose(
            db, DraftPlan([], drafts, stored, transaction.now), self.diagnoser, evidence
        )
        self.reviser.announce(db, ready)
        self.reviser.store(transaction, ready)
        return ready.diagnoses

    def _count(self, transaction: Transaction, looked: Sequence[Looked]) -> None:
        """For the cost of checking every new code, and for the days that the feed was watched."""
        looks = Counter((np.concatenate([one.times for one in looked]) // DAY).astype(int).tolist())
        new_codes = Counter(
            int(time // DAY)
            for one in looked
            if any(one.past.log.marks[one.looks.item(0) :])
            for time in set(new_code_times(one.past.log, self.pace.horizon)).intersection(one.times.tolist())
        )
        for day, count in looks.items():
            transaction.books.looked(day, LookSums(count, new_codes[day]))


def _keep_chances(looked: Sequence[tuple[Watched, Looked]], judged: DiagnosedBatch) -> None:
    """Each asset's last look ranks it in the fleet. This rides on its clock, which is written anyway."""
    lasts, faults = np.cumsum([len(looks.present) for _, looks in looked]) - 1, judged.model.faults
    reasons, chances = judged.reasons, judged.probabilities[lasts, : len(faults)]
    any_likely = (chances.max(axis=1, initial=0) >= LEAST_CHANCE).tolist()
    for at, ((one, looks), last) in enumerate(zip(looked, lasts.tolist(), strict=True)):
        one.clock.judged_at, one.clock.chances = one.past.log.times.item(looks.looks.item(-1)), None
        if any_likely[at] and reasons[last] != "too_few_readings":
            one.clock.chances = dump_chances(faults, chances[at].tolist())


@lru_cache(maxsize=1024)
def _last(count: int, total: int) -> Ints:
    """Their positions, which nobody may change."""
    return np.arange(total - count, total)


def _trouble(asset: str, name: str, time: float) -> Trouble:
    return Trouble(case_id(name, time), asset, time, time)
