"""Telling replays from revisions, and merging each revision with what came before it."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.domain import limits, merging
from fleetdx.domain.errors import InputError
from fleetdx.domain.merging import ReceivedCase, believed
from fleetdx.domain.messages import Case, encode
from fleetdx.domain.names import Faults
from fleetdx.ledger import cases
from fleetdx.ledger.cases import Revision
from fleetdx.pipeline.packed_cases import unpack

Sent = tuple[bytes, Case]  # a message, and the case in it
Answer = int | bytes | InputError  # a draft's position, a stored diagnosis, or a refusal


class Draft(Struct, gc=False):
    """A revision that is not yet diagnosed."""

    case: Case
    revision: int
    time: float
    message: bytes | None
    merged: bytes | None = None
    just_repaired: Faults | None = None  # the keys of those faults, where a feed's orders say


class DraftPlan(Struct):
    """`answers` has one item for each message. `stored` holds the revisions that the drafts follow."""

    answers: list[Answer]
    drafts: list[Draft]
    stored: dict[str, Revision]
    now: float
    bygone: bool = False  # the drafts are of looks that raised nothing at the time


def plan(db: Connection, sent: Sequence[Sent], now: float) -> DraftPlan:
    stored = cases.latest(db, [case.case_id for _, case in sent])
    if stored or len({case.case_id for _, case in sent}) < len(sent):
        _unpack_followers(stored, sent)
    planner = _Planner(db, stored, sent, now)
    answers = [planner.answer(message, case) for message, case in sent]
    return DraftPlan(
        answers, planner.drafts, {i: row for i, row in stored.items() if i in planner.drafted}, now
    )


def _unpack_followers(stored: dict[str, Revision], sent: Sequence[Sent]) -> None:
    """A case that is not its id's only message is compared and merged by its readings' names."""
    times_sent = Counter(case.case_id for _, case in sent)
    for message, case in sent:
        row = stored.get(case.case_id)
        if (row and (row.revision > 1 or row.message != message)) or times_sent[case.case_id] > 1:
            unpack(case, message)


def plan_revision(latest: Revision, case: Case, now: float) -> DraftPlan:
    """A revision from a message without a time, even if an earlier one said the same."""
    merged, number = merging.merged_case(latest.read_case(), case), latest.revision + 1
    draft = Draft(merged, number, latest.time, encode(case), message_of(merged, number))
    return DraftPlan([0], [draft], {latest.case_id: latest}, now)


def message_of(case: Case, revision: int = 0) -> bytes:
    """`case` as a message, if that is within the limits."""
    message = encode(case)
    for size, limit, unit in (
        (len(case.readings), limits.READINGS_PER_CASE, "readings"),
        (len(case.codes or ()), limits.CODES_PER_CASE, "codes"),
        (len(message), limits.MESSAGE_BYTES, "bytes"),
        (revision, limits.REVISIONS_PER_CASE, "revisions"),
        (revision * len(message), limits.CASE_BYTES, "bytes in its revisions"),
    ):
        if size > limit:
            raise InputError(f"case {case.case_id!r} would have {size:,} {unit}; the limit is {limit:,}")
    return message


def pruned(case_id: str) -> InputError:
    return InputError(f"case {case_id!r} was pruned, as it was past the horizon for outcomes")


class _StoredMessages:
    """The messages behind a case's stored revisions, read from the last and only as far as is needed."""

    def __init__(self, db: Connection, row: Revision) -> None:
        self._db, self._case_id, self._unread = db, row.case_id, row.revision - 1
        self._read = [ReceivedCase(row.read_message(), row.received_at)] if row.message else []

    def last(self, count: int) -> list[ReceivedCase]:
        while len(self._read) < count and self._unread > 0:
            numbers = range(self._unread - count + 1, self._unread + 1)
            self._read[:0] = cases.messages_of(self._db, self._case_id, numbers)
            self._unread -= count
        return self._read[-count:]


class _Planner:
    """Takes a batch's messages in order, each after those before it."""

    def __init__(self, db: Connection, stored: dict[str, Revision], sent: Sequence[Sent], now: float) -> None:
        self.drafts: list[Draft] = []
        self.drafted: dict[str, list[ReceivedCase]] = {}  # the messages behind each case's drafts
        self._db = db
        self._now = now
        self._stored = {case_id: row for case_id, row in stored.items() if row.revision}
        self._last: dict[str, Draft] = {}
        times_sent = Counter([case.case_id for _, case in sent])
        self._followers = stored.keys() | {case_id for case_id, times in times_sent.items() if times > 1}
        self._messages: dict[str, _StoredMessages] = {}
        revised = [case for _, case in sent if (row := stored.get(case.case_id)) and row.revision > 1]
        self._known: dict[str, Answer] = {**cases.diagnoses_by_digest(db, list(map(merging.digest, revised)))}

    def answer(self, message: bytes, case: Case) -> Answer:
        if case.case_id not in self._followers:  # most have nothing to be compared or merged with
            self.drafts.append(self._first(message, believed(case, self._now)))
            return len(self.drafts) - 1
        row = self._stored.get(case.case_id)
        if row and row.diagnosis is None:
            return pruned(case.case_id)
        if row and row.diagnosis and row.message and (row.message == message or row.read_message() == case):
            return row.diagnosis
        digest = merging.digest(case)
        if digest in self._known:
            return self._known[digest]
        try:
            draft = self._draft(message, believed(case, self._now), row)
        except InputError as refusal:
            return refusal
        position = self._known[digest] = len(self.drafts)
        self.drafts.append(draft)
        self.drafted.setdefault(case.case_id, []).append(ReceivedCase(case, self._now))
        self._last[case.case_id] = draft
        return position

    def _first(self, message: bytes, case: Case) -> Draft:
        return Draft(case, 1, case.time.timestamp() if case.time else self._now, message)

    def _draft(self, message: bytes, case: Case, row: Revision | None) -> Draft:
        last = self._last.get(case.case_id) or (row and Draft(row.read_case(), row.revision, row.time, None))
        if not last:
            return self._first(message, case)
        if merging.may_be_late(case, last.case):
            case = self._not_superseded(case, row)
        merged = merging.merged_case(last.case, case)
        time = merged.time.timestamp() if merged.time else last.time
        return Draft(merged, last.revision + 1, time, message, message_of(merged, last.revision + 1))

    def _not_superseded(self, case: Case, row: Revision | None) -> Case:
        """The last message mostly supersedes all of a late one, so earlier ones are read only if need be."""
        count = 1
        while True:
            earlier = self.drafted.get(case.case_id, [])[-count:]
            if row and len(earlier) < count:
                if row.case_id not in self._messages:
                    self._messages[row.case_id] = _StoredMessages(self._db, row)
                earlier[:0] = self._messages[row.case_id].last(count - len(earlier))
            rest = merging.not_superseded(ReceivedCase(case, self._now), earlier)
            if len(earlier) < count or rest == Case(case.case_id):
                return rest
            count *= 8
