"""The order of service, requests for a rebuild, sessions, tokens that end, and why a delivery failed."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("outbox", sa.Column("failure", sa.Text()))
    op.add_column("models", sa.Column("feed", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("tokens", sa.Column("expires_at", sa.Double()))
    op.add_column("tokens", sa.Column("revoked", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "sessions",
        sa.Column("digest", Name, primary_key=True),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
    )
    rebuild_state = op.create_table(
        "rebuild_state",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("asked_at", sa.Double()),
        sa.Column("started_at", sa.Double()),
    )
    op.bulk_insert(rebuild_state, [{"id": 1}])
    service_terms = op.create_table(
        "service_terms",
        sa.Column("number", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer(), sa.ForeignKey("models.version"), nullable=False),
        sa.Column("began_at", sa.Double(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("falls_back_to", sa.Integer()),
    )
    op.bulk_insert(service_terms, _terms_so_far())


def _terms_so_far() -> list[dict[str, Any]]:
    """Only each model's last term was kept. A rollback from it leads to the last earlier model to serve."""
    served = """
        SELECT models.version, served_at, created_at, source FROM models
        LEFT JOIN in_service ON in_service.version = models.version
        WHERE served_at IS NOT NULL ORDER BY in_service.id IS NOT NULL, served_at, models.version
    """
    terms: list[dict[str, Any]] = []
    for number, row in enumerate(op.get_bind().execute(sa.text(served)).all(), 1):
        earlier = [term["number"] for term in terms if term["version"] < row.version]
        terms.append(
            {
                "number": number,
                "version": row.version,
                "began_at": row.served_at,
                "cause": row.source if row.served_at - row.created_at < 1 else "pin",
                "falls_back_to": max(earlier, default=None),
            }
        )
    return terms
