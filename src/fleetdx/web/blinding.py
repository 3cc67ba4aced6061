"""Keeping an unanswered audit's verdict from those who would answer it."""

from collections.abc import Collection, Container
from datetime import UTC, datetime
from typing import Annotated, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from fleetdx.escalations.briefs import Brief
from fleetdx.escalations.queue import Item
from fleetdx.ledger import diagnoses, notes
from fleetdx.ledger.listings.browse import Browse
from fleetdx.ledger.notes import Note
from fleetdx.ledger.tokens import Holder
from fleetdx.web.access import READS, allows
from fleetdx.web.site import Site

Caller = Annotated[Holder, READS]
_Escalated = TypeVar("_Escalated", Item, Brief)


class Withheld(Struct):
    """In place of a diagnosis that an audit hides."""

    case_id: str
    revision: int
    audit: bool = True


def browse_for(site: Site, holder: Holder) -> Browse:
    """The API keeps only diagnosticians blind, whereas the console keeps everybody so."""
    return Browse(site.service.ledger, blind=holder.role == "diagnose")


def withheld(site: Site, holder: Holder, case_ids: Collection[str]) -> Container[str]:
    """Of the cases whose diagnoses the API is about to give, those that it must not.

    If the caller is shown an audit's verdict and could answer it, that is noted: the answer is not blind.
    """
    hidden = browse_for(site, holder).hidden(case_ids)
    if allows(holder, "diagnose"):
        _note_sight(site, holder.name, [case_id for case_id in case_ids if case_id not in hidden])
    return hidden


def masked(site: Site, escalated: _Escalated) -> _Escalated:
    """As an audit's, since a reason or a stake tells of the verdict."""
    costs = site.service.costs
    reason = escalated.reason if escalated.reason == "not_fixed" else "audit"
    stake = costs.repair + costs.miss
    if isinstance(escalated, Item):
        return replace(escalated, reason=reason, stake=stake)
    known = escalated.case_id, escalated.revision, reason, escalated.asset, escalated.critical
    return Brief(*known, stake, escalated.opened_at)


def _note_sight(site: Site, by: str, case_ids: Collection[str]) -> None:
    ledger, now = site.service.ledger, datetime.fromtimestamp(site.service.clock(), UTC)
    with ledger.read() as db:
        audits = diagnoses.unanswered_audits(db, case_ids)
        noted = {n.case_id for n in notes.of_cases(db, audits) if (n.kind, n.by) == ("saw_verdict", by)}
    if new := [Note(i, "saw_verdict", by, now, revision) for i, revision in audits.items() if i not in noted]:
        ledger.transact(lambda db: notes.add(db, new))
