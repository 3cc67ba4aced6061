"""The stored diagnoses: all of them in order, and those that would give an audit away."""

from collections.abc import Collection, Iterator
from math import inf

from sqlalchemy import Connection, exists, select, text, tuple_, union_all

from fleetdx.domain.messages import Diagnosis
from fleetdx.domain.names import OK, Faults
from fleetdx.ledger import faults, outcomes
from fleetdx.ledger.cases import Revision, is_published, latest
from fleetdx.ledger.schema.cases import OPEN_AUDIT, cases, escalations, revisions
from fleetdx.ledger.schema.money import confirmations
from fleetdx.ledger.sql.bulk import among
from fleetdx.ledger.sql.cursors import StoredNumber, StoredText, cursor_of, place_of
from fleetdx.ledger.totals import DAY

_ORDER = ("received_at", "time", "case_id", "revision")  # one batch's revisions share the first
_PAGE = 5000
_TELLS_WITHIN = 30 * DAY  # of an audit, its asset's other cases may be the same trouble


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


def suspects(diagnosis: Diagnosis) -> Faults:
    """The verdict's faults or `ok`; for an escalation, the faults over a fifth as likely as any other."""
    if diagnosis.verdict != "escalate":
        return tuple(diagnosis.faults) or (OK,)
    chances = {name: chance for name, chance in diagnosis.probabilities.items() if name != OK}
    most = max(chances.values(), default=0)
    return tuple(name for name, chance in chances.items() if chance > most / 5)


def unanswered_audits(db: Connection, case_ids: Collection[str]) -> dict[str, int]:
    """Those of these cases that were drawn for an audit and are not confirmed, with their revisions."""
    confirmed = exists().where(confirmations.c.case_id == cases.c.case_id)
    drawn = among(cases.c.case_id, case_ids) & (cases.c.audit_rate > 0)
    query = select(cases.c.case_id, cases.c.revision).where(drawn, ~confirmed)
    return {row.case_id: row.revision for row in db.execute(query)}


def hidden(db: Connection, case_ids: Collection[str]) -> dict[str, str]:
    """Those of these cases whose diagnoses a diagnostician must not see, each with the audit that hides it.

    An audit hides its own until it is answered. While it is open, it also hides the cases of its asset and
    its time that suspect the same, unless they were confirmed before it opened.
    """
    assets = select(cases.c.asset).where(among(cases.c.case_id, case_ids))
    query = select(escalations).where(text(OPEN_AUDIT), escalations.c.asset.in_(assets))
    found: dict[str, str] = {}
    if audits := sorted(db.execute(query), key=lambda audit: audit.case_id):
        rows = latest(db, {*case_ids, *(audit.case_id for audit in audits)})
        confirmed, names = outcomes.confirmations_of(db, case_ids), faults.every(db)
        by_asset: dict[str | None, list[Revision]] = {}
        suspected = {}
        for row in rows.values():
            if row.diagnosis:
                by_asset.setdefault(row.asset, []).append(row)
                suspected[row.case_id] = set(map(names, suspects(row.read_diagnosis())))
        for audit in audits:
            for row in by_asset[audit.asset]:
                known = row.case_id in confirmed and confirmed[row.case_id].confirmed_at < audit.opened_at
                near = abs(row.time - rows[audit.case_id].time) <= _TELLS_WITHIN
                if near and not known and suspected[row.case_id] & suspected[audit.case_id]:
                    found[row.case_id] = audit.case_id
    found |= {case_id: case_id for case_id in unanswered_audits(db, case_ids)}
    return {case_id: found[case_id] for case_id in case_ids if case_id in found}
