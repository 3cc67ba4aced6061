"""The prices and the time zone in force, and audits whose verdict was seen."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    in_force = op.create_table(
        "in_force",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("prices", sa.BigInteger()),
        sa.Column("time_zone", sa.Text(), nullable=False),
    )
    op.bulk_insert(in_force, [{"id": 1, "prices": _last_given_prices(), "time_zone": "UTC"}])
    op.add_column(
        "confirmations", sa.Column("seen_audit", sa.Boolean(), nullable=False, server_default=sa.false())
    )


def _last_given_prices() -> int | None:
    """The prices, other than placeholders, that a case was last diagnosed under."""
    used = op.get_bind().execute(
        sa.text(
            "SELECT prices.id, prices.costs FROM prices JOIN"
            " (SELECT prices AS id, max(received_at) AS last FROM cases GROUP BY prices) AS used"
            " ON used.id = prices.id ORDER BY used.last DESC"
        )
    )
    return next((row.id for row in used.all() if not json.loads(bytes(row.costs)).get("placeholder")), None)
