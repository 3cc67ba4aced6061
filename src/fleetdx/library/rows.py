"""One dict as a case, without the cost of reading it as a file where it is as plain as a message."""

from collections.abc import Mapping, Sequence
from typing import Any

from fleetdx.domain.codes import names_codes
from fleetdx.domain.messages import Case, case_from
from fleetdx.domain.names import FLAGS, key
from fleetdx.engine.readings.reading import Reading
from fleetdx.formats.history import read_cases
from fleetdx.formats.tabular.roles import asset_or_none, read_codes
from fleetdx.formats.tabular.times import Times
from fleetdx.library.arguments import as_columns

_NUMBERS = {float, int, bool, type(None)}
_ROLES = {key(name) for name in (*Case.__struct_fields__, "faults", "spn", "case_weight", "stands_for")}


class RowReader:
    def __init__(self, readings: Sequence[Reading], ignored: Sequence[str]) -> None:
        names = (*(reading.name for reading in readings), *ignored)
        self._names = {name for name in names if key(name) not in _ROLES and not names_codes(key(name))}
        self._labels = {label for reading in readings for label in reading.labels} | FLAGS.keys()

    def case(self, fields: Mapping[str, Any], columns: Mapping[str, Any] | None = None) -> Case:
        """`fields` is a case message or a flat row."""
        if columns is None and isinstance(fields.get("readings"), dict):
            return case_from({"case_id": "1", **fields})
        if columns is None and (case := self._plain_row(fields)):
            return case
        (batch,) = read_cases(fields, as_columns(columns))
        return next(batch.cases())

    def _plain_row(self, fields: Mapping[str, Any]) -> Case | None:
        readings = dict(fields)
        case_id = readings.pop("case_id", "1")
        codes = readings.pop("codes") if type(readings.get("codes")) in (str, list) else "?"
        asset, time = readings.pop("asset", None), readings.pop("time", None)
        readings.pop("faults", None)
        if type(case_id) not in (str, int) or not (
            self._names.issuperset(readings) and self._are_plain(readings)
        ):
            return None
        case = case_from({"case_id": str(case_id).strip()})
        case.readings, case.codes = readings, None if codes == "?" else read_codes(codes)
        if asset is not None or time is not None:
            case.asset, case.time = asset_or_none(asset), next(iter(Times(None).where_readable([time])), None)
        return case

    def _are_plain(self, readings: dict[str, Any]) -> bool:
        others = set(map(type, readings.values())) - _NUMBERS
        return not others or (
            others == {str} and self._labels >= {v for v in readings.values() if type(v) is str}
        )
