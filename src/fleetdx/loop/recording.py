"""One ledger transaction: revisions or outcomes, and everything that follows from them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from fleetdx import limits
from fleetdx.errors import InputError
from fleetdx.ledger import cases, outcomes
from fleetdx.ledger.cases import Revision
from fleetdx.ledger.escalations import Escalation
from fleetdx.ledger.outbox import Outbox
from fleetdx.ledger.outcomes import StoredOutcome
from fleetdx.ledger.repairs import Repair
from fleetdx.loop import judging, merging
from fleetdx.loop.books import Books
from fleetdx.loop.briefs import Briefer
from fleetdx.loop.desk import Desk, Priorities
from fleetdx.loop.drafts import Entry, pruned
from fleetdx.loop.repeats import Repeats
from fleetdx.loop.webhook import Call, event
from fleetdx.messages import Outcome, Reason, decode_case
from fleetdx.names import key

BRIEFED = ("escalations", "webhook")  # the channels that carry briefs


@dataclass(frozen=True)
class Rules:
    priorities: Priorities
    repeats: Repeats
    outbox: Outbox
    shadow: bool


class Recording:
    """Locks are taken in one order: cases, confirmations, escalations, repairs, totals."""

    def __init__(self, db: Connection, rules: Rules, briefer: Briefer, now: float) -> None:
        self.books = Books(db)
        self.raised: list[Escalation] = []
        self._db = db
        self._rules = rules
        self._briefer = briefer
        self._now = now

    def revisions(self, entries: Sequence[Entry], stored: dict[str, Revision]) -> None:
        """Store new revisions, in order, after the `stored` ones; `RaceError` if those are not the latest."""
        last = {entry.row.case_id: entry for entry in entries}
        self._supersede(stored, entries, last)
        self._recount(stored, last)
        said = outcomes.of_cases(self._db, stored)
        judging.judge(self._db, self.books, {case_id: last[case_id].row for case_id in said}, said, self._now)
        desk, messages = self.desk(stored), _messages(said, said)
        for case_id, entry in last.items():
            if entry.diagnosis.reason or entry.diagnosis.audit or case_id in stored:
                self._after_revision(desk, entry, messages.get(case_id, ()))
        self.publish(desk, last, calls=self._repair_calls(last, stored))

    def outcomes(
        self, sent: Sequence[Outcome], weights: Mapping[str, float] | None = None
    ) -> list[bool | InputError]:
        """Store outcomes. For each: True if it is new, False for a replay, or why it is refused."""
        case_ids = dict.fromkeys(outcome.case_id for outcome in sent)
        latest = self._lock_or_await(case_ids)
        said = outcomes.of_cases(self._db, case_ids)
        new: list[StoredOutcome] = []
        results = [self._take(outcome, latest[outcome.case_id], said, new) for outcome in sent]
        outcomes.add(self._db, new)
        in_order = {case_id: said[case_id] for case_id in case_ids if case_id in said}
        judging.judge(self._db, self.books, latest, in_order, self._now, weights)
        changed = {item.outcome.case_id for item in new}
        self._act_on(_messages(said, [i for i in in_order if i in changed and latest[i].diagnosis]), latest)
        return results

    def desk(self, known: Collection[str]) -> Desk:
        return Desk(self._db, self._rules.priorities, self._now, known)

    def publish(self, desk: Desk, entries: Mapping[str, Entry], calls: Sequence[Call] = ()) -> None:
        """Write the desk's changes, and leave word of new work in the outbox, with these webhook calls."""
        raised = desk.write(self.books)
        self.raised += raised
        outbox = self._rules.outbox
        wanted = outbox.channels(self._db) if raised or calls else set()
        if wanted.isdisjoint(BRIEFED):
            return
        others = cases.latest(self._db, [row.case_id for row in raised if row.case_id not in entries])
        escalated = [(row, entries.get(row.case_id) or Entry.of(others[row.case_id])) for row in raised]
        messages = self._briefer.messages(escalated)
        if "escalations" in wanted:
            outbox.post(self._db, "escalations", [messages])
        if "webhook" in wanted:
            told: list[Call] = [("escalation", message) for message in messages]
            outbox.post(self._db, "webhook", [[event(*call)] for call in (*told, *calls)])

    def _supersede(
        self, stored: dict[str, Revision], entries: Sequence[Entry], last: dict[str, Entry]
    ) -> None:
        cases.lock_unchanged(self._db, stored)
        cases.add(self._db, [entry.row for case_id, entry in last.items() if case_id not in stored])
        cases.replace(self._db, [last[case_id].row for case_id in stored])
        earlier = [row for row in stored.values() if row.content]
        earlier += [entry.row for entry in entries if last[entry.row.case_id] is not entry]
        cases.keep(self._db, map(_with_digest, earlier))

    def _recount(self, stored: dict[str, Revision], last: dict[str, Entry]) -> None:
        confirmed = outcomes.confirmations_of(self._db, stored)
        self.books.uncount(row for case_id, row in stored.items() if case_id not in confirmed)
        self.books.count((e.row, e.diagnosis.faults) for i, e in last.items() if i not in confirmed)

    def _lock_or_await(self, case_ids: Collection[str]) -> dict[str, Revision]:
        """A case that has not come gets a row all the same, so that its message must see its outcome."""
        latest = cases.lock(self._db, case_ids)
        awaited = {i: Revision(i, 0, None, self._now, self._now) for i in case_ids if i not in latest}
        cases.add(self._db, awaited.values())
        return latest | awaited

    def _act_on(self, said: Mapping[str, Sequence[Outcome]], latest: Mapping[str, Revision]) -> None:
        desk, repaired = self.desk(said), []
        for case_id, messages in said.items():
            self._after_outcome(desk, latest[case_id], messages)
            repaired += _repairs(latest[case_id], messages)
        self.publish(desk, {})
        self._rules.repeats.record(self._db, repaired)

    def _take(
        self,
        outcome: Outcome,
        latest: Revision,
        said: dict[str, list[StoredOutcome]],
        new: list[StoredOutcome],
    ) -> bool | InputError:
        if latest.pruned:
            return pruned(outcome.case_id)
        earlier = said.setdefault(outcome.case_id, [])
        if any(item.outcome == outcome for item in earlier):
            return False
        if len(earlier) >= limits.OUTCOMES_PER_CASE:
            return InputError(
                f"case {outcome.case_id!r} has too many outcomes; the limit is {limits.OUTCOMES_PER_CASE:,}"
            )
        revision = judging.judged_revision(self._db, outcome, latest)
        earlier.append(StoredOutcome(outcome, len(earlier) + 1, self._now, revision))
        new.append(earlier[-1])
        return True

    def _after_revision(self, desk: Desk, entry: Entry, said: Sequence[Outcome]) -> None:
        diagnosis = entry.diagnosis
        old = desk.get(diagnosis.case_id)
        reason: Reason | None = diagnosis.reason
        if said and merging.awaits_a_person(said):
            reason = "not_fixed"
        elif said and merging.merged_outcome(said).faults is not None:
            return
        elif diagnosis.audit:
            reason = "audit"
        if reason is None:
            if old:
                desk.close(diagnosis.case_id, "settled")
        elif not old or old.open or reason == diagnosis.reason:  # only new doubt reopens what a person closed
            self._open(desk, entry, reason)

    def _after_outcome(self, desk: Desk, latest: Revision, said: Sequence[Outcome]) -> None:
        old = desk.get(latest.case_id)
        if merging.awaits_a_person(said):
            self._open(desk, Entry.of(latest), "not_fixed")
        elif (outcome := merging.merged_outcome(said)).faults is not None:
            desk.close(latest.case_id, "confirmed", outcome.by)
        elif old and old.reason == "not_fixed":
            desk.close(latest.case_id, "fixed", outcome.by)

    def _open(self, desk: Desk, entry: Entry, reason: Reason) -> None:
        if not self._rules.shadow:
            desk.open(entry, reason)

    def _repair_calls(self, last: Mapping[str, Entry], stored: Mapping[str, Revision]) -> list[Call]:
        """The repair verdicts that differ from what was said of the case before, and those taken back."""
        if self._rules.shadow:
            return []
        before = {i: row.read_diagnosis().faults for i, row in stored.items() if row.verdict == "repair"}
        return [
            ("repair" if entry.diagnosis.faults else "withdrawal", (case_id, entry.row.diagnosis or b""))
            for case_id, entry in last.items()
            if entry.diagnosis.faults != before.get(case_id, [])
        ]


def _messages(
    said: Mapping[str, Sequence[StoredOutcome]], case_ids: Iterable[str]
) -> dict[str, list[Outcome]]:
    return {case_id: [item.outcome for item in said[case_id]] for case_id in case_ids}


def _with_digest(row: Revision) -> tuple[Revision, str | None]:
    return row, merging.digest(decode_case(row.message)) if row.message else None


def _repairs(latest: Revision, said: Sequence[Outcome]) -> list[Repair]:
    """The faults that were found, or whose repair is said to have worked."""
    if not latest.asset:
        return []
    outcome = merging.merged_outcome(said)
    faults = latest.read_diagnosis().faults if outcome.faults is None and outcome.fixed else outcome.faults
    time = outcome.time.timestamp() if outcome.time else latest.time
    return [Repair(latest.asset, key(fault), latest.case_id, time) for fault in faults or ()]
