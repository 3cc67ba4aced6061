"""From a signal's message to the form in which it waits for a look.

Most of a fleet's messages are samples of the same readings. A parser that is made for just those builds no
dictionary and checks no name. Every other message is decoded in full.
"""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import msgspec
from msgspec.structs import astuple

from fleetdx.domain.errors import InputError
from fleetdx.domain.limits import MESSAGE_BYTES
from fleetdx.domain.messages import SentTime
from fleetdx.domain.signals import AHEAD, Signal, decode_signal, sent_asset, sent_seconds, signal_decoder
from fleetdx.feeds.looks.traffic import packed, row_packer

PackedSignal = tuple[str, float, bytes, Signal | None]
"""The asset's name, the time, a piece with the numbers, and an event with whatever else it holds."""

FEWEST_MESSAGES = 200  # in a batch that is worth a parser of its own
_POLLED = 9  # messages, from which a batch's usual readings are found


def signal_packer(
    messages: Sequence[bytes | None], now: float, known: Container[str] = ()
) -> Callable[[bytes], PackedSignal]:
    """A function that packs any message or raises `InputError`, and is quickest on the usual one of these.

    The assets' names that are `known` have been checked before.
    """
    decode, latest = signal_decoder(now), now + AHEAD

    def pack_any(message: bytes) -> PackedSignal:
        signal = decode(message)
        piece, event = packed(signal)
        return signal.asset, signal.time, piece, event

    if not (names := _usual_readings(messages)):
        return pack_any
    parse, pack_row = _sample_parser(names), row_packer(*names)
    seconds = cache(sent_seconds)  # a large fleet sends many samples in each second

    def pack_usual(message: bytes) -> PackedSignal:
        try:
            sent = parse(message)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return pack_any(message)
        if len(message) > MESSAGE_BYTES or (time := seconds(sent.time)) > latest:
            return pack_any(message)
        asset = sent.asset if sent.asset in known else sent_asset(sent.asset)
        return asset, time, pack_row(time, *astuple(sent.readings)), None

    return pack_usual


def _usual_readings(messages: Sequence[bytes | None]) -> tuple[str, ...]:
    """The names of the numbers that most of these messages hold with nothing else, if there are such."""
    if len(messages) < FEWEST_MESSAGES:
        return ()
    votes = Counter[tuple[str, ...]]()
    for at in range(_POLLED):
        with suppress(InputError):
            signal = decode_signal(messages[at * len(messages) // _POLLED])
            if not packed(signal)[1] and all(type(value) is float for value in signal.readings.values()):
                votes[tuple(signal.readings)] += 1
    usual = next((names for names, count in votes.items() if 2 * count > _POLLED), ())
    # msgspec takes no field whose name has to be escaped in JSON.
    return () if any(b"\\" in msgspec.json.encode(name) for name in usual) else usual


@lru_cache(maxsize=16)
def _sample_parser(names: tuple[str, ...]) -> Callable[[bytes], Any]:
    spelled = {f"reading_{at}": name for at, name in enumerate(names)}
    readings = msgspec.defstruct(
        "Readings",
        [(field, float) for field in spelled],
        rename=spelled,
        forbid_unknown_fields=True,
        gc=False,
    )
    fields: list[tuple[str, Any]] = [("asset", str | int), ("time", SentTime), ("readings", readings)]
    sample = msgspec.defstruct("Sample", fields, forbid_unknown_fields=True, gc=False)
    return msgspec.json.Decoder(sample).decode
