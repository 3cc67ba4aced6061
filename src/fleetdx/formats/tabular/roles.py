"""The cells that are not readings: ids, assets, faults, codes, times and weights."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain import limits
from fleetdx.domain.codes import paired
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, sent_codes
from fleetdx.domain.names import Faults, checked, folded, found_codes, found_faults, spell_number
from fleetdx.domain.values import is_blank
from fleetdx.formats.tabular.blocks import Block, Origin
from fleetdx.formats.tabular.columns import Layout, Roles
from fleetdx.formats.tabular.formulas import unescaped
from fleetdx.formats.tabular.grid import is_filled
from fleetdx.formats.tabular.numerals import Numerals

_LISTS = (list, tuple, set, np.ndarray)
_TOTALS = frozenset(
    spell(word) for word in ("total", "totals", "grand total") for spell in (str.title, str.upper)
)


class FlatRows(NamedTuple):
    """A block whose columns are known as roles and readings."""

    origin: Origin
    lines: Sequence[int]
    roles: dict[str, Sequence[Any]]
    layout: Layout
    block: Block

    @classmethod
    def of(cls, block: Block, roles: Roles) -> "FlatRows":
        with block.origin.at(block.header_line):
            layout = Layout.of(block.header, roles)
        for column in layout.unnamed:
            for line, cell in zip(block.lines, block.cells(column), strict=True):
                if is_filled(cell):
                    raise block.origin.error(
                        line, f"column {column + 1} has a value, but no name in the header"
                    )
        cells = {role: block.cells(column) for role, column in layout.roles.items()}
        return cls(block.origin, block.lines, cells, layout, block)

    def take(self, rows: slice) -> "FlatRows":
        roles = {role: cells[rows] for role, cells in self.roles.items()}
        return self._replace(lines=self.lines[rows], roles=roles, block=self.block.take(rows))


class MessageRows(NamedTuple):
    """Rows that were case messages, and so need no interpreting. `roles` has their faults and weights."""

    origin: Origin
    lines: Sequence[int]
    roles: dict[str, Sequence[Any]]
    cases: list[Case]

    def take(self, rows: slice) -> "MessageRows":
        roles = {role: cells[rows] for role, cells in self.roles.items()}
        return MessageRows(self.origin, self.lines[rows], roles, self.cases[rows])


def written(cell: Any) -> str:
    """A cell as it was typed: a spreadsheet keeps 42 as 42.0."""
    if isinstance(cell, str):
        return unescaped(cell.strip("\0").strip())
    if isinstance(cell, float):
        return spell_number(cell) if cell == cell else ""
    if isinstance(cell, (*_LISTS, dict)):
        raise InputError(f"a {type(cell).__name__} stands where one value belongs")
    return "" if cell is None else str(cell)


def text_of(cell: Any) -> str | None:
    """What was typed, or None for any spelling of a blank."""
    text = written(cell)
    return None if is_blank(text) or folded(text) == "na" else text


def read_ids(block: FlatRows) -> list[str]:
    cells = block.roles.get("case_id", block.lines)
    with suppress(TypeError):  # of a cell that is not a text
        if _are_plain(ids := list(map(str.strip, cells))):
            return ids
    if set(map(type, cells)) == {int}:
        return list(map(str, cells))
    return block.origin.each(_case_id, cells, block.lines)


def _are_plain(ids: list[str]) -> bool:
    """Whether `_case_id` would leave them all as they are, found without a call for each."""
    joined = "".join(ids)
    fits = all(ids) and max(map(len, ids)) <= limits.NAME_CHARACTERS
    totals = "total" in joined.lower() and _TOTALS.intersection(ids)
    return fits and "\0" not in joined and "'" not in joined and not totals


def _case_id(cell: Any) -> str:
    case_id = checked(written(cell), "case_id")
    if not case_id:
        raise InputError("case_id is empty; every row under the header must be a case")
    return unless_totals(case_id)


def unless_totals(name: str) -> str:
    """The name of a row."""
    if name in _TOTALS:
        raise InputError(f"{name!r} is a row of totals; remove it")
    return name


def read_asset(cell: Any) -> str | None:
    return (text := text_of(cell)) and checked(text, "asset")


def asset_or_none(cell: Any) -> str | None:
    """No verdict depends on a case's asset, so one that cannot be read is only left unknown."""
    with suppress(InputError):
        return read_asset(cell)
    return None


def read_faults(cell: Any) -> Faults | None:
    """None is unconfirmed."""
    if isinstance(cell, _LISTS):
        return found_faults(map(written, cell))
    text = text_of(cell)
    return None if text is None else found_faults([unicodedata.normalize("NFC", text)])


def read_codes(cell: Any) -> list[str] | None:
    """An empty cell is no code. `?` or `N/A` is unknown."""
    if isinstance(cell, _LISTS):
        return sent_codes([one if isinstance(one, dict) else written(one) for one in cell])
    text = written(cell)
    return sent_codes(text) if text in ("", "-") or text_of(text) else None


def codes_of_rows(rows: FlatRows) -> list[list[str] | None]:
    """What all of a row's columns of codes hold together."""
    origin, roles, lines = rows.origin, rows.roles, rows.lines
    listed = (role for role in rows.layout.code_roles if role not in ("spn", "fmi"))
    columns = [origin.each_distinct(read_codes, roles[role], lines) for role in listed]
    if "spn" in rows.layout.code_roles:
        pairs = zip(roles["spn"], roles.get("fmi", [""] * len(lines)), strict=True)
        columns.append(
            [None if spn == "?" else found_codes("+".join(paired(str(spn), str(fmi)))) for spn, fmi in pairs]
        )
    if len(columns) < 2:
        return columns[0] if columns else []
    known = ([codes for codes in row if codes is not None] for row in zip(*columns, strict=True))
    return [sorted(set().union(*lists)) if lists else None for lists in known]


def read_weight(cell: Any, numerals: Numerals) -> float:
    text = text_of(cell)
    weight = 1.0 if text is None else numerals.read(text)
    if weight is None or weight < 0:
        raise InputError(f"a weight is a number that is not negative, not {written(cell)[:40]!r}")
    return weight
