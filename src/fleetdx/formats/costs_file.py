"""The costs file: TOML with the fields of `Costs`."""

import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from fleetdx.domain import limits
from fleetdx.domain.costs import DEFAULT_COSTS, Costs, FaultCosts, Price
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import checked, clean_codes, clean_faults, folded, key
from fleetdx.formats.tabular.blocks import Origin
from fleetdx.formats.tabular.numerals import Numerals
from fleetdx.formats.tabular.text import read_text

_NEEDED = ("diagnose", "repair", "miss")
_FIELDS = [field for field in Costs.__struct_fields__ if field != "placeholder"]
_Keys = tuple[str, ...]


def read_costs(path: Path | None) -> Costs:
    """The prices in the file, or the placeholders without one."""
    return DEFAULT_COSTS if path is None else parse_costs(read_text(Path(path), limits.LINE_CHARACTERS), path)


def parse_costs(text: str, source: object) -> Costs:
    """
    >>> text = "diagnose = 80\\nrepair = 250\\nmiss = 900\\n[faults.turbo]\\nrepair = 2400"
    >>> parse_costs(text, "example").prices("Turbo")
    Prices(repair=2400.0, miss=900.0, diagnose=0.0)
    """
    try:
        return _CostsFile(text, Origin(source)).costs(tomllib.loads(text.replace("\u00a0", " ")))
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        hint = 'write a price like 1200.50, and a name with spaces like [faults."oil pump"]'
        raise InputError.at(source, None, f"not valid TOML: {error}; {hint}") from None


def costs_from(prices: Mapping[str, Any], source: object) -> Costs:
    """The costs in a mapping shaped like the file."""
    return _CostsFile("", Origin(source)).costs(dict(prices))


def unmatched_prices(costs: Costs, faults: Iterable[str], readings: Iterable[str]) -> Iterator[str]:
    """A notice of each price that reaches nothing in a model. It may be a slip, or a fault yet to come."""
    for what, priced, known in (("fault", costs.faults, faults), ("reading", costs.checks, readings)):
        by_key = {key(name): name for name in known} if priced else {}
        for name in (name for name in priced if key(name) not in by_key):
            close = get_close_matches(key(name), by_key, 1)
            hint = f"; did you mean {by_key[close[0]]!r}?" if close else ""
            yield f"The price of {name!r} is not used, since the model has no such {what}{hint or '.'}"


class _CostsFile:
    """Checks each value, and finds its line for the message."""

    def __init__(self, text: str, origin: Origin) -> None:
        self._text, self._origin = text, origin

    def costs(self, document: dict[str, Any]) -> Costs:
        given = self._fields(document, (), _FIELDS)
        if missing := [field for field in _NEEDED if field not in given]:
            raise self._error(
                (),
                f"{', '.join(missing)} not given; the file must start with diagnose, repair and miss",
            )
        faults = self._table(given.get("faults", {}), ("faults",))
        checks = self._table(given.get("checks", {}), ("checks",))
        return Costs(
            **{
                field: self._price(given[field], (field,)) for field in (*_NEEDED, "retest") if field in given
            },  # type: ignore[arg-type]
            currency=self._typed(given.get("currency"), ("currency",), str | None),
            faults={name: self._fault(prices, ("faults", name)) for name, prices in faults.items()},
            checks={name: self._price(price, ("checks", name)) for name, price in checks.items()},
            critical_codes=tuple(self._codes(given.get("critical_codes", []))),
        )

    def _fault(self, prices: Any, keys: _Keys) -> FaultCosts:
        with self._origin.at(self._line(keys)):
            if len(clean_faults([keys[-1]])) != 1:
                raise InputError(f"{keys[-1]!r} is not one fault; price each fault by itself")
        given = self._fields(prices, keys, FaultCosts.__struct_fields__)
        return FaultCosts(**{field: self._price(price, (*keys, field)) for field, price in given.items()})

    def _codes(self, value: Any) -> list[str]:
        codes = self._typed(value, ("critical_codes",), list[str | int])
        with self._origin.at(self._line(("critical_codes",))):
            return clean_codes(map(str, codes))

    def _table(self, value: Any, keys: _Keys) -> dict[str, Any]:
        table: dict[str, Any] = self._typed(value, keys, dict[str, Any])
        seen: dict[str, str] = {}
        for name in table:
            with self._origin.at(None):
                checked(name, "a name")
            if seen.setdefault(key(name), name) != name:
                raise self._error((*keys, name), f"the same as {seen[key(name)]!r}; keep one")
        return {" ".join(name.split()): inner for name, inner in table.items()}

    def _fields(self, value: Any, keys: _Keys, known: Collection[str]) -> dict[str, Any]:
        fields = {}
        for name, inner in self._table(value, keys).items():
            if (field := re.sub("[ -]", "_", folded(name))) not in known:
                close = get_close_matches(field, known, 1)
                hint = f"did you mean {close[0]}?" if close else f"here they are {', '.join(known)}"
                raise self._error((*keys, name), f"no such setting; {hint}")
            fields[field] = inner
        return fields

    def _price(self, value: Any, keys: _Keys) -> float:
        if isinstance(value, str) and re.search(r"\d", value):
            try:
                value = number if (number := Numerals().read(value)) is not None else value
            except InputError:
                raise self._error(
                    keys, f"{value!r} is ambiguous; write it like 1234 or 1.234, without quotes"
                ) from None
        return float(self._typed(value, keys, Price))

    def _typed(self, value: Any, keys: _Keys, kind: Any) -> Any:
        try:
            return msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise self._error(keys, f"{error} (it is {str(value)[:40]!r})") from None

    def _line(self, keys: _Keys) -> int | None:
        """tomllib keeps no positions, so look for each key after the one before."""
        at = 0
        for name in keys:
            if not (
                found := re.compile(rf"(?im)^[^#\n]*?(?<!\w){re.escape(name)}(?!\w)").search(self._text, at)
            ):
                return None
            at = self._text.rfind("\n", 0, found.end()) + 1
        return self._text.count("\n", 0, at) + 1 if keys else None

    def _error(self, keys: _Keys, cause: str) -> InputError:
        return self._origin.error(self._line(keys), f"{'.'.join(keys)}: {cause}" if keys else cause)
