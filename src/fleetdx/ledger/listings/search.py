"""Finding assets and cases by any part of their names, however it is spaced, punctuated or capitalised."""

import re
from collections.abc import Iterator
from itertools import filterfalse, islice

from sqlalchemy import Connection, func, select

from fleetdx.domain.names import checked
from fleetdx.ledger.listings.browse import Browse, Listed, Listing
from fleetdx.ledger.schema.cases import cases
from fleetdx.ledger.schema.feeds import assets
from fleetdx.ledger.sql.cursors import StoredText, cursor_of, place_of
from fleetdx.ledger.sql.database import Ledger

_NOT_A_LETTER_OR_DIGIT = re.compile(r"[\W_]+")
_CANDIDATES = 500  # ids that are read at a time


def search_key(name: str) -> str:
    """
    >>> search_key("Truck-214"), search_key("truck 214"), search_key("%")
    ('truck214', 'truck214', '')
    """
    return _NOT_A_LETTER_OR_DIGIT.sub("", name.lower())


class Search:
    def __init__(self, ledger: Ledger, text: str) -> None:
        self._ledger, self._text = ledger, checked(text, "the search")
        self._key = search_key(text)

    def assets(self) -> list[str]:
        """All that match, the shortest first, which are the nearest to what was typed."""
        with self._ledger.read() as db:
            found = filter(self._matches, {*_every_asset(db), *db.scalars(select(assets.c.name))})
            return sorted(found, key=lambda name: (len(search_key(name)), name))

    def cases(self, cursor: str | None, limit: int) -> Listing:
        """Those whose id matches, by id. The one with exactly this id comes before them all."""
        after = place_of(cursor, tuple[StoredText])[0] if cursor else ""
        found = list(islice(self._others(after), limit + 1))
        exact = [] if cursor else Browse(self._ledger).listed([self._text])
        more = cursor_of([found[limit - 1].case_id]) if found[limit:] else None
        return Listing(exact + found[:limit], more)

    def _matches(self, name: str) -> bool:
        return self._key in search_key(name) if self._key else self._text in name

    def _others(self, after: str) -> Iterator[Listed]:
        """The database narrows the ids down first. It can ignore the case only of ASCII letters."""
        case_id, pattern = cases.c.case_id, "%".join(["", *filter(str.isascii, self._key), ""])
        folded = case_id if self._ledger.file else func.lower(case_id)  # SQLite's LIKE does that itself
        query = select(case_id).where(folded.like(pattern)).order_by(case_id).limit(_CANDIDATES)
        if letter := next(filterfalse(str.isascii, self._key), None):
            query = query.where(case_id.contains(letter) | case_id.contains(letter.upper()))
        while True:
            with self._ledger.read() as db:
                candidates = db.scalars(query.where(case_id > after)).all()
            if matching := [one for one in candidates if self._matches(one) and one != self._text]:
                yield from Browse(self._ledger).listed(matching)
            if len(candidates) < _CANDIDATES:
                return
            after = candidates[-1]


def _every_asset(db: Connection) -> list[str]:
    """One probe of the index finds each, however many cases it has."""
    first = select(func.min(cases.c.asset).label("name")).where(cases.c.asset.is_not(None))
    walk = first.cte(recursive=True)
    following = first.where(cases.c.asset > walk.c.name).scalar_subquery()
    walk = walk.union_all(select(following).where(walk.c.name.is_not(None)))
    return list(db.scalars(select(walk.c.name).where(walk.c.name.is_not(None))).all())
