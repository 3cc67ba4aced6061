"""The tables of cases, their outcomes, and the work that they raise."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from fleetdx.ledger.schema.base import Name, Serial, metadata, partial_index


def _revision_columns() -> list[Column[Any]]:
    return [
        Column("asset", Name),
        Column("time", Double, nullable=False),  # the case's own, else when it first arrived
        Column("received_at", Double, nullable=False),
        Column("message", LargeBinary),  # as sent; null when no message made this revision
        Column("merged", LargeBinary),  # the case as it then stood; null when `message` says it all
        Column("diagnosis", LargeBinary),
        Column("verdict", Text),
        Column("prices", BigInteger),
        Column("audit_rate", Double),  # null: not drawn yet; 0: not chosen; else chosen, at this rate
    ]


# The latest revision of each case. Every change to a case locks this row first.
# Revision 0 has no diagnosis: it was imported, or only its outcome has come.
# Any other revision without a diagnosis was pruned.
cases = Table(
    "cases",
    metadata,
    Column("case_id", Name, primary_key=True),
    Column("revision", Integer, nullable=False),
    *_revision_columns(),
    partial_index("cases_by_arrival", "received_at", "case_id", where="diagnosis IS NOT NULL"),
    partial_index("cases_by_asset", "asset", "time", "case_id", where="asset IS NOT NULL"),
)

# The earlier revisions, moved here when the next one comes.
revisions = Table(
    "revisions",
    metadata,
    Column("case_id", Name, primary_key=True),
    Column("revision", Integer, primary_key=True, autoincrement=False),
    *_revision_columns(),
    Column("digest", Name),  # of the message's content, to know a replay
    Index("revisions_by_digest", "digest"),
    Index("revisions_by_arrival", "received_at"),
)

# Every distinct outcome message, numbered within its case in the order of commit.
outcomes = Table(
    "outcomes",
    metadata,
    Column("case_id", Name, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("received_at", Double, nullable=False),
    Column("after_revision", Integer, nullable=False),  # the case's latest revision at that time
    Column("message", LargeBinary, nullable=False),
)

QUEUED = "closed_at IS NULL AND joined IS NULL"
OPEN_AUDIT = "closed_at IS NULL AND reason = 'audit'"

escalations = Table(
    "escalations",
    metadata,
    Column("case_id", Name, primary_key=True),
    Column("reason", Text, nullable=False),
    Column("asset", Name),
    Column("model", Text),  # the last that looked at it
    Column("tier", Integer, nullable=False),  # 0 with a critical code, else 1
    Column("rank", Double, nullable=False),  # minus the money at stake
    Column("opened_at", Double, nullable=False),
    Column("joined", Name),  # the case whose escalation stands in the queue for this one, or closed it
    Column("leads", Name),  # its trouble, while further cases of that are to join this one
    Column("owner", Text),
    Column("claimed_until", Double),
    Column("deferred_until", Double),
    Column("closed_at", Double),
    Column("resolution", Text),
    Column("note", Text),
    Column("trouble", Name),  # equal for the cases that one answer covers
    partial_index("escalations_in_order", "tier", "rank", "opened_at", "case_id", where=QUEUED),
    partial_index("escalations_by_age", "opened_at", "case_id", where="closed_at IS NULL"),
    partial_index("escalations_by_lead", "joined", where="joined IS NOT NULL"),
    partial_index("escalations_by_asset", "leads", where="leads IS NOT NULL", unique=True),
    partial_index("audits_by_asset", "asset", where=OPEN_AUDIT),
    sqlite_with_rowid=False,
)

# What people did with a case short of saying what they found.
notes = Table(
    "notes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("case_id", Name, nullable=False),
    Column("kind", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("written_at", Double, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("text", Text),
    Column("reading", Text),
    Index("notes_by_case", "case_id"),
)

# The repairs that each case led to.
repairs = Table(
    "repairs",
    metadata,
    Column("asset", Name, primary_key=True),
    Column("fault", Name, primary_key=True),
    Column("case_id", Name, primary_key=True),
    Column("repaired_at", Double, nullable=False),
    sqlite_with_rowid=False,
)
