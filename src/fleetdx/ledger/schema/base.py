"""What all tables share. A time is in seconds since 1970, UTC; faults are joined by `+`."""

from sqlalchemy import (
    BigInteger,
    Index,
    Integer,
    MetaData,
    Text,
    text,
)

metadata = MetaData()

Name = Text().with_variant(Text(collation="C"), "postgresql")  # bytewise order: quick, and the same in both
Serial = BigInteger().with_variant(Integer(), "sqlite")


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))
