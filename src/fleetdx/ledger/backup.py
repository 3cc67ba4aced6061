"""A backup is a whole ledger in one SQLite file, whichever database it came from or goes to.

Kafka has moved on by the time that one is restored, so a restore leaves tasks for `stream/recovery.py`.
"""

import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Literal, get_args

from sqlalchemy import URL, Connection, delete, func, select

from fleetdx.domain.errors import ConflictError, InputError
from fleetdx.domain.progress import OpenEndedProgress
from fleetdx.ledger import cases, schema
from fleetdx.ledger.schema.recovery import forgotten_diagnoses, positions, recovery_tasks
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sql.database import Ledger

RecoveryTask = Literal["read_back_diagnoses", "rewind_group"]
PublishedDiagnosis = tuple[str, int, bytes]  # the case, the revision, and the message

_PAGE = 2000
# These tables' rows are large.
_FEW_AT_ONCE = {schema.operation.models: 1, schema.operation.outbox: 16, schema.operation.steps: 16}


def back_up(ledger: Ledger, path: Path, progress: OpenEndedProgress) -> int:
    """Write one moment's state while the ledger stays in use. Returns the number of rows."""
    if path.exists():
        raise InputError(f"{path} exists, and a backup never overwrites; choose another name")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".fleetdx-") as folder:
        partial = Path(folder, "backup.db")
        if ledger.file:
            rows = _copy_file(ledger, partial)
        else:
            with Ledger.open(_url(partial)) as copy, ledger.snapshot() as source, copy.write() as target:
                rows = _copy(source, target, progress)
        partial.chmod(0o600)
        partial.rename(path)
    return rows


def restore(path: Path, ledger: Ledger, progress: OpenEndedProgress) -> int:
    """Fill an empty ledger, in one transaction. Returns the number of rows."""
    with Ledger.open_existing(_url(path)) as backup, backup.snapshot() as source, ledger.write() as target:
        for table in (schema.cases.cases, schema.operation.models, schema.operation.tokens):
            if target.execute(select(*table.primary_key).limit(1)).first():
                raise ConflictError(f"the ledger {ledger.name} has {table.name}; restore into an empty one")
        rows = _copy(source, target, progress)
        since = target.scalar(select(func.max(schema.cases.cases.c.received_at))) or 0.0
        since = min([since, *pending_tasks(target).values()])  # the backup may be of a ledger just restored
        bulk.upsert(target, recovery_tasks, [(task, since) for task in get_args(RecoveryTask)])
        return rows


def pending_tasks(db: Connection) -> dict[RecoveryTask, float]:
    """What a restore has left to do, each with the time at which the backup's last case arrived."""
    return {row.task: row.since for row in db.execute(select(recovery_tasks)) if row.since is not None}


def finish_task(db: Connection, task: RecoveryTask) -> None:
    bulk.upsert(db, recovery_tasks, [(task, None)])


def note_positions(db: Connection, reached: Mapping[tuple[str, int], int]) -> None:
    """`reached` has an offset for each topic and partition."""
    bulk.upsert(db, positions, sorted((*partition, offset) for partition, offset in reached.items()))


def noted_positions(db: Connection) -> dict[tuple[str, int], int]:
    return {(row.topic, row.number): row.reached for row in db.execute(select(positions))}


def keep_forgotten(db: Connection, published: Sequence[PublishedDiagnosis]) -> int:
    """Keep those of these diagnoses whose revisions the ledger has not reached. Returns how many."""
    latest = {i: row.revision for i, row in cases.latest(db, {one[0] for one in published}).items()}
    unknown = [one for one in published if one[1] > latest.get(one[0], 0)]
    bulk.insert_missing(db, forgotten_diagnoses, unknown)
    return len(unknown)


def forgotten(db: Connection, case_ids: Collection[str]) -> dict[tuple[str, int], bytes]:
    """What was published of these cases after the backup, by case and revision."""
    if "restored" not in db.info:  # asked once for each connection, since every batch comes this way
        db.info["restored"] = db.execute(select(recovery_tasks)).first() is not None
    if not db.info["restored"]:
        return {}
    query = select(forgotten_diagnoses).where(bulk.among(forgotten_diagnoses.c.case_id, case_ids))
    return {(row.case_id, row.revision): row.diagnosis for row in db.execute(query)}


def _copy_file(ledger: Ledger, path: Path) -> int:
    """SQLite copies itself several times as fast as its rows can be read and inserted."""
    with ledger.read() as db:
        db.exec_driver_sql("VACUUM INTO ?", (str(path),))
    with Ledger.open(_url(path)) as copy, copy.read() as db:
        tables = schema.metadata.sorted_tables
        return sum(db.execute(select(func.count()).select_from(table)).scalar_one() for table in tables)


def _copy(source: Connection, target: Connection, progress: OpenEndedProgress) -> int:
    tables, copied = schema.metadata.sorted_tables, 0
    for table in reversed(tables):
        target.execute(delete(table))
    for table in tables:
        query = select(*bulk.columns(table)).order_by(*table.primary_key)
        for rows in source.execute(
            query.execution_options(yield_per=_FEW_AT_ONCE.get(table, _PAGE))
        ).partitions():
            bulk.insert(target, table, list(map(tuple, rows)))
            copied += len(rows)
            progress(None, f"{table.name}: {copied:,} rows so far")
    return copied


def _url(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()
