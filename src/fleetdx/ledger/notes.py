"""What people did with a case short of saying what they found."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct
from sqlalchemy import Connection, select

from fleetdx.domain import merging
from fleetdx.ledger.outcomes import StoredOutcome
from fleetdx.ledger.schema.cases import notes
from fleetdx.ledger.sql import bulk

NoteKind = Literal[
    "deferred",
    "cannot_tell",
    "check",  # `reading` was read as `text`, which made `revision`
    "saw_verdict",  # of an audit that was not yet answered
]


class Note(Struct, frozen=True):
    case_id: str
    kind: NoteKind
    by: str
    time: datetime
    revision: int
    text: str | None = None
    reading: str | None = None


def add(db: Connection, new: Sequence[Note]) -> None:
    rows = [(n.case_id, n.kind, n.by, n.time.timestamp(), n.revision, n.text, n.reading) for n in new]
    bulk.insert(db, notes, rows)


def of_cases(db: Connection, case_ids: Collection[str]) -> list[Note]:
    """In the order in which they were written."""
    query = select(notes).where(bulk.among(notes.c.case_id, case_ids)).order_by(notes.c.id)
    return [
        Note(case_id, kind, by, datetime.fromtimestamp(written_at, UTC), *rest)
        for _, case_id, kind, by, written_at, *rest in (db.execute(query).all() if case_ids else ())
    ]


def of_work(db: Connection, case_id: str) -> list[Note]:
    """A case's notes, without those that only say who has looked."""
    return [note for note in of_cases(db, [case_id]) if note.kind != "saw_verdict"]


def unblinded(db: Connection, said: Mapping[str, Sequence[StoredOutcome]]) -> set[str]:
    """Those of these audited cases whose standing answer may have come after a sight of the verdict.

    The first answer reveals the verdict, and after "cannot tell" the asset's other cases may.
    """
    return {case_id for case_id in said if merging.has_second_thoughts(said[case_id])} | {
        note.case_id
        for note in of_cases(db, said)
        if note.kind == "cannot_tell"
        or (note.kind == "saw_verdict" and note.by == merging.merged_outcome(said[note.case_id]).by)
    }
