"""What each asset's last verdict suspected, and an index of the repairs that nothing foresaw."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("assets", sa.Column("judged_at", sa.Double()))
    op.add_column("assets", sa.Column("chances", sa.LargeBinary()))
    where = sa.text("joining = 'unforeseen'")
    op.create_index(
        "unforeseen_orders", "orders", ["opened", "order_id"], sqlite_where=where, postgresql_where=where
    )
