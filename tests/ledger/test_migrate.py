import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, func, inspect, select, text

from fleetdx.domain.errors import InputError
from fleetdx.ledger import Ledger, schema
from fleetdx.ledger.sql.engines import parse_url
from fleetdx.ledger.sql.migrate import VERSION_TABLE

OPEN = "import sys; from fleetdx.ledger import Ledger; print(flush=True); input(); Ledger.open(sys.argv[1])"
KILLED = """
import os, signal, sys
from sqlalchemy import Engine, event
from fleetdx.ledger import Ledger

@event.listens_for(Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if "CREATE TABLE tokens" in statement:
        os.kill(os.getpid(), signal.SIGKILL)

Ledger.open(sys.argv[1])
"""


def test_the_migration_makes_the_schema(database_url):
    with Ledger.open(database_url) as ledger, ledger.read() as db:
        context = MigrationContext.configure(db, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []


def test_processes_that_start_at_once_migrate_once(database_url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    processes = [subprocess.Popen([sys.executable, "-c", OPEN, database_url], **pipes) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0, 0, 0]
    with Ledger.open(database_url) as ledger, ledger.read() as db:
        assert db.scalar(select(func.count()).select_from(schema.money.identity)) == 1


def test_a_process_killed_while_migrating_leaves_no_tables(database_url):
    assert subprocess.run([sys.executable, "-c", KILLED, database_url]).returncode == -9
    engine = create_engine(parse_url(database_url))
    assert inspect(engine).get_table_names() == []
    engine.dispose()
    Ledger.open(database_url).close()


def test_a_ledger_from_a_newer_version_is_refused_by_name(database_url):
    with Ledger.open(database_url) as ledger, ledger.write() as db:
        db.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '0099'"))
    with pytest.raises(InputError, match=r"newer fleetdx \(its schema is 0099") as refusal:
        Ledger.open(database_url)
    assert ledger.name in str(refusal.value)


def test_a_database_with_another_programs_tables_is_left_alone(database_url):
    engine = create_engine(parse_url(database_url))
    with engine.begin() as db:
        db.execute(text("CREATE TABLE cases (id INTEGER)"))
    with pytest.raises(InputError, match="has its own table `cases`"):
        Ledger.open(database_url)
    assert inspect(engine).get_table_names() == ["cases"]
    engine.dispose()
