"""Every revision's diagnosis, in the order in which they were stored."""

from collections.abc import Iterator
from math import inf

from sqlalchemy import Connection, select, tuple_, union_all

from fleetdx.ledger.cases import is_published
from fleetdx.ledger.schema.cases import cases, revisions
from fleetdx.ledger.sql.cursors import StoredNumber, StoredText, cursor_of, place_of

_ORDER = ("received_at", "time", "case_id", "revision")  # one batch's revisions share the first
_PAGE = 5000


def every(db: Connection, since: float = -inf) -> Iterator[bytes]:
    """Those stored from `since` on."""
    cursor: str | None = cursor_of((max(since, -1e300), -1e300, "", 0))
    while cursor:
        stored, cursor = page(db, cursor, _PAGE)
        yield from stored


def page(db: Connection, cursor: str | None, limit: int) -> tuple[list[bytes], str | None]:
    """The next diagnoses, and the cursor for more, if there are more."""
    place = place_of(cursor, tuple[float, float, StoredText, StoredNumber]) if cursor else (-inf, -inf, "", 0)
    parts = [
        select(*table.c[_ORDER], table.c.diagnosis)
        .where(is_published(table), table.c.received_at >= place[0], tuple_(*table.c[_ORDER]) > place)
        .order_by(*table.c[_ORDER])
        .limit(limit + 1)
        .subquery()
        .select()
        for table in (cases, revisions)
    ]
    rows = db.execute(
        union_all(*parts).order_by(*_ORDER).limit(limit + 1)
    ).all()  # one statement sees one moment
    more = cursor_of(tuple(rows[limit - 1][:-1])) if rows[limit:] else None
    return [row.diagnosis for row in rows[:limit]], more
