"""Large ledgers of both kinds, made by copying the rows of a small one that the real pipeline filled."""

import argparse
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import (
    Column,
    ColumnElement,
    LargeBinary,
    Table,
    Text,
    cast,
    column,
    func,
    insert,
    literal,
    select,
    text,
    update,
)

from fleetdx.accounting.upgrades import finish_upgrade
from fleetdx.ledger import Ledger, schema
from fleetdx.ledger.backup import restore
from fleetdx.ledger.sql import bulk
from tests.servers import Postgres

DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
TIMES_AS_LARGE = 10
_MESSAGES = ("message", "merged", "diagnosis", "content")  # columns of JSON, which repeat the ids


class Seed(NamedTuple):
    """`fill` fills the ledger at a URL. `copy` makes that ledger so many times as large.

    `name` is what `size` counts.
    """

    name: str
    size: int
    fill: Callable[[str], None]
    copy: Callable[[Ledger, int], None]


def add_options(parser: argparse.ArgumentParser, seed: Seed, size: int) -> None:
    parser.add_argument(f"--{seed.name}", dest="size", type=int, default=size, help="in the smaller ledger")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the ledgers here, and reuse them")
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=list(DATABASES))


@contextmanager
def small_and_large(options: argparse.Namespace, seed: Seed) -> Iterator[dict[str, str]]:
    """The URL of each ledger, by the heading of its column."""
    with ExitStack() as exits:
        folder = (options.keep or Path(exits.enter_context(tempfile.TemporaryDirectory()))).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o755)  # as root, the tests' PostgreSQL runs as another user
        urls = {}
        for database in options.databases:
            empty = partial(_sqlite, folder)
            if database == "postgresql":
                (folder / "postgres").mkdir(exist_ok=True)
                empty = partial(_postgres, server := Postgres(folder / "postgres"))
                exits.callback(server.start().stop)
            for wanted in (options.size, options.size * TIMES_AS_LARGE):
                name, made = f"{seed.name}_{wanted}", folder / f"{seed.name}_{wanted}.{database}.made"
                url = urls[f"{DATABASES[database]}, {wanted:,}"] = empty(name, made.exists())
                if not made.exists():
                    _grow(url, _seed_file(folder, seed), seed, round(wanted / seed.size))
                    made.touch()
                with Ledger.open(url) as ledger:  # an earlier version may have made it
                    finish_upgrade(ledger)
        yield urls


def copy_rows(
    ledger: Ledger,
    times: int,
    tables: dict[Table, ColumnElement[bool]],
    names: Collection[str],
) -> None:
    """Repeat the rows of each table that meet its condition, with a prefix on the columns of `names`."""
    with ledger.write() as db:
        if not ledger.file:
            db.execute(text("SET LOCAL statement_timeout = 0"))
        for table, which in tables.items():
            columns, original = bulk.columns(table), f"seed_{table.name}"
            rows = select(*columns).where(which).order_by(*table.primary_key)
            db.execute(rows.into(original, temporary=True))
            for copy in range(1, times):
                values = [_copied(one, copy, names, db.dialect.name) for one in columns]
                db.execute(insert(table).from_select(columns, select(*values).select_from(text(original))))
        totals = schema.money.totals
        db.execute(update(totals).values(amount=totals.c.amount * times))


def _copied(original: Column, copy: int, names: Collection[str], dialect: str) -> ColumnElement:
    value, prefix = column(original.name), f"{copy:03}-"
    if original.name in names:
        return literal(prefix, Text).concat(value)
    if original.name in _MESSAGES:
        in_sqlite = dialect == "sqlite"
        json = cast(value, Text) if in_sqlite else func.convert_from(value, "UTF8")
        for field in {"case_id", "asset", "order_id"}.intersection(names):
            json = func.replace(json, f'"{field}":"', f'"{field}":"{prefix}')
        return cast(json, LargeBinary) if in_sqlite else func.convert_to(json, "UTF8")
    return value - 60 * copy if original.name in ("received_at", "opened_at") else value


def _seed_file(folder: Path, seed: Seed) -> Path:
    path = folder / f"{seed.name}.db"
    if not path.exists():
        with tempfile.TemporaryDirectory() as scratch:
            seed.fill(f"sqlite:///{scratch}/seed.db")
            shutil.move(f"{scratch}/seed.db", path)
    return path


def _grow(url: str, seed_file: Path, seed: Seed, times: int) -> None:
    with Ledger.open(url) as ledger:
        restore(seed_file, ledger, lambda *_: None)
        seed.copy(ledger, times)
        if not ledger.file:
            with ledger.engine.connect() as db:
                db.execute(text("VACUUM ANALYZE"))


def _sqlite(folder: Path, name: str, reuse: bool) -> str:
    for path in () if reuse else folder.glob(f"{name}.db*"):
        path.unlink()
    return f"sqlite:///{folder / name}.db"


def _postgres(server: Postgres, name: str, reuse: bool) -> str:
    for verb in () if reuse else ("DROP DATABASE IF EXISTS", "CREATE DATABASE"):
        server.execute(f"{verb} {name}")
    return server.url.removesuffix("postgres") + name
