"""Alembic's entry point. `migrate` hands it a connection that is already in a transaction."""

from alembic import context

from fleetdx.ledger import jobs
from fleetdx.ledger.sql.migrate import VERSION_TABLE

if __name__ == "env_py":  # the name under which Alembic runs this file
    db = context.config.attributes["connection"]
    context.configure(connection=db, version_table=VERSION_TABLE)
    since = context.get_context().get_current_revision()
    context.run_migrations()
    if since:  # what needs today's rules for names and prices is left to the first service that starts
        jobs.submit(db, "upgrade", [since.encode()])
