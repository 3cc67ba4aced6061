"""Which columns of a file are the id, the faults and the like, and which are readings."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from msgspec import Struct

from fleetdx.domain import limits
from fleetdx.domain.codes import names_codes
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import READING_PREFIX
from fleetdx.domain.names import checked, key
from fleetdx.formats.tabular.formulas import unescaped

__all__ = ["READING_PREFIX", "USUAL", "Columns", "Layout", "Roles", "heading"]

_OPTIONS = {"case_id": "--id-column"} | {
    r: f"--{r}-column" for r in ("faults", "asset", "time", "codes", "weight")
}
_NO_NAME = re.compile(r"Unnamed: \d+|__index_level_\d+__")  # what pandas calls a column without a name


class Columns(Struct, frozen=True):
    """The names of a file's special columns ("" for none), and answers to what a file can leave ambiguous."""

    case_id: str = "case_id"
    faults: str = "faults"
    asset: str = "asset"
    time: str = "time"
    codes: str = "codes"
    weight: str | None = "case_weight"
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    stands_for: str = "stands_for"

    def roles(self, *required: str, optional: Sequence[str] = ()) -> "Roles":
        """A column that the user named is required too, lest a misspelt name pass unnoticed."""
        names = {role: name for role in (*_OPTIONS, "stands_for") if (name := getattr(self, role))}
        named = [role for role in names if names[role] != getattr(USUAL, role) and role not in optional]
        return Roles(names, tuple(dict.fromkeys([*required, *named])))


USUAL = Columns()


class Roles(NamedTuple):
    """Column names by role. The header is the row that has the first required one."""

    names: dict[str, str]
    required: tuple[str, ...] = ()
    first: str | None = None  # the role of the first named column, whatever its name

    @property
    def sought(self) -> set[str]:
        return {key(self.names.get(role, "")) for role in self.required[:1]}

    def has_id(self, row: Mapping[str, object]) -> bool:
        return self.names.get("case_id") in row or not self.sought.isdisjoint(map(key, row))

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
    code_roles: list[str]  # `codes`, `spn`, `fmi`, and vendors' names such as `dtcs`

    @property
    def named_readings(self) -> dict[int, str]:
        return dict(zip(self.readings, self.names, strict=True))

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
    role_of = {key(name): role for role, name in roles.names.items()}
    headings = list(map(heading, header))
    keys = [key(name) for name in headings]
    of_codes = set()
    if roles.names.get("codes") == USUAL.codes:
        of_codes = {name for name in keys if names_codes(name) or (name in ("spn", "fmi") and "spn" in keys)}
    layout = Layout({}, [], [], [], next(filter(None, headings), ""), [])
    seen: dict[tuple[str | None, str], int] = {}
    for column, (written, name_key) in enumerate(zip(headings, keys, strict=True)):
        name = written.removeprefix(READING_PREFIX)
        role = (None if seen else roles.first) or role_of.get(
            name_key, name_key if name_key in of_codes else None
        )
        if not name:  # pandas and R write their row numbers first, or in Parquet last
            layout.unnamed.extend([column] if column and not header[column].strip() else [])
        elif (first := seen.setdefault((role, role or key(name)), column)) != column:
            raise InputError(f"columns {first + 1} and {column + 1} are both {name!r}; rename or remove one")
        elif role:
            layout.roles[role] = column
        else:
            layout.readings.append(column)
            layout.names.append(name)
    layout.code_roles.extend(role for role in layout.roles if role == "codes" or role in of_codes)
    for role in roles.required:
        if role not in layout.roles:
            raise roles.missing(role, header)
    return layout


@lru_cache(maxsize=2 * limits.READINGS_PER_CASE)
def heading(cell: str) -> str:
    """The name that a header's cell gives its column; "" for none."""
    name = unescaped(" ".join(cell.split()))
    checked(name.removeprefix(READING_PREFIX), "a column's name")
    return "" if _NO_NAME.fullmatch(name) else name
