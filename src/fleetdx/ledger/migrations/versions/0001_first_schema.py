"""The first schema."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "cases",
        sa.Column("case_id", Name, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("asset", Name),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("message", sa.LargeBinary()),
        sa.Column("merged", sa.LargeBinary()),
        sa.Column("diagnosis", sa.LargeBinary()),
        sa.Column("verdict", sa.Text()),
        sa.Column("prices", sa.BigInteger()),
        sa.Column("audit_rate", sa.Double()),
        sa.PrimaryKeyConstraint("case_id"),
    )
    op.create_index(
        "cases_by_arrival", "cases", ["received_at", "case_id"], **_where("diagnosis IS NOT NULL")
    )
    op.create_index("cases_by_asset", "cases", ["asset", "time", "case_id"], **_where("asset IS NOT NULL"))
    op.create_table(
        "channels",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "confirmations",
        sa.Column("id", Serial, nullable=False),
        sa.Column("case_id", Name, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("faults", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("confirmed_at", sa.Double(), nullable=False),
        sa.Column("weight", sa.Double()),
        sa.Column("verdict", sa.Text()),
        sa.Column("named", sa.Text()),
        sa.Column("model", sa.Text()),
        sa.Column("expected_cost", sa.Double()),
        sa.Column("prices", sa.BigInteger()),
        sa.Column("audit_rate", sa.Double()),
        sa.Column("excess", sa.Double()),
        sa.Column("mistake", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("confirmations_by_case", "confirmations", ["case_id"], unique=True)
    op.create_index(
        "confirmations_by_mistake", "confirmations", ["mistake", "id"], **_where("mistake IS NOT NULL")
    )
    op.create_table(
        "escalations",
        sa.Column("case_id", Name, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("asset", Name),
        sa.Column("model", sa.Text()),
        sa.Column("tier", sa.Integer(), nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("opened_at", sa.Double(), nullable=False),
        sa.Column("joined", Name),
        sa.Column("leads", Name),
        sa.Column("owner", sa.Text()),
        sa.Column("claimed_until", sa.Double()),
        sa.Column("deferred_until", sa.Double()),
        sa.Column("closed_at", sa.Double()),
        sa.Column("resolution", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.PrimaryKeyConstraint("case_id"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "escalations_by_age", "escalations", ["opened_at", "case_id"], **_where("closed_at IS NULL")
    )
    op.create_index(
        "escalations_by_asset", "escalations", ["leads"], unique=True, **_where("leads IS NOT NULL")
    )
    op.create_index("escalations_by_lead", "escalations", ["joined"], **_where("joined IS NOT NULL"))
    op.create_index(
        "escalations_in_order",
        "escalations",
        ["tier", "rank", "opened_at", "case_id"],
        **_where("closed_at IS NULL AND joined IS NULL"),
    )
    op.create_table(
        "faults",
        sa.Column("key", Name, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table("identity", sa.Column("salt", sa.LargeBinary(), nullable=False))
    op.create_table(
        "models",
        sa.Column("version", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("served_at", sa.Double()),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("cases", sa.Integer()),
        sa.Column("cost_share", sa.Double()),
        sa.Column("file", sa.LargeBinary(), nullable=False),
        sa.Column("held_out", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("version"),
    )
    op.create_table(
        "outbox",
        sa.Column("id", Serial, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text()),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("messages", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_due", "outbox", ["channel", "due_at"])
    op.create_table(
        "outcomes",
        sa.Column("case_id", Name, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("after_revision", sa.Integer(), nullable=False),
        sa.Column("message", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("case_id", "number"),
    )
    op.create_table(
        "prices",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("costs", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "rebuilds",
        sa.Column("id", Serial, nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=False),
        sa.Column("decision", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("champion", sa.Integer()),
        sa.Column("version", sa.Integer()),
        sa.Column("mark", sa.Text(), nullable=False),
        sa.Column("figures", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "repairs",
        sa.Column("asset", Name, nullable=False),
        sa.Column("fault", Name, nullable=False),
        sa.Column("case_id", Name, nullable=False),
        sa.Column("repaired_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("asset", "fault"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "revisions",
        sa.Column("case_id", Name, nullable=False),
        sa.Column("revision", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("asset", Name),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("message", sa.LargeBinary()),
        sa.Column("merged", sa.LargeBinary()),
        sa.Column("diagnosis", sa.LargeBinary()),
        sa.Column("verdict", sa.Text()),
        sa.Column("prices", sa.BigInteger()),
        sa.Column("audit_rate", sa.Double()),
        sa.Column("digest", Name),
        sa.PrimaryKeyConstraint("case_id", "revision"),
    )
    op.create_index("revisions_by_digest", "revisions", ["digest"])
    op.create_table(
        "tokens",
        sa.Column("name", Name, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_index("tokens_by_digest", "tokens", ["digest"], unique=True)
    op.create_table(
        "totals",
        sa.Column("part", Name, nullable=False),
        sa.Column("day", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("name", Name, nullable=False),
        sa.Column("measure", Name, nullable=False),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("part", "day", "name", "measure"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "in_service",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("version", sa.Integer()),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("changed_at", sa.Double()),
        sa.ForeignKeyConstraint(
            ["version"],
            ["models.version"],
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.execute("INSERT INTO in_service (id, pinned) VALUES (1, false)")
    op.bulk_insert(sa.table("identity", sa.column("salt")), [{"salt": secrets.token_bytes(16)}])
    if op.get_context().dialect.name == "postgresql":  # compressing a parcel costs more than its short stay
        op.execute("ALTER TABLE outbox ALTER COLUMN messages SET STORAGE EXTERNAL")
