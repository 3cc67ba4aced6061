"""Raw feeds: assets, their looks and troubles, and work orders."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_index("revisions_by_arrival", "revisions", ["received_at"])
    op.create_table(
        "feed_pace",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("horizon", sa.Double(), nullable=False),
        sa.Column("lateness", sa.Double(), nullable=False),
        sa.Column("edition", sa.Integer(), nullable=False),
    )
    op.create_table(
        "assets",
        sa.Column("asset", Name, primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Double()) for name in ("last_look", "prompt", "latest", "runner_up", "wake_at")),
        sqlite_with_rowid=False,
    )
    waking = sa.text("wake_at IS NOT NULL")
    op.create_index("assets_by_waking", "assets", ["wake_at"], sqlite_where=waking, postgresql_where=waking)
    op.create_table(
        "asset_states",
        sa.Column("asset", Name, primary_key=True),
        sa.Column("state", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "asset_aliases",
        sa.Column("alias", Name, primary_key=True),
        sa.Column("asset", Name, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "waiting_signals",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("asset", Name, nullable=False),
        sa.Column("signals", sa.LargeBinary(), nullable=False),
    )
    op.create_index("waiting_signals_by_asset", "waiting_signals", ["asset"])
    op.create_table(
        "looks",
        sa.Column("asset", Name, primary_key=True),
        sa.Column("page", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("last_time", sa.Double(), nullable=False),
        sa.Column("log", sa.LargeBinary(), nullable=False),
    )
    op.create_index("looks_by_time", "looks", ["asset", "last_time"])
    op.create_table(
        "troubles",
        sa.Column("case_id", Name, primary_key=True),
        sa.Column("asset", Name, nullable=False),
        sa.Column("started", sa.Double(), nullable=False),
        sa.Column("last_sign", sa.Double(), nullable=False),
        sa.Column("escalated_at", sa.Double()),
        sa.Column("critical", sa.Boolean(), nullable=False),
        sa.Column("named", sa.LargeBinary(), nullable=False),
    )
    op.create_index("troubles_by_asset", "troubles", ["asset", "last_sign"])
    op.create_table(
        "orders",
        sa.Column("order_id", Name, primary_key=True),
        sa.Column("asset", Name, nullable=False),
        sa.Column("opened", sa.Double(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("joining", sa.Text(), nullable=False),
        sa.Column("case_id", Name),
        sa.Column("revision", sa.Integer()),
        sa.Column("faults", sa.Text()),
        sa.Column("after_code", sa.Boolean(), nullable=False),
        sa.Column("final", sa.Boolean(), nullable=False),
    )
    op.create_index("orders_by_asset", "orders", ["asset", "opened"])
    op.create_index("orders_by_opening", "orders", ["opened"])
