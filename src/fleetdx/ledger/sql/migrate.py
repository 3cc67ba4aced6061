"""Bringing a database to the current schema."""

from pathlib import Path

from sqlalchemy import Connection, func, inspect, select, text

from fleetdx.domain.errors import InputError
from fleetdx.ledger.schema.base import metadata

_MIGRATIONS = Path(__file__).parents[1] / "migrations"
HEAD = max(path.name[:4] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
VERSION_TABLE = "fleetdx_version"
_LOCK = int.from_bytes(b"fleetdx")


def migrate(db: Connection, name: str) -> None:
    """Upgrade in the caller's transaction, one process at a time: a crash leaves the database as it was."""
    if db.dialect.name == "postgresql":
        db.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        if (encoding := db.scalar(text("SHOW server_encoding"))) not in ("UTF8", "SQL_ASCII"):
            raise InputError(f"{name} cannot hold every id in its encoding {encoding}; use UTF8")
    if version_of(db, name) != HEAD:
        _upgrade(db)


def version_of(db: Connection, name: str) -> str | None:
    """The schema's version, or None in an empty database. Raises for what this fleetdx must not touch."""
    tables = inspect(db).get_table_names()
    if VERSION_TABLE not in tables:
        if taken := sorted(metadata.tables.keys() & tables):
            raise InputError(
                f"{name} is not a ledger, and has its own table `{taken[0]}`; use another database"
            )
        return None
    version: str = db.execute(text(f"SELECT version_num FROM {VERSION_TABLE}")).scalar_one()
    if version > HEAD:
        raise InputError(
            f"the ledger {name} was written by a newer fleetdx "
            f"(its schema is {version}, and this one knows up to {HEAD}); upgrade fleetdx"
        )
    return version


def _upgrade(db: Connection) -> None:
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, HEAD)
