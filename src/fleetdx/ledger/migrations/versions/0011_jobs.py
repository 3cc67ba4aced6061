"""Jobs and their steps, what an imported case stands for, and an index of failed deliveries."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
LAPSE_SECONDS = 7 * 86_400


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", NAME, primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("accepted_at", sa.Double()),
        sa.Column("finished_at", sa.Double()),
        sa.Column("touched_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "steps",
        sa.Column("job", NAME, primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("result", sa.LargeBinary()),
        sa.Column("task", sa.LargeBinary()),
    )
    op.add_column("confirmations", sa.Column("stands_for", sa.Double()))
    where = sa.text("failure IS NOT NULL")
    op.create_index(
        "outbox_failures", "outbox", ["channel", "due_at"], sqlite_where=where, postgresql_where=where
    )
    # A channel used to lapse when nobody delivered it. Its next deliverer must start from the whole queue.
    last_case = "SELECT max(received_at) FROM cases WHERE diagnosis IS NOT NULL"
    op.execute(f"DELETE FROM channels WHERE seen_at + {LAPSE_SECONDS} < ({last_case})")
