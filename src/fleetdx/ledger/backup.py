"""A backup is a whole ledger in one SQLite file, whichever database it came from or goes to."""

import tempfile
from pathlib import Path

from sqlalchemy import URL, Connection, delete, select

from fleetdx.domain.errors import ConflictError, InputError
from fleetdx.domain.progress import OpenEndedProgress
from fleetdx.ledger import schema
from fleetdx.ledger.sql import bulk
from fleetdx.ledger.sql.database import Ledger

_PAGE = 2000
_FEW_AT_ONCE = {schema.operation.models: 1, schema.operation.outbox: 16}  # their rows are large


def back_up(ledger: Ledger, path: Path, progress: OpenEndedProgress) -> int:
    """Write one moment's state while the ledger stays in use. Returns the number of rows."""
    if path.exists():
        raise InputError(f"{path} exists, and a backup never overwrites; choose another name")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".fleetdx-") as folder:
        partial = Path(folder, "backup.db")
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
        return _copy(source, target, progress)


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
