"""Storing revisions or outcomes, and everything that follows from them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from fleetdx.accounting import confirmations
from fleetdx.accounting.transaction import Transaction, Transactions
from fleetdx.domain import limits, merging
from fleetdx.domain.errors import InputError
from fleetdx.domain.merging import believed
from fleetdx.domain.messages import Outcome, Reason
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.escalations.briefs import Briefer
from fleetdx.escalations.desk import Desk
from fleetdx.escalations.dispatch import Dispatcher
from fleetdx.escalations.webhook import Call
from fleetdx.ledger import cases, faults, outcomes
from fleetdx.ledger.cases import Entry, Revision
from fleetdx.ledger.escalations import Escalation
from fleetdx.ledger.outcomes import StoredOutcome
from fleetdx.pipeline.drafts import pruned
from fleetdx.pipeline.repeat_faults import RepeatFaults

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Recorder:
    """What it takes to record, for each writer of revisions or outcomes."""

    transactions: Transactions
    dispatcher: Dispatcher
    repeat_faults: RepeatFaults
    diagnoser: Callable[[], Diagnoser | None]

    def within(self, transaction: Transaction, briefer: Briefer | None = None) -> "Recording":
        return Recording(
            transaction, self.dispatcher, self.repeat_faults, briefer or Briefer(self.diagnoser())
        )

    def run(self, work: Callable[["Recording"], _Result]) -> _Result:
        """Do `work` in one transaction, and again if it loses a race."""
        return self.transactions.run(lambda transaction: work(self.within(transaction)))


class Recording:
    """`raised` gathers the escalations that are new work, and `unmatched` the outcomes' unknown cases."""

    def __init__(
        self, transaction: Transaction, dispatcher: Dispatcher, repeat_faults: RepeatFaults, briefer: Briefer
    ) -> None:
        self.transaction = transaction
        self.raised: list[Escalation] = []
        self.unmatched: set[str] = set()
        self._db, self._books, self._now = transaction.db, transaction.books, transaction.now
        self._dispatcher = dispatcher
        self._repeat_faults = repeat_faults
        self._briefer = briefer

    def revisions(self, entries: Sequence[Entry], stored: dict[str, Revision]) -> None:
        """Store new revisions, in order, after the `stored` ones; `RaceError` if those are not the latest."""
        last = {entry.row.case_id: entry for entry in entries}
        self._supersede(stored, entries, last)
        self._recount(stored, last)
        said = outcomes.of_cases(self._db, stored)
        confirmations.confirm(self.transaction, {case_id: last[case_id].row for case_id in said}, said)
        desk = self._dispatcher.desk(self.transaction, stored)
        for case_id, entry in last.items():
            if entry.gist.reason or entry.gist.audit or case_id in stored:
                self._after_revision(desk, entry, said.get(case_id, ()))
        self.raised += self._dispatcher.publish(
            self._db, desk, self._briefer, last, self._repair_calls(last, stored)
        )

    def outcomes(
        self, sent: Sequence[Outcome], weights: Mapping[str, confirmations.GivenWeights] | None = None
    ) -> list[bool | InputError]:
        """Store outcomes. For each: True if it is new, False for a replay, or why it is refused."""
        case_ids = dict.fromkeys(outcome.case_id for outcome in sent)
        latest = self._lock_or_await(case_ids)
        self.unmatched.update(i for i, row in latest.items() if not row.content)
        said = outcomes.of_cases(self._db, case_ids)
        new: list[StoredOutcome] = []
        results = [self._take(outcome, latest[outcome.case_id], said, new) for outcome in sent]
        outcomes.add(self._db, new)
        in_order = {case_id: said[case_id] for case_id in case_ids if case_id in said}
        confirmations.confirm(self.transaction, latest, in_order, weights)
        changed = {item.outcome.case_id for item in new}
        self._act_on({i: said[i] for i in in_order if i in changed and latest[i].diagnosis}, latest)
        return results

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
        self._books.uncount(row for case_id, row in stored.items() if case_id not in confirmed)
        self._books.count_new(entry for case_id, entry in last.items() if case_id not in confirmed)

    def _lock_or_await(self, case_ids: Collection[str]) -> dict[str, Revision]:
        """A case that has not come gets a row all the same, so that its message must see its outcome."""
        latest = cases.lock(self._db, case_ids)
        awaited = {i: Revision(i, 0, None, self._now, self._now) for i in case_ids if i not in latest}
        cases.add(self._db, awaited.values())
        return latest | awaited

    def _act_on(self, said: Mapping[str, Sequence[StoredOutcome]], latest: Mapping[str, Revision]) -> None:
        desk = self._dispatcher.desk(self.transaction, said)
        for case_id, messages in said.items():
            self._after_outcome(desk, latest[case_id], messages)
        self.raised += self._dispatcher.publish(self._db, desk, self._briefer)
        self._repeat_faults.record(
            self._db, [(latest[i], merging.merged_outcome(said[i])) for i in said], self._now
        )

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
        if merging.is_replay(outcome, earlier):
            return False
        if len(earlier) >= limits.OUTCOMES_PER_CASE:
            return InputError(
                f"case {outcome.case_id!r} has too many outcomes; the limit is {limits.OUTCOMES_PER_CASE:,}"
            )
        revision = confirmations.judged_revision(self._db, believed(outcome, self._now), latest)
        earlier.append(StoredOutcome(outcome, len(earlier) + 1, self._now, revision))
        new.append(earlier[-1])
        return True

    def _after_revision(self, desk: Desk, entry: Entry, said: Sequence[StoredOutcome]) -> None:
        old, reason = desk.get(entry.row.case_id), _doubt(entry)
        if said and merging.awaits_a_person(said):
            reason = "not_fixed"
        elif said and merging.merged_outcome(said).faults is not None:
            return
        if old and old.set_aside and (not entry.gist.reason or old.trouble == desk.trouble(entry)):
            return  # only new doubt reopens what a person closed
        self._open_or_settle(desk, entry, reason)

    def _after_outcome(self, desk: Desk, latest: Revision, said: Sequence[StoredOutcome]) -> None:
        old, outcome = desk.get(latest.case_id), merging.merged_outcome(said)
        if merging.awaits_a_person(said):
            self._open_or_settle(desk, Entry.of(latest), "not_fixed")
        elif outcome.faults is not None:
            desk.close(latest.case_id, "confirmed", outcome.by)
        elif outcome.fixed and old and old.reason == "not_fixed" and not latest.audit_rate:
            desk.close(latest.case_id, "fixed", outcome.by)
        elif not (old and old.set_aside):  # nothing answers it, or no longer
            entry = Entry.of(latest)
            self._open_or_settle(desk, entry, _doubt(entry))
            if old and old.resolution == "confirmed":
                desk.reopen_followers(latest.case_id)

    def _open_or_settle(self, desk: Desk, entry: Entry, reason: Reason | None) -> None:
        if reason is None:
            desk.close(entry.row.case_id, "settled")
        elif not self._dispatcher.shadow:
            desk.open(entry, reason)

    def _repair_calls(self, last: Mapping[str, Entry], stored: Mapping[str, Revision]) -> list[Call]:
        """The repair verdicts that differ from what was said of the case before, and those taken back."""
        if self._dispatcher.shadow:
            return []
        before = {i: row.read_diagnosis().faults for i, row in stored.items() if row.verdict == "repair"}
        if before:  # a fault may have been renamed since
            names = faults.every(self._db)
            last = {
                case_id: entry
                for case_id, entry in last.items()
                if names.of(entry.gist.faults) != names.of(before.get(case_id, ()))
            }
        return [
            ("repair" if entry.gist.faults else "withdrawal", (case_id, entry.row.diagnosis or b""))
            for case_id, entry in last.items()
            if entry.gist.faults or case_id in before
        ]


def _with_digest(row: Revision) -> tuple[Revision, str | None]:
    return row, merging.digest(row.read_message()) if row.message else None


def _doubt(entry: Entry) -> Reason | None:
    """Why an unanswered case needs a person. An audit stays one whatever later revisions say."""
    return "audit" if entry.row.audit_rate else entry.gist.reason
