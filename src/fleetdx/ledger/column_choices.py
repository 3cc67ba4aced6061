"""The columns that people have told training to ignore or to keep. Every rebuild follows them."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, select

from fleetdx.domain.names import checked, key
from fleetdx.ledger.schema.training import column_choices
from fleetdx.ledger.sql import bulk


def read(db: Connection) -> dict[str, bool]:
    """Whether each is kept, by its name."""
    return {row.name: row.kept for row in db.execute(select(column_choices).order_by(column_choices.c.name))}


def save(db: Connection, choices: Mapping[str, bool]) -> bool:
    """Each takes the place of an earlier choice for its column. Returns whether anything changed."""
    before, keys = read(db), set(map(key, choices))
    respelled = [name for name in before if key(name) in keys and name not in choices]
    db.execute(delete(column_choices).where(bulk.among(column_choices.c.name, respelled)))
    bulk.upsert(
        db, column_choices, [(checked(name, "a column's name"), kept) for name, kept in choices.items()]
    )
    return read(db) != before
