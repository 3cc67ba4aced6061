"""People's notes on a case, the trouble behind an escalation, and each case's own repairs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "notes",
        sa.Column("id", Serial, primary_key=True),
        sa.Column("case_id", Name, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("written_at", sa.Double(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text()),
        sa.Column("reading", sa.Text()),
    )
    op.create_index("notes_by_case", "notes", ["case_id"])
    op.execute(
        "INSERT INTO notes (case_id, kind, author, written_at, revision, text) "
        "SELECT case_id, 'cannot_tell', coalesce(owner, ''), closed_at, revision, note "
        "FROM escalations JOIN cases USING (case_id) WHERE resolution = 'cannot_tell' ORDER BY closed_at"
    )

    op.add_column("escalations", sa.Column("trouble", Name))
    audits = sa.text("closed_at IS NULL AND reason = 'audit'")
    op.create_index("audits_by_asset", "escalations", ["asset"], sqlite_where=audits, postgresql_where=audits)

    op.execute("CREATE TABLE last_repairs AS SELECT * FROM repairs")
    op.drop_table("repairs")
    op.create_table(
        "repairs",
        sa.Column("asset", Name, primary_key=True),
        sa.Column("fault", Name, primary_key=True),
        sa.Column("case_id", Name, primary_key=True),
        sa.Column("repaired_at", sa.Double(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO repairs SELECT asset, fault, case_id, repaired_at FROM last_repairs")
    op.drop_table("last_repairs")
