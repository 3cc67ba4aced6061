"""Reading and replacing thousands of rows at a time, at the least cost for each.

On PostgreSQL the rows travel in binary: a blob is not spelled in hexadecimal, and a column is one array.
"""

import struct
from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache
from typing import Any

from sqlalchemy import (
    Boolean,
    Connection,
    Dialect,
    Double,
    Integer,
    LargeBinary,
    Select,
    Table,
    Text,
)
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.dml import ReturningDelete

from fleetdx.domain.messages import encode
from fleetdx.ledger.sql import bulk

_Statement = Select[*tuple[Any, ...]] | ReturningDelete[*tuple[Any, ...]]
_size, _heading = struct.Struct(">i").pack, struct.Struct(">5i").pack
_NULL = _size(-1)


def fetch(db: Connection, statement: _Statement, assets: Collection[str], **numbers: float) -> bulk.SqlRows:
    """The rows of a statement that is built once, and takes `bulk.texts("assets")`."""
    if not assets:
        return []
    if db.dialect.name != "postgresql":
        rows: Any = db.execute(statement, {"assets": assets, **numbers}).all()
        return rows  # type: ignore[no-any-return]
    compiled, driver = _compiled(statement, db.dialect), _driver(db)
    values = compiled.construct_params(
        {"assets": encode([a for a in assets if "\0" not in a]).decode(), **numbers}
    )
    with driver.cursor(binary=True) as cursor:
        return cursor.execute(compiled.string, values).fetchall()  # type: ignore[no-any-return]


def upsert(db: Connection, table: Table, rows: bulk.SqlRows) -> None:
    """As `bulk.upsert`, for rows whose keys differ."""
    if db.dialect.name != "postgresql" or not rows:
        return bulk.upsert(db, table, rows)
    kinds = (_KINDS[type(column.type)] for column in bulk.columns(table))
    arrays = [
        _PackedArray(b"".join([_heading(1, 1, oid, len(rows), 1), *pack(cells)]))
        for (_, oid, pack), cells in zip(kinds, zip(*rows, strict=True), strict=True)
    ]
    with _driver(db).cursor() as cursor:
        cursor.adapters.register_dumper(_PackedArray, _dumper())
        cursor.execute(_upserting(table), arrays)
    return None


class _PackedArray:
    """An array in PostgreSQL's binary form. psycopg would make it in Python, at several calls an element."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed


@cache
def _dumper() -> type:
    from psycopg import adapt, pq  # slow to import

    class AsItIs(adapt.Dumper):
        format = pq.Format.BINARY

        def dump(self, obj: _PackedArray) -> bytes:
            return obj.packed

    return AsItIs


def _fixed(code: str) -> Callable[[Sequence[Any]], list[bytes]]:
    pack, size = struct.Struct(f">i{code}").pack, struct.calcsize(f">{code}")
    return lambda cells: [_NULL if cell is None else pack(size, cell) for cell in cells]


def _blobs(cells: Sequence[bytes | None]) -> list[bytes]:
    return [_NULL if cell is None else _size(len(cell)) + cell for cell in cells]


def _texts(cells: Sequence[str | None]) -> list[bytes]:
    return _blobs([None if cell is None else cell.encode() for cell in cells])


_KINDS: dict[type, tuple[str, int, Callable[[Sequence[Any]], list[bytes]]]] = {  # a name, its oid, a packer
    Text: ("text", 25, _texts),
    LargeBinary: ("bytea", 17, _blobs),
    Double: ("float8", 701, _fixed("d")),
    Integer: ("int4", 23, _fixed("i")),
    Boolean: ("bool", 16, _fixed("?")),
}


@cache
def _upserting(table: Table) -> str:
    columns = bulk.columns(table)
    arrays = ", ".join(f"%b::{_KINDS[type(column.type)][0]}[]" for column in columns)
    changes = ", ".join(f"{c.name} = excluded.{c.name}" for c in columns if not c.primary_key)
    return (
        f"INSERT INTO {table.name} ({', '.join(c.name for c in columns)}) SELECT * FROM unnest({arrays}) "
        f"ON CONFLICT ({', '.join(c.name for c in table.primary_key)}) DO UPDATE SET {changes}"
    )


@lru_cache(maxsize=64)
def _compiled(statement: _Statement, dialect: Dialect) -> SQLCompiler:
    return statement.compile(dialect=dialect)


def _driver(db: Connection) -> Any:
    return db.connection.driver_connection
