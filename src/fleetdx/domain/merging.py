"""What several messages about one case come to."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import reduce
from hashlib import blake2b
from typing import TypeVar

import msgspec
from msgspec.structs import astuple, replace

from fleetdx.domain.messages import Case, Outcome, Value
from fleetdx.domain.names import key

_Message = TypeVar("_Message", Case, Outcome)
BY_ORDER = "work order"  # the `by` of the outcomes that orders give
_DAWN = datetime.min.replace(tzinfo=UTC)


def in_order(messages: Sequence[_Message]) -> list[_Message]:
    """Messages, given in the order of commit, by time. One without a time follows all before it."""
    latest = _DAWN
    times = []
    for message in messages:
        times.append(message.time or latest)
        latest = max(latest, times[-1])
    return [messages[at] for at in sorted(range(len(messages)), key=times.__getitem__)]


def is_late(message: Case, merged: Case) -> bool:
    """Whether `message` belongs before one that is already in `merged`."""
    return bool(message.time and merged.time and message.time < merged.time)


def merged_case(messages: Sequence[Case]) -> Case:
    """An absent reading is kept, null clears it, and `codes` replaces the list.

    >>> merged_case([Case("c1", {"a": 1.0, "b": 2.0}, ["P0087"]), Case("c1", {"B": None, "c": 3.0})])
    Case(case_id='c1', readings={'a': 1.0, 'c': 3.0}, codes=['P0087'], asset=None, time=None)
    """
    merged = Case(messages[0].case_id)
    readings: dict[str, Value] = {}
    last_spelled: dict[str, int] = {}
    for at, message in enumerate(in_order(messages)):
        readings |= message.readings
        last_spelled |= dict.fromkeys(message.readings, at)
        merged.codes = merged.codes if message.codes is None else message.codes
        merged.asset, merged.time = message.asset or merged.asset, message.time or merged.time
    spellings = {key(name): name for name in sorted(readings, key=last_spelled.__getitem__)}
    merged.readings = {name: readings[name] for name in spellings.values() if readings[name] is not None}
    return merged


def merged_outcome(messages: Sequence[Outcome]) -> Outcome:
    """Each field from the latest message that has it, and has not been withdrawn.

    `by` and `note` stay with the faults that they came with.

    >>> found = Outcome("c1", ("turbo",), by="north", note="it whistles")
    >>> merged = merged_outcome([found, Outcome("c1", ("injector",), by="south"), Outcome("c1", fixed=True)])
    >>> merged.faults, merged.fixed, merged.by, merged.note
    (('injector',), True, 'south', None)
    """
    return reduce(_corrected, _standing(messages))


def awaits_a_person(messages: Sequence[Outcome]) -> bool:
    """Whether the last word is that the trouble is still there, with no fault named since."""
    last = _standing(messages)[-1]
    return last.fixed is False and last.faults is None


def is_replay(message: Outcome, earlier: Sequence[Outcome]) -> bool:
    """Whether `message` has come before, and is not said anew after a withdrawal."""
    if message not in earlier:
        return False
    standing = _standing(earlier)
    return message in standing or _standing([*earlier, message]) == standing


def has_second_thoughts(messages: Sequence[Outcome]) -> bool:
    """Whether the faults that stand are not the first that were named. A work order's are facts."""
    first = next((message for message in messages if message.faults is not None), None)
    merged = merged_outcome(messages)
    if first is None or merged.by == BY_ORDER:
        return False
    return first.faults != merged.faults or first not in _standing(messages)


def digest(message: Case) -> str:
    """Equal for two messages with the same content, however each was written."""
    readings = {name: float(v) if isinstance(v, bool) else v for name, v in message.readings.items()}
    content = msgspec.json.encode(replace(message, readings=readings), order="deterministic")
    return blake2b(content, digest_size=16).hexdigest()


def _standing(messages: Sequence[Outcome]) -> list[Outcome]:
    """In order, after one that says nothing."""
    standing: list[Outcome] = []
    for message in in_order(messages):
        standing = (
            [said for said in standing if said.by != message.by]
            if message.withdrawn
            else [*standing, message]
        )
    return [Outcome(messages[0].case_id), *standing]


def _corrected(outcome: Outcome, later: Outcome) -> Outcome:
    fields = zip(astuple(outcome), astuple(later), strict=True)
    merged = Outcome(*(old if new is None else new for old, new in fields))
    if later.faults is not None:
        return replace(merged, by=later.by, note=later.note)
    if outcome.faults is not None:
        return replace(merged, by=outcome.by, note=outcome.note, time=outcome.time)
    return merged
