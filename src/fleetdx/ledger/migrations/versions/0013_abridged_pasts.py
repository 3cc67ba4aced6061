"""Each asset's abridged past, and less for a feed's busiest tables to keep up."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "abridged_pasts",
        sa.Column("asset", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True),
        sa.Column("page", sa.Integer(), nullable=False),
        sa.Column("past", sa.LargeBinary(), nullable=False),
    )
    # Nothing finds a waiting signal by its id, and the index of ids cost as much as the row.
    with op.batch_alter_table("waiting_signals") as waiting:
        waiting.drop_column("id")
    if op.get_bind().dialect.name == "postgresql":
        # Without a key, logical replication needs this to follow a delete.
        op.execute("ALTER TABLE waiting_signals REPLICA IDENTITY FULL")
        # With room beside it, a row's next version needs no new index entries.
        for table in ("assets", "asset_states"):
            op.execute(f"ALTER TABLE {table} SET (fillfactor = 50)")
