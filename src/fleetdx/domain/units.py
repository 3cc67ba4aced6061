"""The units that loggers write after a number or in a reading's name."""

import re
from functools import lru_cache
from typing import NamedTuple

_SIZES: dict[str, dict[str, float]] = {  # by what is measured: each unit's spellings, and its size
    "pressure": {"pa": 1e-3, "hpa mbar": 0.1, "kpa": 1, "bar": 100, "mpa": 1e3, "psi": 6.894757,
                 "inhg": 3.386389},
    "temperature": {"c degc celsius k kelvin": 1, "f degf fahrenheit": 5 / 9},
    "speed": {"km/h kmh kph": 1, "mph": 1.609344, "m/s": 3.6, "mm/s": 3.6e-3},
    "length": {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "mi mile miles": 1609.344},
    "time": {"ms": 1e-3, "s sec": 1, "min": 60, "h hr hrs hour hours": 3600},
    "volume": {"ml": 1e-3, "l litres liters": 1, "gal": 3.785412},
    "flow": {"l/h lph": 1, "l/min lpm": 60, "gal/h gph": 3.785412},
    "mass": {"kg": 1, "lb lbs": 0.45359237},
    "voltage": {"mv": 1e-3, "v volt volts": 1, "kv": 1e3},
    "current": {"ma": 1e-3, "a amp amps": 1},
    "power": {"w": 1e-3, "kw": 1, "hp": 0.7457},
    "torque": {"nm": 1, "lbft ftlb": 1.355818},
    "rotation": {"rpm r/min u/min 1/min": 1, "hz": 60},
    "share": {"% pct percent": 1, "ppm": 1e-4},
}  # fmt: skip
_FREEZING = {"f": 32.0, "degf": 32.0, "fahrenheit": 32.0, "k": 273.15, "kelvin": 273.15}
_NO_PART = re.compile(r"[\s°.·*-]")
_LAST_WORD = re.compile(r"[\s_(\[°.-]([a-z/%]+)[)\]]?$")


class _Unit(NamedTuple):
    measures: str
    size: float
    zero: float


_UNITS = {
    spelling: _Unit(measures, size, _FREEZING.get(spelling, 0.0))
    for measures, sizes in _SIZES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
}


@lru_cache(maxsize=1024)
def _plain(unit: str) -> str:
    return _NO_PART.sub("", unit.lower())


def is_unit(text: str) -> bool:
    return text == "°" or _plain(text) in _UNITS


@lru_cache(maxsize=4096)
def unit_in_name(name: str, written: str) -> str:
    """The unit that a name ends in. One letter counts only if it fits the unit `written` in a cell.

    >>> unit_in_name("oil_kpa", "V"), unit_in_name("Coolant (°F)", "°C"), unit_in_name("pump_a", "bar")
    ('kpa', 'f', '')
    """
    found = _LAST_WORD.search(name.lower())
    unit = found[1] if found and is_unit(found[1]) else ""
    return "" if len(unit) == 1 and converted(1, written, unit) is None else unit


def converted(number: float, written: str, wanted: str) -> float | None:
    """The number in the wanted unit. Without either unit it stays as it is; None if they do not fit.

    >>> converted(212, "°F", "C"), converted(3, "", "kPa"), converted(3, "bar", "V")
    (100.0, 3, None)
    """
    written, wanted = _plain(written), _plain(wanted)
    if not (written and wanted) or written == wanted:
        return number
    one, other = _UNITS.get(written), _UNITS.get(wanted)
    if not (one and other and one.measures == other.measures):
        return None
    return float(f"{(number - one.zero) * one.size / other.size + other.zero:.12g}")
