"""Statements over many rows or values, which no parameter limit can stop.

A row is a tuple of the table's columns in order, without a serial `id`.
"""

from collections.abc import Iterable, Sequence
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
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from fleetdx.domain.messages import encode
from fleetdx.ledger.schema.base import Serial

SqlRows = Sequence[tuple[Any, ...]]
_Insert = postgresql.Insert | sqlite.Insert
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
    values = texts if isinstance(texts, BindParameter) else literal(list(texts), _Texts())
    # Unless it is a comparison, SQLite gets `... = 1`, which hides the test from its planner.
    return _Among(column, values).as_comparison(1, 2)


def texts(name: str) -> BindParameter[Any]:
    """For `among` in a statement that is built once."""
    return bindparam(name, type_=_Texts())


def insert(db: Connection, table: Table, rows: SqlRows) -> None:
    """Insert new rows, by COPY on PostgreSQL."""
    if rows and db.dialect.name == "postgresql":
        _copy(db, table, rows)
    else:
        _execute(db, table, _inserting(db.dialect.name, table), rows)


def insert_missing(db: Connection, table: Table, rows: SqlRows) -> None:
    """Insert the rows whose keys are new."""
    _execute(db, table, _keeping(db.dialect.name, table), sorted(rows))


def upsert(db: Connection, table: Table, rows: SqlRows, key: str | None = None) -> None:
    """Insert rows, or replace those with the same key: the primary one unless another is named."""
    _execute(db, table, _replacing(db.dialect.name, table, key), rows)


def accumulate(db: Connection, table: Table, rows: SqlRows) -> None:
    """Add each row's last column to what is stored. Locks are taken in key order, so as not to deadlock.

    The rows' keys must differ.
    """
    if rows and db.dialect.name == "postgresql":
        db.exec_driver_sql(_adding_arrays(table), tuple(map(list, zip(*sorted(rows), strict=True))))
    else:
        _execute(db, table, _adding(db.dialect.name, table), sorted(rows))


@cache
def columns(table: Table) -> list[Column[Any]]:
    """The columns that a row holds."""
    return [column for column in table.columns if column.type is not Serial]


def _copy(db: Connection, table: Table, rows: SqlRows) -> None:
    driver: Any = db.connection.driver_connection
    statement = f"COPY {table.name} ({', '.join(_names(table))}) FROM STDIN (FORMAT BINARY)"
    with driver.cursor() as cursor:
        # By the column's type, psycopg would choose a dumper in Python over its compiled one for bytes.
        cursor.adapters.register_dumper(None, cursor.adapters.get_dumper(bytes, "b"))
        with cursor.copy(statement) as copy:
            copy.set_types([_POSTGRESQL_TYPES[type(column.type)] for column in columns(table)])
            for row in rows:
                copy.write_row(row)


def _execute(db: Connection, table: Table, statement: _Insert, rows: SqlRows) -> None:
    if rows and db.dialect.name == "sqlite":  # its driver takes the tuples as they are
        db.exec_driver_sql(_in_sqlite(table, statement), list(rows))
    elif rows:
        names = _names(table)
        db.execute(statement, [dict(zip(names, row, strict=True)) for row in rows])


@cache
def _inserting(dialect: str, table: Table) -> _Insert:
    """Inline, so that a lone row's serial `id` is not fetched."""
    return (postgresql.insert(table) if dialect == "postgresql" else sqlite.insert(table)).inline()


@cache
def _in_sqlite(table: Table, statement: _Insert) -> str:
    """With a placeholder for each of the table's `columns`, in their order."""
    return str(statement.compile(dialect=sqlite.dialect(), column_keys=_names(table)))


@cache
def _keeping(dialect: str, table: Table) -> _Insert:
    return _inserting(dialect, table).on_conflict_do_nothing()


@cache
def _replacing(dialect: str, table: Table, key: str | None) -> _Insert:
    new = _inserting(dialect, table)
    changed = [column.name for column in columns(table) if not column.primary_key and column.name != key]
    return new.on_conflict_do_update(
        index_elements=[key] if key else table.primary_key,
        set_={name: new.excluded[name] for name in changed},
    )


@cache
def _adding(dialect: str, table: Table) -> _Insert:
    new, amount = _inserting(dialect, table), columns(table)[-1]
    return new.on_conflict_do_update(
        index_elements=table.primary_key, set_={amount.name: amount + new.excluded[amount.name]}
    )


@cache
def _adding_arrays(table: Table) -> str:
    """One statement for all the rows, with an array for each column, costs PostgreSQL far less."""
    arrays = ", ".join(f"%b::{_POSTGRESQL_TYPES[type(column.type)]}[]" for column in columns(table))
    keys, amount = ", ".join(column.name for column in table.primary_key), _names(table)[-1]
    return (
        f"INSERT INTO {table.name} ({', '.join(_names(table))}) SELECT * FROM unnest({arrays}) "
        f"ON CONFLICT ({keys}) DO UPDATE SET {amount} = {table.name}.{amount} + excluded.{amount}"
    )


@cache
def _names(table: Table) -> list[str]:
    return [column.name for column in columns(table)]
