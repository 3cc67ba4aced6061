"""The messages of a raw feed: signals from assets, and work orders. Times are in seconds since 1970."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from hashlib import blake2b
from math import inf
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET, Meta, Struct, UnsetType
from numpy.typing import NDArray

from fleetdx.domain import limits
from fleetdx.domain.batch import Floats
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import SentCodes, SentTime, decode_json, sent_codes, sent_time
from fleetdx.domain.names import Faults, checked, found_faults

Measured = bool | float | str | None
AHEAD = 86_400.0  # seconds by which a time may be ahead of the wall clock, as one in the wrong zone is


class Signal(Struct, array_like=True, gc=False):
    """What one asset reported at one time. `codes`, if given, is all that are active."""

    asset: str
    time: float
    readings: dict[str, Measured] = {}
    raised: Sequence[str] = ()
    cleared: Sequence[str] = ()
    codes: Sequence[str] | None = None


class Samples(NamedTuple):
    """Many signals that hold only numbers, in columns."""

    assets: Sequence[str]  # each once
    asset_of: NDArray[np.int32]  # by sample: a position in `assets`
    times: Floats
    names: Sequence[str]
    values: Floats  # samples by names; NaN is unknown


class SignalBatch(NamedTuple):
    """Signals in any order. Files give their numbers as `samples`, and codes and labels as `signals`."""

    samples: Sequence[Samples] = ()
    signals: Sequence[Signal] = ()


class Order(Struct, frozen=True, omit_defaults=True):
    """A work order. `closed` is None while it is open, and `faults` where the order does not say."""

    order_id: str
    asset: str
    opened: float
    closed: float | None
    faults: Faults | None = None
    text: str | None = None
    planned: bool = False
    cost: float | None = None
    withdrawn: bool = False


class Asset(Struct, frozen=True):
    """A row of the fleet's list of units: its other names, and the readings that do not change."""

    name: str
    aliases: Sequence[str] = ()
    readings: dict[str, Measured] = {}


class SentSignal(Struct, forbid_unknown_fields=True, gc=False):
    asset: str | int
    time: SentTime
    readings: Annotated[dict[str, Measured], Meta(max_length=limits.READINGS_PER_ASSET)] | None = None
    raised: SentCodes | None = None
    cleared: SentCodes | None = None
    codes: SentCodes | None = None


class SentOrder(Struct, forbid_unknown_fields=True):
    asset: str | int
    opened: SentTime
    order_id: str | int | None = None
    closed: SentTime | UnsetType | None = UNSET
    faults: list[str] | None = None
    text: str | None = None
    planned: bool = False
    cost: Annotated[float, Meta(ge=0, le=1e12)] | None = None
    withdrawn: bool = False


_FIRST, _END = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (1900, 2200))
_SIGNALS = msgspec.json.Decoder(SentSignal)
_ORDERS = msgspec.json.Decoder(SentOrder)


def decode_signal(message: bytes | None) -> Signal:
    """The signal in a JSON message, or an `InputError` that says what is wrong with it.

    >>> decode_signal(b'{"asset": "T-7", "time": "1970-01-01T00:01:00Z", "raised": ["p0087"]}')
    Signal(asset='T-7', time=60.0, readings={}, raised=['P0087'], cleared=(), codes=None)
    """
    return signal_decoder(inf)(message)


def signal_decoder(now: float) -> Callable[[bytes | None], Signal]:
    """`decode_signal` for many messages, which also refuses a time that is far ahead of `now`."""
    latest, checked_names = now + AHEAD, set[str]()

    def decode(message: bytes | None) -> Signal:
        sent = decode_json(_SIGNALS, message)
        if (time := sent_seconds(sent.time)) > latest:
            raise InputError(f"time {_spelled(time)} is over a day ahead; is the asset's clock wrong?")
        if (readings := sent.readings) and not checked_names.issuperset(readings):
            checked_names.update(checked(name, "a reading's name") for name in readings)
        if sent.raised is None and sent.cleared is None and sent.codes is None:
            if readings is None:
                raise InputError("a signal needs `readings`, `raised`, `cleared` or `codes`")
            return Signal(sent_asset(sent.asset), time, readings)
        return Signal(
            sent_asset(sent.asset),
            time,
            readings or {},
            (sent.raised and sent_codes(sent.raised, limits.CODES_PER_ASSET)) or (),
            (sent.cleared and sent_codes(sent.cleared, limits.CODES_PER_ASSET)) or (),
            sent_codes(sent.codes, limits.CODES_PER_ASSET),
        )

    return decode


def decode_order(message: bytes | None, now: float = inf) -> Order:
    """The order in a JSON message, or an `InputError` that says what is wrong with it."""
    sent = decode_json(_ORDERS, message)
    opened = sent_seconds(sent.opened)
    return order_of(
        None if sent.order_id is None else str(sent.order_id),
        sent_asset(sent.asset),
        opened,
        opened if sent.closed is UNSET else sent_seconds(sent.closed) if sent.closed else None,
        None if sent.faults is None else found_faults(sent.faults),
        sent.text,
        planned=sent.planned,
        cost=sent.cost,
        withdrawn=sent.withdrawn,
        now=now,
    )


def order_of(
    order_id: str | None,
    asset: str,
    opened: float,
    closed: float | None,
    faults: Faults | None,
    text: str | None,
    *,
    planned: bool = False,
    cost: float | None = None,
    withdrawn: bool = False,
    now: float = inf,
) -> Order:
    """A checked order. One without an id is known by its content, so that sending it twice is harmless."""
    if closed is not None and closed < opened:
        raise InputError("the order closed before it opened")
    if (last := opened if closed is None else closed) > now + AHEAD and not (planned or withdrawn):
        what = "opens" if opened > now + AHEAD else "closes"
        raise InputError(
            f"the order {what} over a day ahead, by {_spelled(last)}; only a planned one can be booked, "
            "and one that is still open has no time of closing"
        )
    text = checked(text, "text", limits.NOTE_CHARACTERS).strip() or None if text else None
    if not (order_id and checked(order_id, "order_id").strip()):
        content = msgspec.json.encode([asset, opened, faults, text, planned])
        order_id = f"auto-{blake2b(content, digest_size=8).hexdigest()}"
    return Order(order_id, asset, opened, closed, faults, text, planned, cost, withdrawn)


def sent_asset(sent: str | int) -> str:
    if not (asset := checked(str(sent), "asset", limits.ASSET_CHARACTERS).strip()):
        raise InputError("asset is empty")
    return asset


def sent_seconds(sent: SentTime) -> float:
    try:  # the usual spelling, found sooner
        time = datetime.fromisoformat(sent) if sent[4] == "-" else None  # type: ignore[arg-type,index]
    except (ValueError, TypeError, IndexError):
        time = None
    if time is None or time.tzinfo is None:
        time = sent_time(sent)
    if time is None or not _FIRST <= (seconds := time.timestamp()) < _END:
        raise InputError(f"time {sent!r} is not between 1900 and 2200")
    return seconds


def _spelled(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
