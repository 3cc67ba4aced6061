"""The plain names and the units that a user gives to readings. They change only how a why is worded."""

from collections.abc import Mapping
from typing import NamedTuple

from fleetdx.domain.names import key


class Glossary(NamedTuple):
    """Both are by a reading's key.

    >>> glossary = Glossary({key("oil_kpa"): "oil pressure"}, {key("oil_kpa"): "kPa"})
    >>> glossary.name("Oil kPa"), glossary.unit("oil_kpa"), glossary.name("rpm")
    ('oil pressure', ' kPa', 'rpm')
    """

    names: Mapping[str, str]
    units: Mapping[str, str]

    def name(self, reading: str) -> str:
        return self.names.get(key(reading), reading) if self.names else reading

    def unit(self, reading: str) -> str:
        """With the space that parts it from a number, or empty."""
        return f" {unit}" if self.units and (unit := self.units.get(key(reading))) else ""


NO_GLOSSARY = Glossary({}, {})
