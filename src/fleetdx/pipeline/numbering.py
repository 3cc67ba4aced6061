"""After a restore, a revision's number may already have gone out with another verdict.

Consumers would drop the new verdict as a duplicate. So the one that went out is stored under that number,
and the new one takes the next, which supersedes it as any revision does.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from fleetdx.domain.messages import Diagnosis, encode
from fleetdx.ledger import backup
from fleetdx.ledger.cases import Entry, Revision


def number_past_published(db: Connection, entries: Sequence[Entry]) -> list[Revision]:
    """Renumber the entries in place where that is needed, and return the revisions that they pass over."""
    published = backup.forgotten(db, [entry.row.case_id for entry in entries])
    passed: list[Revision] = []
    shifts = Counter[str]()
    for entry in entries if published else ():
        case_id = entry.row.case_id
        number = entry.row.revision + shifts[case_id]
        while message := published.get((case_id, number)):
            row = replace(entry.row, revision=number, diagnosis=message, audit_rate=None)
            if _decision(said := row.read_diagnosis()) == _decision(entry.diagnosis):
                break
            passed.append(replace(row, verdict=said.verdict))
            number += 1
        if shift := number - entry.row.revision:
            shifts[case_id] = shift
            entry.gist = replace(entry.diagnosis, revision=number)
            entry.row = replace(entry.row, revision=number, diagnosis=encode(entry.gist))
    return passed


def _decision(diagnosis: Diagnosis) -> tuple[object, ...]:
    return diagnosis.verdict, sorted(diagnosis.faults), diagnosis.reason, diagnosis.audit
