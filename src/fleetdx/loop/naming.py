"""Adding, renaming and merging fault names."""

from sqlalchemy import Connection

from fleetdx.errors import ConflictError, InputError, NotFoundError
from fleetdx.ledger import cases, faults, outcomes
from fleetdx.loop.books import Books
from fleetdx.loop.judging import judge
from fleetdx.loop.pipeline import Pipeline
from fleetdx.names import clean_faults, key

_PAGE = 2000


class Naming:
    """An old name stays valid in outcomes, and stands for the new one. Models take it up when rebuilt."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._ledger = pipeline.ledger

    def names(self) -> list[str]:
        """Every fault that the ledger or the model in service knows."""
        with self._ledger.read() as db:
            return self._names(db)

    def add(self, name: str) -> str:
        """Returns the name in use, which differs if the fault was known under another spelling."""
        name = _one_fault(name)
        return self._ledger.transact(lambda db: faults.register(db, [name])(name))

    def rename(self, old: str, new: str) -> str:
        """`ConflictError` if `new` is another fault: merging cannot be undone, so it must be asked for."""

        def rename(db: Connection) -> str:
            source, target = self._known(db, old), _one_fault(new)
            taken = faults.every(db)(target)
            if key(taken) != key(source) and key(taken) in map(key, self._names(db)):
                raise ConflictError(f"there is already a fault {taken!r}; merge {source!r} into it instead")
            return self._point(db, source, target)

        return self._ledger.transact(rename)

    def merge(self, old: str, into: str) -> str:
        """Make two faults one. A verdict that named one where the other was found stops being a mistake."""
        return self._ledger.transact(lambda db: self._point(db, self._known(db, old), self._known(db, into)))

    def _names(self, db: Connection) -> list[str]:
        known, diagnoser = faults.every(db), self._pipeline.diagnoser()
        return list(known.of([*known.by_key.values(), *(diagnoser.model.faults if diagnoser else ())]))

    def _known(self, db: Connection, spelling: str) -> str:
        wanted = key(faults.every(db)(spelling))
        for name in self._names(db):
            if key(name) == wanted:
                return name
        raise NotFoundError(f"there is no fault {spelling!r}")

    def _point(self, db: Connection, old: str, new: str) -> str:
        faults.point(db, old, new)
        books, affected = Books(db), sorted(outcomes.mentioning(db, old))
        for start in range(0, len(affected), _PAGE):
            latest = cases.lock(db, affected[start : start + _PAGE])
            judge(db, books, latest, outcomes.of_cases(db, latest), self._pipeline.clock())
        books.close()
        return new


def _one_fault(name: str) -> str:
    cleaned = clean_faults([name])
    if len(cleaned) != 1:
        raise InputError("a fault's name cannot be `ok`, or hold a `+`")
    return cleaned[0]
