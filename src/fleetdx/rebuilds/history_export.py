"""The confirmed cases as a history file, in flat memory."""

import weakref
from collections.abc import Iterator
from itertools import islice

from fleetdx.formats.export import HistoryRow
from fleetdx.formats.history_spool import HistorySpool
from fleetdx.ledger import Ledger
from fleetdx.rebuilds.confirmed import confirmed_cases

_PAGE = 200


class Export:
    """What a rebuild would train on: each case as it stood at its verdict, with its weights.

    The cases are read at once, and wait in a temporary file until `csv` is called.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._spool = HistorySpool()
        weakref.finalize(self, self._spool.close)
        rows = (
            HistoryRow(one.case, one.faults, 1.0 if one.weight is None else one.weight, one.stands_for)
            for one in confirmed_cases(ledger)
        )
        while page := list(islice(rows, _PAGE)):
            self._spool.add(page)
        self.cases = self._spool.rows

    def csv(self) -> Iterator[str]:
        """The file's text, a piece at a time."""
        yield from self._spool.csv()
