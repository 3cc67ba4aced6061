"""Outcomes from a file: outcome messages, or rows with the same fields."""

from collections.abc import Iterator
from typing import Any

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Outcome, decode_outcome, encode
from fleetdx.domain.names import as_number
from fleetdx.domain.values import as_flag
from fleetdx.formats.sources import Source, read_rows
from fleetdx.formats.tabular.columns import USUAL, Columns
from fleetdx.formats.tabular.roles import FlatRows, read_faults, read_ids, text_of
from fleetdx.formats.tabular.times import Times

_OUTCOME_ROLES = {name: name for name in ("fixed", "revision", "by", "note")}


def read_outcomes(source: Source, columns: Columns = USUAL) -> Iterator[Outcome]:
    """Each outcome in order. A row with neither `faults` nor `fixed` confirms nothing and is passed over."""
    roles = columns.roles("case_id")
    times = Times(columns.day_first)
    for block in read_rows(source, roles._replace(names=_OUTCOME_ROLES | roles.names), columns):
        origin, lines = block.origin, block.lines
        if (
            not isinstance(block, FlatRows)
            or "case_id" not in block.roles
            or not {"faults", "fixed"} & {*block.roles}
        ):
            raise origin.error(
                lines[0], f"outcomes need {columns.case_id!r}, and {columns.faults!r} or 'fixed'"
            )
        cells = {
            role: block.roles.get(role, [None] * len(lines)) for role in ("faults", "time", *_OUTCOME_ROLES)
        }
        cells |= {"case_id": read_ids(block), "time": times.column(origin, cells["time"], lines)}
        rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
        yield from filter(None, origin.each(_outcome, rows, lines))


def _outcome(row: dict[str, Any]) -> Outcome | None:
    fixed, revision = _whole(row["fixed"], "fixed"), _whole(row["revision"], "revision")
    if fixed not in (None, 0, 1):
        raise InputError(f"fixed is true or false, not {fixed}")
    faults = read_faults(row["faults"])
    if faults is None and fixed is None:
        return None
    row |= {"faults": faults, "fixed": None if fixed is None else bool(fixed), "revision": revision}
    return decode_outcome(encode(row | {"by": text_of(row["by"]), "note": text_of(row["note"])}))


def _whole(cell: Any, what: str) -> int | None:
    if (text := text_of(cell)) is None:
        return None
    if (number := as_number(text) or as_flag(text)) is None or not number.is_integer():
        raise InputError(f"{what} cannot be {text[:40]!r}")
    return int(number)
