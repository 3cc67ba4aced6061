"""Which asset each name and alias means."""

from typing import Any

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import checked, folded
from fleetdx.formats.tabular.roles import text_of, written


class AssetNames:
    """Numbers the assets. One that the list of assets lacks keeps the spelling that came first."""

    def __init__(self) -> None:
        self.main: list[str] = []
        self._numbers: dict[str, int] = {}

    def find(self, name: str) -> int | None:
        return self._numbers.get(folded(name))

    def number(self, name: str) -> int:
        number = self._numbers.setdefault(folded(name), len(self.main))
        if number == len(self.main):
            self.main.append(name)
        return number

    def add_alias(self, alias: str, number: int) -> None:
        self._numbers[folded(alias)] = number


def identifier(cell: Any) -> str | None:
    """A name or an id as it was typed, or None for a blank. `12E3456` is a name, not an infinite number."""
    text = written(cell)
    return text if text[:1].isdigit() else text_of(text)


def asset_name(cell: Any) -> str:
    if (name := identifier(cell)) is None:
        raise InputError("the asset is blank")
    return checked(name, "the asset", limits.ASSET_CHARACTERS)
