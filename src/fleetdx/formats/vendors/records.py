"""What every translation takes and gives."""

from typing import Any

from fleetdx.domain.errors import InputError

Record = dict[str, Any]
"""An object of a vendor's JSON."""

SignalFields = dict[str, Any]
"""A signal message that is not checked yet, so that a bad record is refused as a bad message is."""


def as_record(value: object, what: str) -> Record:
    """A part that is absent is empty."""
    if value is None or isinstance(value, dict):
        return value or {}
    raise InputError(f"{what} is not an object")


def as_records(value: object, what: str) -> list[Record]:
    """A list of objects, or one that stands alone."""
    return [as_record(item, what) for item in (value if isinstance(value, list) else [value]) if item]


def names_among(*names: object) -> list[str]:
    """Those that are given, each once."""
    texts = (str(name).strip() for name in names if isinstance(name, str | int))
    return list(dict.fromkeys(filter(None, texts)))
