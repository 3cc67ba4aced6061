"""Alembic's entry point. `migrate` hands it a connection that is already in a transaction."""

from alembic import context

from fleetdx.ledger.sql.migrate import VERSION_TABLE

if __name__ == "env_py":  # the name under which Alembic runs this file
    context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
    context.run_migrations()
