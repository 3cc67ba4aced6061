"""Every table of the ledger. A time is in seconds since 1970, UTC; faults are joined by `+`."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()

Name = Text().with_variant(Text(collation="C"), "postgresql")  # bytewise order: quick, and the same in both
Serial = BigInteger().with_variant(Integer(), "sqlite")


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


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
    _partial("cases_by_arrival", "received_at", "case_id", where="diagnosis IS NOT NULL"),
    _partial("cases_by_asset", "asset", "time", "case_id", where="asset IS NOT NULL"),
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

# What a case's outcomes come to: one training case and one cost. An imported case has no verdict.
confirmations = Table(
    "confirmations",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("case_id", Name, nullable=False),
    Column("revision", Integer, nullable=False),  # the one that is judged
    Column("faults", Text, nullable=False),  # empty is `ok`
    Column("time", Double, nullable=False),
    Column("confirmed_at", Double, nullable=False),
    Column("weight", Double),
    Column("verdict", Text),
    Column("named", Text),
    Column("model", Text),
    Column("expected_cost", Double),
    Column("prices", BigInteger),
    Column("audit_rate", Double),
    Column("excess", Double),
    Column("mistake", BigInteger),  # shared by the misdiagnoses with the same `named` and `faults`
    Index("confirmations_by_case", "case_id", unique=True),
    _partial("confirmations_by_mistake", "mistake", "id", where="mistake IS NOT NULL"),
)

QUEUED = "closed_at IS NULL AND joined IS NULL"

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
    Column("joined", Name),  # the case whose escalation stands in the queue for this one
    Column("leads", Name),  # the asset, while its further cases are to join this one
    Column("owner", Text),
    Column("claimed_until", Double),
    Column("deferred_until", Double),
    Column("closed_at", Double),
    Column("resolution", Text),
    Column("note", Text),
    _partial("escalations_in_order", "tier", "rank", "opened_at", "case_id", where=QUEUED),
    _partial("escalations_by_age", "opened_at", "case_id", where="closed_at IS NULL"),
    _partial("escalations_by_lead", "joined", where="joined IS NOT NULL"),
    _partial("escalations_by_asset", "leads", where="leads IS NOT NULL", unique=True),
    sqlite_with_rowid=False,
)

# When each fault of each asset was last repaired.
repairs = Table(
    "repairs",
    metadata,
    Column("asset", Name, primary_key=True),
    Column("fault", Name, primary_key=True),
    Column("case_id", Name, nullable=False),
    Column("repaired_at", Double, nullable=False),
    sqlite_with_rowid=False,
)

# Messages that wait for delivery, a parcel of them a row.
outbox = Table(
    "outbox",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("holder", Text),  # the process that may deliver it before it is due
    Column("due_at", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("messages", Text, nullable=False),  # JSON Lines: the cases' ids, and then a message for each
    Index("outbox_by_due", "channel", "due_at"),
    sqlite_autoincrement=True,
)

# The channels that some process delivers.
channels = Table(
    "channels",
    metadata,
    Column("name", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)

# Running sums, changed in the transaction that changes what they count.
totals = Table(
    "totals",
    metadata,
    Column("part", Name, primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("name", Name, primary_key=True),
    Column("measure", Name, primary_key=True),
    Column("amount", Double, nullable=False),
    sqlite_with_rowid=False,
)

# Each set of costs that a case was diagnosed under, by a hash of its content.
prices = Table(
    "prices",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("costs", LargeBinary, nullable=False),
)

# The name in use for each spelling of a fault. Renaming and merging point a key at another name.
faults = Table(
    "faults",
    metadata,
    Column("key", Name, primary_key=True),
    Column("name", Text, nullable=False),
)

# One row, made by the migration.
identity = Table(
    "identity",
    metadata,
    Column("salt", LargeBinary, nullable=False),  # for drawing audits
)

models = Table(
    "models",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("created_at", Double, nullable=False),
    Column("served_at", Double),
    Column("source", Text, nullable=False),
    Column("note", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("cases", Integer),
    Column("cost_share", Double),
    Column("file", LargeBinary, nullable=False),
    Column("held_out", LargeBinary),
)

# One row, made by the migration.
in_service = Table(
    "in_service",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("version", Integer, ForeignKey("models.version")),
    Column("pinned", Boolean, nullable=False),
    Column("changed_at", Double),
)

rebuilds = Table(
    "rebuilds",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("started_at", Double, nullable=False),
    Column("finished_at", Double, nullable=False),
    Column("decision", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("champion", Integer),
    Column("version", Integer),
    Column("mark", Text, nullable=False),
    Column("figures", Text, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Name, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Index("tokens_by_digest", "digest", unique=True),
)
