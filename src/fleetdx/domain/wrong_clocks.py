"""How far a message's own time is believed, given when the message arrived. Numbers are seconds since 1970.

A wrong clock never gets a message rejected, since the rest of it is as good as any.
"""

from datetime import datetime
from typing import TypeVar

from msgspec.structs import replace

from fleetdx.domain.messages import Case, Outcome

_Message = TypeVar("_Message", Case, Outcome)
_DAY = 86_400
EARLIEST = 365 * _DAY  # a clock that was never set counts from 1970, 1900 or the year 1
FURTHEST_AHEAD = 366 * _DAY
_SLACK = 7 * _DAY  # a time may lack its zone, or be that of a booked repair


def is_impossible(time: datetime | None, received_at: float) -> bool:
    """Whether the time is before 1971, or over a year ahead."""
    return time is not None and not EARLIEST <= time.timestamp() <= received_at + FURTHEST_AHEAD


def is_ahead(time: datetime | None, received_at: float) -> bool:
    """Whether the time is too far ahead to outrank a message that comes later with a right one."""
    return time is not None and time.timestamp() > received_at + _SLACK


def believed(message: _Message, received_at: float) -> _Message:
    """The message, without its time if that is impossible.

    >>> believed(Case("c1", time=datetime.fromisoformat("2099-01-01T00:00Z")), 1.8e9).time is None
    True
    """
    return replace(message, time=None) if is_impossible(message.time, received_at) else message
