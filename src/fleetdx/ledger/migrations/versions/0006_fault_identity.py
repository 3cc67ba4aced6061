"""The order among a fault's names. `accounting/upgrades.py` then brings the stored names together."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("faults", sa.Column("precedence", sa.Integer(), nullable=False, server_default="0"))
