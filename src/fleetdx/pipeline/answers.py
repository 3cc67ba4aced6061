"""A diagnostician's answers, and their corrections. Each is checked and stored in one transaction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from msgspec.structs import replace

from fleetdx.accounting.transaction import Transaction
from fleetdx.domain.errors import ConflictError, InputError, NotFoundError
from fleetdx.domain.merging import WITHDRAWN_BY, merged_outcome
from fleetdx.domain.messages import Case, Diagnosis, Outcome, Value, decode_case, decode_outcome, encode
from fleetdx.domain.names import Faults, key
from fleetdx.domain.times import is_ahead
from fleetdx.domain.wording import spell_value
from fleetdx.escalations.queue import Queue
from fleetdx.escalations.seen import ANYTHING, Seen, lock_as_seen
from fleetdx.ledger import escalations, notes, outcomes, repairs
from fleetdx.ledger.cases import Entry, Revision
from fleetdx.ledger.notes import Note
from fleetdx.ledger.outcomes import StoredOutcome
from fleetdx.monitoring.metrics import Metrics
from fleetdx.pipeline import drafts
from fleetdx.pipeline.revisions import Reviser


@dataclass(frozen=True)
class Answering:
    """Each raises `StaleError` if the case is no longer as `seen`."""

    reviser: Reviser
    queue: Queue
    metrics: Metrics

    def confirm(self, case_id: str, by: str, faults: Faults, revision: int, note: str, seen: Seen) -> None:
        """Record what was found on `revision`. A correction judges the revision that was judged before."""

        def finding(standing: Outcome) -> Outcome:
            judged = revision if standing.faults is None and standing.fixed is None else standing.revision
            return Outcome(case_id, faults, None, judged or None, by, note or None)

        self._say(case_id, by, seen, finding)
        self.metrics.confirmed(1)

    def withdraw(self, case_id: str, by: str, seen: Seen) -> None:
        """Take back the answer that stands, whoever gave it, with all else that they said of the case."""

        def withdrawal(standing: Outcome) -> Outcome:
            if standing.faults is None:
                raise ConflictError(f"case {case_id!r} has no answer to withdraw")
            return Outcome(case_id, by=standing.by, note=withdrawal_note(by), withdrawn=True)

        self._say(case_id, by, seen, withdrawal)

    def check(self, case_id: str, by: str, reading: str, value: Value, seen: Seen = ANYTHING) -> Diagnosis:
        """Add a reading to an escalated case, or correct one that was added so, and diagnose it again."""
        message = decode_case(encode(Case(case_id, {reading: value})))

        def work(transaction: Transaction) -> tuple[Diagnosis, bool]:
            db = transaction.db
            latest = lock_as_seen(db, case_id, by, seen, transaction.now)
            earlier = [n for n in notes.of_work(db, case_id) if n.reading and key(n.reading) == key(reading)]
            if earlier and latest.read_case().readings.get(reading) == value:
                return latest.read_diagnosis(), False
            if earlier:
                self._take_back(transaction, latest, earlier)
            elif not any(row.open for row in escalations.of_cases(db, [case_id])):
                raise NotFoundError(f"case {case_id!r} has no open escalation")
            revised = self._revise(transaction, latest, message)
            note = partial(Note, case_id, by=by, time=_time(transaction), revision=revised.row.revision)
            notes.add(db, [note("check", text=spell_value(value), reading=reading)])
            if revised.row.audit_rate and not latest.audit_rate:  # drawn only now, with its evidence seen
                notes.add(db, [note("saw_verdict")])
            self.queue.hold(transaction, case_id, by)
            return revised.diagnosis, True

        diagnosis, new = self.reviser.recorder.transactions.run(work)
        self.metrics.diagnosed([diagnosis] if new else [])
        return diagnosis

    def _take_back(self, transaction: Transaction, latest: Revision, wrong: Sequence[Note]) -> None:
        """Before a check is corrected: no repair may rest on the slip, nor a model learn from it."""
        case_id = latest.case_id
        confirmed = outcomes.confirmations_of(transaction.db, [case_id]).get(case_id)
        if not confirmed:
            repairs.forget(transaction.db, [latest.asset or ""], [case_id])
        elif confirmed.revision >= wrong[0].revision:
            # A revision since the judged one may hold readings from after the repair.
            sound = latest.revision + 1 if confirmed.revision == latest.revision else wrong[0].revision - 1
            self._add_outcome(transaction, case_id, lambda standing: replace(standing, revision=sound))

    def _revise(self, transaction: Transaction, latest: Revision, message: Case) -> Entry:
        plan = drafts.plan_revision(latest, message, transaction.now)
        ready = self.reviser.diagnose(transaction.db, plan, self.reviser.recorder.diagnoser())
        self.reviser.announce(transaction.db, ready)
        self.reviser.store(transaction, ready)
        return ready.entries[0]

    def _say(self, case_id: str, by: str, seen: Seen, following: Callable[[Outcome], Outcome]) -> None:
        def work(transaction: Transaction) -> None:
            lock_as_seen(transaction.db, case_id, by, seen, transaction.now)
            self._add_outcome(transaction, case_id, following)

        self.reviser.recorder.transactions.run(work)

    def _add_outcome(
        self, transaction: Transaction, case_id: str, following: Callable[[Outcome], Outcome]
    ) -> None:
        """`following` makes the outcome from the one that stands."""
        said = outcomes.of_cases(transaction.db, [case_id]).get(case_id, [])
        outcome = following(merged_outcome(said) if said else Outcome(case_id))
        dated = decode_outcome(encode(replace(outcome, time=_after(said, _time(transaction)))))
        (stored,) = self.reviser.recorder.within(transaction).outcomes([dated])
        if isinstance(stored, InputError):
            raise stored


def withdrawal_note(by: str) -> str:
    """A withdrawal is sent in the name of whoever gave the answer, so its note says who sent it."""
    return WITHDRAWN_BY + by


def _time(transaction: Transaction) -> datetime:
    return datetime.fromtimestamp(transaction.now, UTC)


def _after(said: Sequence[StoredOutcome], now: datetime) -> datetime:
    """A time that wins over all that was said, even where that is dated a little ahead."""
    times = (one.outcome.time for one in said if not is_ahead(one.outcome.time, one.received_at))
    return max([now, *(time + timedelta.resolution for time in times if time)])
