"""The confirmed cases as a history file, in flat memory."""

from collections.abc import Iterator
from itertools import islice

from fleetdx.domain.errors import ConflictError
from fleetdx.formats.export import HistoryRow, rows_csv
from fleetdx.ledger import Ledger
from fleetdx.rebuilds.confirmed import confirmed_cases


class Export:
    """What a rebuild would train on: each case as it stood at its verdict.

    The cases are read twice, first for the columns. Those confirmed after that are left out.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.cases = 0
        self._ledger = ledger
        self._readings: dict[str, None] = {}
        self._weighted = False
        for one in confirmed_cases(ledger):
            self.cases += 1
            self._readings |= dict.fromkeys(one.case.readings)
            self._weighted |= one.weight is not None

    def csv(self) -> Iterator[str]:
        """The file's text, a piece at a time."""
        return rows_csv(list(self._readings), self._rows(), weighted=self._weighted)

    def _rows(self) -> Iterator[HistoryRow]:
        for one in islice(confirmed_cases(self._ledger), self.cases):
            if not one.case.readings.keys() <= self._readings.keys():
                raise ConflictError(f"case {one.case.case_id!r} changed during the export; export again")
            yield one.case, one.faults, 1.0 if one.weight is None else one.weight
