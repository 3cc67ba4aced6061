"""The cells that are not readings: ids, assets, faults, codes and weights."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import Faults, checked, clean_codes, folded, found_faults, spell_number
from fleetdx.formats.tabular.blocks import Block
from fleetdx.formats.tabular.formulas import unescaped
from fleetdx.formats.tabular.numerals import Numerals, is_blank

_BETWEEN_CODES = re.compile(r"[+|\n]|[,;](?!\s*FMI)", re.IGNORECASE)
_LISTS = (list, tuple, set, np.ndarray)
_TOTALS = frozenset(
    spell(word) for word in ("total", "totals", "grand total") for spell in (str.title, str.upper)
)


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


def read_ids(block: Block) -> list[str]:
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
    if case_id in _TOTALS:
        raise InputError(f"{case_id!r} is a row of totals, not a case; remove it")
    return case_id


def read_asset(cell: Any) -> str | None:
    return (text := text_of(cell)) and checked(text, "asset")


def read_faults(cell: Any) -> Faults | None:
    """None is unconfirmed."""
    if isinstance(cell, _LISTS):
        return found_faults(map(written, cell))
    text = text_of(cell)
    return None if text is None else found_faults([unicodedata.normalize("NFC", text)])


def read_codes(cell: Any) -> list[str] | None:
    """An empty cell is no code. `?` or `N/A` is unknown."""
    if isinstance(cell, _LISTS):
        return _codes(list(map(written, cell)))
    text = written(cell)
    if folded(text) in ("", "-", "none"):
        return []
    return None if text_of(text) is None else _codes(_BETWEEN_CODES.split(text))


def _codes(spellings: Sequence[str]) -> list[str]:
    if len(spellings) > limits.CODES_PER_CASE:
        raise InputError(f"{len(spellings):,} codes in one case; the limit is {limits.CODES_PER_CASE:,}")
    return clean_codes(spellings)


def read_weight(cell: Any, numerals: Numerals) -> float:
    text = text_of(cell)
    weight = 1.0 if text is None else numerals.read(text)
    if weight is None or weight < 0:
        raise InputError(f"a weight is a number that is not negative, not {written(cell)[:40]!r}")
    return weight
