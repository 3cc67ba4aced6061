"""Alembic's entry point. `migrate` hands it a connection that is already in a transaction."""

from alembic import context

from fleetdx.accounting.upgrades import after_upgrade
from fleetdx.ledger.sql.migrate import VERSION_TABLE

if __name__ == "env_py":  # the name under which Alembic runs this file
    db = context.config.attributes["connection"]
    context.configure(connection=db, version_table=VERSION_TABLE)
    since = context.get_context().get_current_revision()
    context.run_migrations()
    if since:
        after_upgrade(db, since)
