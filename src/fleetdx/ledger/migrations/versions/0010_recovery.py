"""What a restored ledger needs to catch up with Kafka."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "positions",
        sa.Column("topic", Name, primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("reached", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "recovery_tasks",
        sa.Column("task", Name, primary_key=True),
        sa.Column("since", sa.Double()),
    )
    op.create_table(
        "forgotten_diagnoses",
        sa.Column("case_id", Name, primary_key=True),
        sa.Column("revision", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("diagnosis", sa.LargeBinary(), nullable=False),
    )
