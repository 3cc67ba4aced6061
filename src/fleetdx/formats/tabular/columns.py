"""Which columns of a file are the id, the faults and the like, and which are readings."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import checked, key
from fleetdx.formats.tabular.formulas import unescaped

READING_PREFIX = "readings."  # lets a reading be called `time` or `faults`
_OPTIONS = {"case_id": "--id-column"} | {
    r: f"--{r}-column" for r in ("faults", "asset", "time", "codes", "weight")
}
_SEPARATORS = re.compile(r"[ _-]")


class Columns(Struct, frozen=True):
    """The names of a file's special columns ("" for none), and answers to what a file can leave ambiguous."""

    case_id: str = "case_id"
    faults: str = "faults"
    asset: str = "asset"
    time: str = "time"
    codes: str = "codes"
    weight: str | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None

    def roles(self, *required: str, optional: Sequence[str] = ()) -> "Roles":
        """A column that the user named is required too, lest a misspelt name pass unnoticed."""
        names = {role: name for role in _OPTIONS if (name := getattr(self, role))}
        named = [role for role in names if names[role] != getattr(USUAL, role) and role not in optional]
        return Roles(names, tuple(dict.fromkeys([*required, *named])))


USUAL = Columns()


class Roles(NamedTuple):
    """Column names by role. The header is the row that has the first required one."""

    names: dict[str, str]
    required: tuple[str, ...] = ()
    first: str | None = None  # the role of the first named column, whatever its name

    def is_header(self, cells: Sequence[object]) -> bool:
        filled = [_loosely(str(cell)) for cell in cells if str(cell).strip()]
        return _loosely(self.names.get(self.required[0], "")) in filled if self.required else len(filled) > 1

    def missing(self, role: str, header: Sequence[object]) -> InputError:
        found = ", ".join(repr(str(name)[:40]) for name in header[:8]) + (", ..." if len(header) > 8 else "")
        fix = f"; name it with {_OPTIONS[role]}" if role in _OPTIONS else ""
        return InputError(f"there is no {self.names.get(role, role)!r} column among {found}{fix}")


class Layout(NamedTuple):
    """Where a header puts each role and each reading."""

    roles: dict[str, int]
    readings: list[int]
    names: list[str]  # of the readings
    unnamed: list[int]
    first_name: str

    @classmethod
    def of(cls, header: Sequence[object], roles: Roles) -> "Layout":
        """Blocks and frames with one header share their layout, so nothing may change it."""
        return _layout(tuple(map(str, header)), tuple(roles.names.items()), roles.required, roles.first)


@lru_cache(maxsize=16)
def _layout(
    header: tuple[str, ...],
    names: tuple[tuple[str, str], ...],
    required: tuple[str, ...],
    lead: str | None,
) -> Layout:
    roles = Roles(dict(names), required, lead)
    if len(header) > limits.READINGS_PER_CASE + len(roles.names):
        raise InputError(f"{len(header):,} columns; the limit is {limits.READINGS_PER_CASE:,} readings")
    role_of = {_loosely(name): role for role, name in roles.names.items()}
    layout = Layout({}, [], [], [], next(filter(None, map(str.strip, header)), ""))
    seen: dict[tuple[str | None, str], int] = {}
    for column, cell in enumerate(header):
        name, name_key, loosely = _heading(cell)
        role = (None if seen else roles.first) or role_of.get(loosely)
        if not name:
            layout.unnamed.append(column)
        elif (first := seen.setdefault((role, role or name_key), column)) != column:
            raise InputError(f"columns {first + 1} and {column + 1} are both {name!r}; rename or remove one")
        elif role:
            layout.roles[role] = column
        else:
            layout.readings.append(column)
            layout.names.append(name)
    for role in roles.required:
        if role not in layout.roles:
            raise roles.missing(role, header)
    return layout


@lru_cache(maxsize=2 * limits.READINGS_PER_CASE)
def _heading(cell: str) -> tuple[str, str, str]:
    """The reading that a header's cell would name, its key, and what a role is matched by."""
    name = unescaped(" ".join(checked(cell.strip(), "a column's name").split()))
    reading = name.removeprefix(READING_PREFIX)
    return reading, key(reading), _loosely(name)


def _loosely(name: str) -> str:
    """`Case ID` is `case_id`."""
    return _SEPARATORS.sub("", key(name))
