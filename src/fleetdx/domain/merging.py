"""What several messages about one case come to."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import reduce
from hashlib import blake2b
from typing import NamedTuple, Protocol, TypeVar

import msgspec
from msgspec.structs import astuple, replace

from fleetdx.domain.messages import Case, Outcome
from fleetdx.domain.names import key
from fleetdx.domain.times import is_ahead, is_impossible

_Message = TypeVar("_Message", Case, Outcome)
BY_ORDER = "work order"  # the `by` of the outcomes that orders give
WITHDRAWN_BY = "Withdrawn by "  # opens the note of a withdrawal that a diagnostician made
_DAWN = datetime.min.replace(tzinfo=UTC)


class ReceivedCase(NamedTuple):
    case: Case
    received_at: float


class ReceivedOutcome(Protocol):
    @property
    def outcome(self) -> Outcome: ...

    @property
    def received_at(self) -> float: ...


def believed(message: _Message, received_at: float) -> _Message:
    """The message, without its time if that is impossible. The rest of it is as good as any.

    >>> believed(Case("c1", time=datetime(2099, 1, 1, tzinfo=UTC)), 1.8e9).time is None
    True
    """
    return replace(message, time=None) if is_impossible(message.time, received_at) else message


def in_order(arrivals: Sequence[tuple[datetime | None, float]]) -> list[int]:
    """The positions of messages by time, from each one's time and arrival, given in the order of commit.

    A message without a time, or with an impossible one, follows all that came before it. So does one that is
    dated ahead, except that an unbroken run of those is put in the order of their own times.

    >>> january, june = (datetime(2027, month, 1, tzinfo=UTC) for month in (1, 6))
    >>> [in_order([(june, now.timestamp()), (january, now.timestamp())]) for now in (june, january)]
    [[1, 0], [0, 1]]
    """
    latest, run, places = (_DAWN, 0, _DAWN), 0, []
    for time, received_at in arrivals:
        if time is None or is_impossible(time, received_at):
            places.append(latest)
        elif is_ahead(time, received_at):
            places.append((latest[0], run, time))
        else:
            places.append((time, run := run + 1, _DAWN))
        latest = max(latest, places[-1])
    return sorted(range(len(places)), key=places.__getitem__)


def may_be_late(message: Case, merged: Case) -> bool:
    """Whether `message` may belong before one that is already in `merged`."""
    return bool(message.time and merged.time and message.time < merged.time)


def not_superseded(late: ReceivedCase, earlier: Sequence[ReceivedCase]) -> Case:
    """What only `late` says, of all that is not older than it. `earlier` are the last commits before it."""
    messages = [*earlier, late]
    order = in_order([(case.time, received_at) for case, received_at in messages])
    newer = [messages[at].case for at in order[order.index(len(earlier)) + 1 :]]
    case, names = late.case, set(map(key, set[str]().union(*(one.readings for one in newer))))
    return Case(
        case.case_id,
        {name: value for name, value in case.readings.items() if key(name) not in names},
        None if any(one.codes is not None for one in newer) else case.codes,
        None if any(one.asset for one in newer) else case.asset,
        None if newer else case.time,
    )


def merged_case(before: Case, message: Case) -> Case:
    """An absent reading is kept, null clears it, and `codes` replaces the list.

    >>> merged_case(Case("c1", {"a": 1.0, "b": 2.0}, ["P0087"]), Case("c1", {"B": None, "c": 3.0}))
    Case(case_id='c1', readings={'a': 1.0, 'c': 3.0}, codes=['P0087'], asset=None, time=None)
    """
    readings = before.readings | message.readings
    spellings = {key(name): name for name in (*before.readings, *message.readings)}
    return Case(
        before.case_id,
        {name: readings[name] for name in spellings.values() if readings[name] is not None},
        before.codes if message.codes is None else message.codes,
        message.asset or before.asset,
        message.time or before.time,
    )


def merged_outcome(said: Sequence[ReceivedOutcome]) -> Outcome:
    """Each field from the latest message that has it, and has not been withdrawn.

    `by` and `note` stay with the faults that they came with.
    """
    standing = (believed(one.outcome, one.received_at) for one in _standing(said))
    return reduce(_corrected, standing, Outcome(said[0].outcome.case_id))


def awaits_a_person(said: Sequence[ReceivedOutcome]) -> bool:
    """Whether the last word is that the trouble is still there, with no fault named since."""
    return any(last.outcome.fixed is False and last.outcome.faults is None for last in _standing(said)[-1:])


def is_replay(message: Outcome, earlier: Sequence[ReceivedOutcome]) -> bool:
    """Whether `message` has come before, and is not said anew after its sender withdrew it."""
    if not (first := next((one for one in earlier if one.outcome == message), None)):
        return False
    withdrawals = (one.outcome for one in earlier if one.outcome.withdrawn and one.outcome.by == message.by)
    if not message.withdrawn and any((one.note or "").startswith(WITHDRAWN_BY) for one in withdrawals):
        return True
    standing = [one.outcome for one in _standing(earlier)]
    return message in standing or [one.outcome for one in _standing([*earlier, first])] == standing


def has_second_thoughts(said: Sequence[ReceivedOutcome]) -> bool:
    """Whether the faults that stand are not the first that were named. A work order's are facts."""
    first = next((one.outcome for one in said if one.outcome.faults is not None), None)
    merged = merged_outcome(said)
    if first is None or merged.by == BY_ORDER:
        return False
    return first.faults != merged.faults or first not in (one.outcome for one in _standing(said))


def digest(message: Case) -> str:
    """Equal for two messages with the same content, however each was written."""
    readings = {name: float(v) if isinstance(v, bool) else v for name, v in message.readings.items()}
    content = msgspec.json.encode(replace(message, readings=readings), order="deterministic")
    return blake2b(content, digest_size=16).hexdigest()


def _standing(said: Sequence[ReceivedOutcome]) -> list[ReceivedOutcome]:
    """Those that have not been withdrawn, in order."""
    standing: list[ReceivedOutcome] = []
    for at in in_order([(one.outcome.time, one.received_at) for one in said]):
        if said[at].outcome.withdrawn:
            standing = [one for one in standing if one.outcome.by != said[at].outcome.by]
        else:
            standing.append(said[at])
    return standing


def _corrected(outcome: Outcome, later: Outcome) -> Outcome:
    fields = zip(astuple(outcome), astuple(later), strict=True)
    merged = Outcome(*(old if new is None else new for old, new in fields))
    if later.faults is not None:
        return replace(merged, by=later.by, note=later.note)
    if outcome.faults is not None:
        return replace(merged, by=outcome.by, note=outcome.note, time=outcome.time)
    return merged
