"""Listings of cases for people to read. Each page follows an index, whatever the ledger's size."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Column, ColumnElement, Row, Select, bindparam, select, tuple_

from fleetdx.domain.messages import Diagnosis, Verdict
from fleetdx.domain.names import Faults, checked
from fleetdx.ledger import diagnoses
from fleetdx.ledger.cases import latest
from fleetdx.ledger.outcomes import split
from fleetdx.ledger.schema.cases import cases, escalations
from fleetdx.ledger.schema.money import confirmations
from fleetdx.ledger.sql.bulk import among
from fleetdx.ledger.sql.cursors import StoredNumber, StoredText, cursor_of, place_of
from fleetdx.ledger.sql.database import Ledger

LAST_CHARACTER = "\U0010ffff"
_IS_OPEN = (escalations.c.case_id == cases.c.case_id) & escalations.c.closed_at.is_(None)
_LISTED = (
    select(
        *cases.c["case_id", "asset", "time", "received_at", "diagnosis"],
        confirmations.c.faults,
        confirmations.c.mistake,
        escalations.c.reason,
    )
    .outerjoin(confirmations, confirmations.c.case_id == cases.c.case_id)
    .outerjoin(escalations, _IS_OPEN)
    .where(cases.c.message.is_not(None) | cases.c.merged.is_not(None))
)


class Listed(Struct):
    """A case in brief. An imported case has no `verdict`, and an open audit hides it.

    `found` is null until the case is confirmed. `waiting` is the reason for its open escalation.
    """

    case_id: str
    asset: str | None
    time: datetime
    verdict: Verdict | None
    faults: list[str]
    found: Faults | None
    misdiagnosed: bool
    waiting: str | None


class Listing(Struct):
    items: list[Listed]
    next: str | None


class Browse:
    """If `blind`, it hides every verdict that would give an audit away, and else only an open audit's."""

    def __init__(self, ledger: Ledger, *, blind: bool = True) -> None:
        self._ledger = ledger
        self._blind = blind

    def hidden(self, case_ids: Collection[str]) -> dict[str, str]:
        """The cases whose diagnoses are hidden, each with the audit that hides it."""
        with self._ledger.read() as db:
            return diagnoses.hidden(db, case_ids) if self._blind else {}

    def recent(self, cursor: str | None, limit: int) -> Listing:
        """Diagnosed cases, the last to arrive first."""
        return self._newest(cases.c.diagnosis.is_not(None), cases.c.received_at, cursor, limit)

    def of_asset(self, asset: str, cursor: str | None, limit: int) -> Listing:
        """An asset's cases, the latest first."""
        return self._newest(cases.c.asset == checked(asset, "the asset"), cases.c.time, cursor, limit)

    def starting(self, prefix: str, cursor: str | None, limit: int) -> Listing:
        """Cases whose id starts with `prefix`, by id."""
        query = _LISTED.where(_starts(cases.c.case_id, prefix))
        if cursor:
            query = query.where(cases.c.case_id > place_of(cursor, tuple[StoredText])[0])
        return self._page(query.order_by(cases.c.case_id), ["case_id"], limit)

    def listed(self, case_ids: Collection[str]) -> list[Listed]:
        """These cases, by id."""
        query = _LISTED.where(among(cases.c.case_id, case_ids)).order_by(cases.c.case_id)
        return self._page(query, ["case_id"], len(case_ids)).items

    def assets(self, prefix: str, limit: int) -> list[str]:
        """Assets that start with `prefix`. One probe of the index finds each, however many cases it has."""
        asset = cases.c.asset
        query = select(asset).order_by(asset).limit(1)
        following = query.where(asset > bindparam("after"))
        found: list[str] = []
        with self._ledger.read() as db:
            name = db.scalar(query.where(asset >= checked(prefix, "the search")))
            while name is not None and name.startswith(prefix) and len(found) < limit:
                found.append(name)
                name = db.scalar(following, {"after": name})
        return found

    def leanings(self, case_ids: Collection[str]) -> dict[str, list[tuple[str, float]]]:
        """Each case's hypotheses with their probabilities, the likeliest first, unless it is hidden."""
        shown = set(case_ids).difference(self.hidden(case_ids))
        with self._ledger.read() as db:
            rows = [row for row in latest(db, shown).values() if row.diagnosis]
        return {
            row.case_id: sorted(row.read_diagnosis().probabilities.items(), key=lambda pair: -pair[1])
            for row in rows
        }

    def misdiagnosed(self, mistake: int, cursor: str | None, limit: int) -> tuple[list[str], str | None]:
        """The ids of the cases with one kind of mistake, the last to be confirmed first; and a cursor."""
        query = select(*confirmations.c["id", "case_id"]).where(confirmations.c.mistake == mistake)
        if cursor:
            query = query.where(confirmations.c.id < place_of(cursor, tuple[StoredNumber])[0])
        rows, more = self._rows(query.order_by(confirmations.c.id.desc()), ["id"], limit)
        return [row.case_id for row in rows], more

    def _newest(
        self, which: ColumnElement[bool], by: Column[float], cursor: str | None, limit: int
    ) -> Listing:
        query = _LISTED.where(which)
        if cursor:
            query = query.where(tuple_(by, cases.c.case_id) < place_of(cursor, tuple[float, StoredText]))
        return self._page(query.order_by(by.desc(), cases.c.case_id.desc()), [by.name, "case_id"], limit)

    def _page(self, query: Select[*tuple[Any, ...]], order: list[str], limit: int) -> Listing:
        rows, more = self._rows(query, order, limit)
        hidden = self.hidden([row.case_id for row in rows])
        return Listing([_listed(row, hidden=row.case_id in hidden) for row in rows], more)

    def _rows(
        self, query: Select[*tuple[Any, ...]], order: list[str], limit: int
    ) -> tuple[list[Row[*tuple[Any, ...]]], str | None]:
        with self._ledger.read() as db:
            rows = list(db.execute(query.limit(limit + 1)).all())
        more = cursor_of([getattr(rows[limit - 1], name) for name in order]) if rows[limit:] else None
        return rows[:limit], more


def _starts(column: Column[str], prefix: str) -> ColumnElement[bool]:
    return (column >= checked(prefix, "the search")) & (column <= prefix + LAST_CHARACTER)


def _listed(row: Row[*tuple[Any, ...]], *, hidden: bool) -> Listed:
    waiting = "audit" if hidden else row.reason
    shown = row.diagnosis and waiting != "audit"
    diagnosis = msgspec.json.decode(row.diagnosis, type=Diagnosis) if shown else None
    return Listed(
        row.case_id,
        row.asset,
        datetime.fromtimestamp(row.time, UTC),
        diagnosis.verdict if diagnosis else None,
        diagnosis.faults if diagnosis else [],
        None if row.faults is None else split(row.faults),
        row.mistake is not None and not hidden,
        waiting,
    )
