"""Records of fault codes, from their files to the spill."""

import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import as_number, clean_codes
from fleetdx.formats.fleet.signal_kinds import CodeRows, SignalKind
from fleetdx.formats.fleet.source_rows import SourceReader, SourceRows
from fleetdx.formats.fleet.sources import CodeSource
from fleetdx.formats.fleet.spill import Spill
from fleetdx.formats.tabular.roles import read_codes, written

DIFFERENT_CODES = 100_000  # in one source; more means that `code` names a column of ids
_THOUSANDS = re.compile(r"(?<=\d)[,. '](?=\d{3}$)")


def read_code_records(
    source: CodeSource, reader: SourceReader, spill: Spill[SignalKind], latest: float
) -> None:
    kind = CodeRows()
    for run in reader.runs():
        names, times = run.asset_names(), run.times("time", latest=latest)
        indices, codes = _codes(source, run)
        raised = run.holds("active", source.active, blank=None)
        cleared = np.full(len(times), np.nan)
        if source.cleared is not None:
            cleared = run.times("cleared", may_be_blank=True, latest=latest)
            run.reject_where(cleared < times, "the code was cleared before it was raised")
        assets, good = run.accept(names, times, cleared), run.good
        numbers = np.array([kind.numbers.setdefault(tuple(some or ()), len(kind.numbers)) for some in codes])
        if len(kind.numbers) > DIFFERENT_CODES:
            raise run.rows.origin.error(None, f"over the limit of {DIFFERENT_CODES:,} different codes")
        number_of, ended = numbers[indices[good]], ~np.isnan(cleared[good])
        spill.add(kind, times[good], assets, np.column_stack([number_of, raised[good]]))
        endings = np.column_stack([number_of[ended], np.zeros(ended.sum())])
        spill.add(kind, cleared[good][ended], assets[ended], endings)


def _codes(source: CodeSource, run: SourceRows) -> tuple[NDArray[Any], list[list[str] | None]]:
    if source.spn is None:
        return run.distinct(run.rows.cells(run.column("code")), _written_codes)
    (spn_of, spns), (fmi_of, fmis) = (run.rows.cells(run.column(field)) for field in ("spn", "fmi"))
    pairs, pair_of = np.unique(spn_of.astype(np.int64) * len(fmis) + fmi_of, return_inverse=True)
    cells = [(spns[pair // len(fmis)], fmis[pair % len(fmis)]) for pair in pairs.tolist()]
    return run.distinct((pair_of, cells), _j1939_code)


def _written_codes(cell: Any) -> list[str]:
    if (codes := read_codes(cell)) is None or cell in (None, ""):
        raise InputError("the code is blank")
    if len(codes) > limits.CODES_PER_ASSET:
        raise InputError(f"{len(codes):,} codes in one row; the limit is {limits.CODES_PER_ASSET:,}")
    return codes


def _j1939_code(cells: tuple[Any, Any]) -> list[str]:
    spn, fmi = map(_whole_number, ("spn", "fmi"), cells)
    return clean_codes([f"SPN{spn}-FMI{fmi}"])


def _whole_number(field: str, cell: Any) -> int:
    text = unicodedata.normalize("NFKC", written(cell))
    number = as_number(_THOUSANDS.sub("", text.lower().removeprefix(field)))
    if number is None or number < 0 or not number.is_integer():
        raise InputError(f"`{field}` is {text[:40]!r}, which is not a whole number")
    return int(number)
