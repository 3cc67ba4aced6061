"""The one translation of vendors' replies, whether they were saved or are posted."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from math import inf
from pathlib import Path
from typing import Any

import msgspec

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.formats.tabular.text import opened
from fleetdx.formats.vendors import samsara
from fleetdx.formats.vendors.geotab import Geotab, is_geotab
from fleetdx.formats.vendors.records import SignalFields

_VALUES = msgspec.json.Decoder()


def vendor_of(reply: object) -> str | None:
    """The `format` that reads it."""
    return "geotab" if is_geotab(reply) else "samsara" if samsara.is_samsara(reply) else None


def replies_in(text: bytes | str) -> list[Any]:
    """One JSON value or several in a row, however they are spread over lines."""
    try:
        return _VALUES.decode_lines(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(str(error)) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None


def saved_replies(path: Path) -> list[Any]:
    with opened(path) as stream:
        held = stream.read(limits.HELD_FILE_BYTES + 1)
    try:
        if len(held) > limits.HELD_FILE_BYTES:
            raise InputError(f"over {limits.HELD_FILE_BYTES:,} bytes; save each page in a file of its own")
        replies = replies_in(held.decode(json.detect_encoding(held)))
    except (InputError, UnicodeError) as error:
        raise InputError.at(path, None, str(error)) from None
    return pages(replies)


def pages(replies: list[Any]) -> list[Any]:
    """The pages of one request may have been gathered in a list."""
    return [
        page for reply in replies for page in (reply if isinstance(reply, list) else [reply]) if page != []
    ]


class Translator:
    """Give every reply to `learn` first, since one may say what the ids in another mean."""

    def __init__(self) -> None:
        self._geotab = Geotab()
        self.definitions = self._geotab.definitions  # by id

    def learn(self, vendor: str, replies: list[Any]) -> list[list[str]]:
        """Returns the names of each vehicle that the replies list."""
        if any(vendor_of(reply) != vendor for reply in replies[:1]):
            raise InputError(f"it is not a reply from {vendor.title()}")
        if vendor == "geotab":
            return self._geotab.learn(replies)
        return [names for reply in _of_samsara(replies) for names in samsara.vehicles(reply)]

    def undefined(self, vendor: str, replies: list[Any]) -> set[str]:
        """The ids in the replies that `definitions` lacks."""
        return self._geotab.undefined(replies) if vendor == "geotab" else set()

    def signals(self, vendor: str, replies: list[Any]) -> list[SignalFields]:
        """In order of time, with the readings of one asset and time together."""
        if vendor == "geotab":
            return sorted(_joined(self._geotab.signals(replies)), key=_time)
        found = (signal for reply in _of_samsara(replies) for signal in samsara.signals(reply))
        return sorted(_joined(found), key=_time)


def _of_samsara(replies: Iterable[Any]) -> Iterator[Any]:
    for reply in replies:
        if not samsara.is_samsara(reply):
            raise InputError("it is not a reply from Samsara, which is an object with a list in `data`")
        yield reply


def _joined(signals: Iterable[SignalFields]) -> list[SignalFields]:
    """A reading that comes twice at one time goes into a second signal, so that neither value is lost."""
    joined, readings_at = [], dict[tuple[str, str], dict[str, Any]]()
    for signal in signals:
        if readings := signal.get("readings"):
            earlier = readings_at.setdefault((str(signal["asset"]), str(signal["time"])), readings)
            if earlier.keys().isdisjoint(readings):
                earlier |= readings
                continue
        joined.append(signal)
    return joined


def _time(signal: SignalFields) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return datetime.fromisoformat(signal["time"]).timestamp()
    return inf
