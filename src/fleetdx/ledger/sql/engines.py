"""How each kind of database is reached, and what its connections are set to."""

import sqlite3

from sqlalchemy import URL, Engine, create_engine, event, exc, make_url

from fleetdx.domain.errors import ConflictError, InputError

WAIT_SECONDS = 30  # for a lock, or for a free connection
_SQLITE_PRAGMAS = (
    "page_size = 8192",
    "journal_mode = WAL",
    "synchronous = FULL",  # in WAL mode, anything less can lose the last commits in a power cut
    "foreign_keys = ON",
    "secure_delete = FAST",  # some builds would write every freed page again, as zeros
    "cache_size = -16000",
    "wal_autocheckpoint = 4000",
    "journal_size_limit = 67108864",
)
_POSTGRESQL_DEFAULTS = {  # the URL overrides each
    "application_name": "fleetdx",
    "client_encoding": "utf8",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "4",
    "tcp_user_timeout": "30000",
}


class RaceError(ConflictError):
    """Another transaction got there first, and this one was rolled back. Doing it again is safe."""


def parse_url(spelled: str) -> URL:
    """The URL with the driver that fleetdx uses.

    >>> parse_url("postgres://db.example/fleet").drivername
    'postgresql+psycopg'
    """
    expected = "FLEETDX_DATABASE_URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE"
    try:
        url = make_url(spelled)
    except (exc.ArgumentError, ValueError):
        raise InputError(expected) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        if "@" in f"{url.host}{url.database}":  # a connection error would print the rest of the password
            raise InputError(f"{expected}, with any @ in the password written as %40")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise InputError(expected)


def make_engine(spelled: str) -> Engine:
    url = parse_url(spelled)
    pool = {"pool_size": 4, "max_overflow": 12, "pool_timeout": WAIT_SECONDS, "hide_parameters": True}
    if url.drivername == "sqlite":
        engine = create_engine(url, connect_args={"timeout": WAIT_SECONDS}, pool_use_lifo=True, **pool)
        event.listen(engine, "connect", _set_pragmas)
        return engine
    from fleetdx.ledger.sql.postgresql import WatchedConnection  # psycopg is slow to import

    defaults = {name: value for name, value in _POSTGRESQL_DEFAULTS.items() if name not in url.query}
    # A prepared statement would keep the plan that suited the tables when they were empty, and a pooler
    # would lose it. With `autocommit` the driver leaves it to `Ledger` to begin each transaction.
    fixed = {"prepare_threshold": None, "autocommit": True}
    engine = create_engine(url, connect_args=defaults | fixed, pool_pre_ping=True, **pool)
    event.listen(engine, "do_connect", lambda _dialect, _record, _args, to: WatchedConnection.to(to))
    return engine


def _set_pragmas(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        try:
            connection.execute(f"PRAGMA {pragma}")
        except sqlite3.DatabaseError as error:
            connection.close()
            if error.sqlite_errorname == "SQLITE_BUSY":  # turning WAL on does not wait for the lock
                raise RaceError(str(error)) from None
            raise
