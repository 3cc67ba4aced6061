"""The confirmed cases as a history file, in flat memory."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from fleetdx.domain.errors import ConflictError
from fleetdx.domain.messages import Case, encode
from fleetdx.domain.names import key, usual_spellings
from fleetdx.formats.export import BYTE_ORDER_MARK, HistoryRow, rows_csv
from fleetdx.ledger import Ledger
from fleetdx.rebuilds.confirmed import confirmed_cases


class Export:
    """What a rebuild would train on: each case as it stood at its verdict, with its weights.

    The cases are read twice, first for the columns. Those confirmed after that are left out.
    """

    def __init__(self, ledger: Ledger) -> None:
        self.cases = 0
        self._ledger = ledger
        self._readings: dict[str, None] = {}
        self._weights = {"case_weight": False, "stands_for": False}
        self._is_ascii = True
        for one in confirmed_cases(ledger):
            self.cases += 1
            self._readings |= dict.fromkeys(one.case.readings)
            self._weights["case_weight"] |= one.weight is not None
            self._weights["stands_for"] |= one.stands_for != 1
            self._is_ascii = self._is_ascii and encode((one.case, one.faults)).isascii()
        spellings = usual_spellings(sorted(self._readings))
        self._column_of = {name: spellings[key(name)] for name in self._readings}
        self._columns = list(dict.fromkeys(self._column_of.values()))
        self._is_spelled_alike = self._columns == list(self._readings)

    def csv(self) -> Iterator[str]:
        """The file's text, a piece at a time."""
        if not self._is_ascii:
            yield BYTE_ORDER_MARK
        weights = [name for name, is_used in self._weights.items() if is_used]
        yield from rows_csv(self._columns, self._rows(), weights)

    def _rows(self) -> Iterator[HistoryRow]:
        for one in islice(confirmed_cases(self._ledger), self.cases):
            if not one.case.readings.keys() <= self._readings.keys():
                raise ConflictError(f"case {one.case.case_id!r} changed during the export; export again")
            weight = 1.0 if one.weight is None else one.weight
            yield HistoryRow(self._in_columns(one.case), one.faults, weight, one.stands_for)

    def _in_columns(self, case: Case) -> Case:
        """The spellings of one reading share a column, as they do in training."""
        if self._is_spelled_alike:
            return case
        known = {self._column_of[name]: value for name, value in case.readings.items() if value is not None}
        return replace(case, readings=known)
