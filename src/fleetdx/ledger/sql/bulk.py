"""Statements over many rows or values, which no parameter limit can stop.

A row is a tuple of the table's columns in order, without a serial `id`.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    BigInteger,
    BindParameter,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Double,
    Integer,
    LargeBinary,
    Table,
    Text,
    TypeDecorator,
    bindparam,
    literal,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from fleetdx.domain.messages import encode
from fleetdx.ledger.sql.schema import Serial

SqlRows = Sequence[tuple[Any, ...]]
_POSTGRESQL_TYPES: dict[type, str] = {
    Text: "text",
    Integer: "int4",
    BigInteger: "int8",
    Double: "float8",
    LargeBinary: "bytea",
    Boolean: "bool",
}


class _Texts(TypeDecorator[Iterable[str]]):
    """A JSON array, without any text that holds a NUL: no stored one does."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Iterable[str] | None, dialect: Dialect) -> str:
        return encode([text for text in value or () if "\0" not in text]).decode()


class _Among(FunctionElement[bool]):
    inherit_cache = True
    type = Boolean()
    _is_implicitly_boolean = True  # or SQLite gets `... = 1`, which hides the test from its planner


@compiles(_Among, "sqlite")
def _among_in_sqlite(among: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in among.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_Among, "postgresql")
def _among_in_postgresql(among: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in among.clauses)
    return f"{column} = ANY (ARRAY (SELECT json_array_elements_text({values}::json)))"


def among(column: ColumnElement[Any], texts: Iterable[str] | BindParameter[Any]) -> ColumnElement[bool]:
    """`column IN texts`, as one parameter however many they are."""
    return _Among(column, texts if isinstance(texts, BindParameter) else literal(list(texts), _Texts()))


def texts(name: str) -> BindParameter[Any]:
    """For `among` in a statement that is built once."""
    return bindparam(name, type_=_Texts())


def insert(db: Connection, table: Table, rows: SqlRows) -> None:
    """Insert new rows, by COPY on PostgreSQL."""
    if len(rows) <= 1:
        _execute(db, table, rows, "")
    elif db.dialect.name == "postgresql":
        _copy(db, table, rows)
    else:  # binding a null takes SQLite's driver longer than binding a value
        filled = {
            column.name: cells
            for column, cells in zip(columns(table), zip(*rows, strict=True), strict=True)
            if cells[0] is not None or cells.count(None) < len(cells)
        }
        db.exec_driver_sql(_inserting(db, table, filled), list(zip(*filled.values(), strict=True)))


def insert_missing(db: Connection, table: Table, rows: SqlRows) -> None:
    """Insert the rows whose keys are new."""
    _execute(db, table, sorted(rows), "ON CONFLICT DO NOTHING")


def upsert(db: Connection, table: Table, rows: SqlRows, key: str | None = None) -> None:
    """Insert rows, or replace those with the same key: the primary one unless another is named."""
    if rows:
        _execute(db, table, rows, _replacing(table, key))


def accumulate(db: Connection, table: Table, rows: SqlRows) -> None:
    """Add each row's last column to what is stored. Locks are taken in key order, so as not to deadlock."""
    amount = columns(table)[-1].name
    change = f"{amount} = {table.name}.{amount} + excluded.{amount}"
    _execute(db, table, sorted(rows), f"ON CONFLICT ({_key(table)}) DO UPDATE SET {change}")


def _copy(db: Connection, table: Table, rows: SqlRows) -> None:
    driver: Any = db.connection.driver_connection
    statement = f"COPY {table.name} ({', '.join(_names(table))}) FROM STDIN (FORMAT BINARY)"
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types([_POSTGRESQL_TYPES[type(column.type)] for column in columns(table)])
        for row in rows:
            copy.write_row(row)


def _execute(db: Connection, table: Table, rows: SqlRows, on_conflict: str) -> None:
    if rows:
        db.exec_driver_sql(f"{_inserting(db, table, _names(table))} {on_conflict}", list(rows))


def _inserting(db: Connection, table: Table, names: Collection[str]) -> str:
    marks = ["?" if db.dialect.name == "sqlite" else "%s"] * len(names)
    return f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join(marks)})"


@cache
def _replacing(table: Table, key: str | None) -> str:
    changed = [column.name for column in columns(table) if not column.primary_key and column.name != key]
    changes = ", ".join(f"{name} = excluded.{name}" for name in changed)
    return f"ON CONFLICT ({key or _key(table)}) DO UPDATE SET {changes}"


@cache
def columns(table: Table) -> list[Column[Any]]:
    """The columns that a row holds."""
    return [column for column in table.columns if column.type is not Serial]


@cache
def _names(table: Table) -> list[str]:
    return [column.name for column in columns(table)]


@cache
def _key(table: Table) -> str:
    return ", ".join(column.name for column in table.primary_key)
