"""The tables of models, rebuilds, jobs, tokens, sessions and undelivered messages."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
)

from fleetdx.ledger.schema.base import Name, Serial, metadata, partial_index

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
    Column("failure", Text),  # why the last attempt failed
    Index("outbox_by_due", "channel", "due_at"),
    partial_index("outbox_failures", "channel", "due_at", where="failure IS NOT NULL"),
    sqlite_autoincrement=True,
)

# The channels whose messages are kept, and when a process last said that it delivers each.
channels = Table(
    "channels",
    metadata,
    Column("name", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)

# Long changes, which are made in short transactions so that other writers get their turn.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Name, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("accepted_at", Double),  # null while its steps are still being stored, and none may be done
    Column("finished_at", Double),
    Column("touched_at", Double, nullable=False),
)

steps = Table(
    "steps",
    metadata,
    Column("job", Name, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("result", LargeBinary),  # null until it is done
    Column("task", LargeBinary),  # null once it is done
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
    Column("feed", Boolean, nullable=False, server_default=false()),  # it was learned from a raw feed
)

# The order of service: a row for each time that a model took over.
service_terms = Table(
    "service_terms",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("version", Integer, ForeignKey("models.version"), nullable=False),
    Column("began_at", Double, nullable=False),
    Column("cause", Text, nullable=False),
    Column("falls_back_to", Integer),  # the number of the term whose model a rollback restores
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

# One row, made by the migration.
rebuild_state = Table(
    "rebuild_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("asked_at", Double),  # of the latest request, until a rebuild that began after it has ended
    Column("started_at", Double),  # of the latest rebuild, which is running only while it holds the lock
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Name, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("revoked", Boolean, nullable=False, server_default=false()),
    Index("tokens_by_digest", "digest", unique=True),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Name, primary_key=True),
    Column("token", Text, nullable=False),  # the digest of the token that signed in
    Column("expires_at", Double, nullable=False),
)
