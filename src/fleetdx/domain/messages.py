"""The messages that enter and leave fleetdx, and the checks on those that enter."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import Faults, checked, clean_codes, found_faults

Verdict = Literal["repair", "ok", "escalate"]
Reason = Literal[
    "unsure",  # a person costs less than the likely mistakes
    "poor_fit",  # no known outcome explains the readings
    "too_few_readings",
    "unknown_code",  # it would be `ok`, but for an active code that the model has never seen
    "critical_code",  # it would be `ok`, but for an active code that the user lists as critical
    "no_model",
    "not_fixed",  # the trouble was still there after a repair or an `ok`
    "repeat_fault",  # the asset is back with the fault that was just repaired
    "audit",
]


class Confidence(Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    """A reading that is not certain: how likely it is to be true, or to be `value`."""

    confidence: Annotated[float, Meta(ge=0, le=1)]
    value: bool | float | str | None = None


Value = bool | float | str | Confidence | None


class Case(Struct, omit_defaults=True, gc=False):
    """One machine at one time. Without `codes`, every code is unknown."""

    case_id: str
    readings: dict[str, Value] = {}
    codes: list[str] | None = None
    asset: str | None = None
    time: datetime | None = None


class Outcome(Struct, omit_defaults=True):
    """What a person found (`faults`; empty is `ok`), or whether the trouble went away (`fixed`)."""

    case_id: str
    faults: Faults | None = None
    fixed: bool | None = None
    revision: int | None = None
    by: str | None = None
    note: str | None = None
    time: datetime | None = None
    asset: str | None = (
        None  # with `time`, in place of `case_id`, which is then empty until the case is found
    )
    withdrawn: bool = False  # takes back all that the same `by` has said of the case


class Change(Struct, gc=False, omit_defaults=True):
    """How far one reading moved a probability."""

    reading: str
    event: str
    value: Value
    change: float
    usual: tuple[float, float] | None = None  # of a number: what a healthy machine reads
    given: tuple[str, ...] = ()  # the conditions that `usual` allows for, such as the load
    since: datetime | None = None  # in a feed: when the reading left its usual range
    text: str | None = None  # in a feed: what is said of the reading, where a range cannot say it


class Unexplained(Struct, gc=False, omit_defaults=True):
    """An abnormal reading that the verdict does not account for. The fields are those of a `Change`."""

    reading: str
    value: Value
    usual: tuple[float, float]
    given: tuple[str, ...] = ()
    since: datetime | None = None


class Why(Struct, gc=False):
    """`prior`, the `changes` and `rest` add up to the probability."""

    prior: float
    rest: float
    changes: list[Change]


class Diagnosis(Struct, frozen=True, gc=False):
    """`unknown_readings` lists the case's readings, labels and codes that the model could not use."""

    case_id: str
    revision: int
    model: str | None
    verdict: Verdict
    faults: list[str]
    reason: Reason | None
    expected_cost: float
    probabilities: dict[str, float]
    audit: bool
    why: dict[str, Why]
    unknown_readings: list[str]
    asset: str | None = None
    time: datetime | None = None  # of the latest evidence
    unexplained: list[Unexplained] = []  # worst first

    def to_dict(self) -> dict[str, Any]:
        """The message as plain dicts and lists."""
        fields: dict[str, Any] = msgspec.to_builtins(self)
        return fields

    def __getitem__(self, field: str) -> Any:
        return self.to_dict()[field]


class _SentCase(Struct, gc=False):
    case_id: str | int
    readings: Annotated[dict[str, Value], Meta(max_length=limits.READINGS_PER_CASE)] | None = None
    codes: Annotated[list[str | int], Meta(max_length=limits.CODES_PER_CASE)] | None = None
    asset: str | int | None = None
    time: str | None = None


class _SentOutcome(Struct):
    case_id: str | int | None = None
    asset: str | int | None = None
    withdrawn: bool = False
    faults: list[str] | None = None
    fixed: bool | None = None
    revision: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    by: str | int | None = None
    note: str | None = None
    time: str | None = None


encode: Callable[[Any], bytes] = msgspec.json.Encoder().encode
_CASES = msgspec.json.Decoder(_SentCase)
_OUTCOMES = msgspec.json.Decoder(_SentOutcome)
_Sent = TypeVar("_Sent")


def decode_case(message: bytes | None) -> Case:
    """The case in a JSON message, or an `InputError` that says what is wrong with it.

    >>> decode_case(b'{"case_id": 42, "readings": {"oil_kpa": 120}, "codes": ["p0087"]}')
    Case(case_id='42', readings={'oil_kpa': 120.0}, codes=['P0087'], asset=None, time=None)
    """
    sent = decode_json(_CASES, message)
    if sent.readings:
        checked(max(sent.readings, key=len), "a reading's name")
    codes = None if sent.codes is None else clean_codes(map(str, sent.codes))
    asset, time = _name(sent.asset, "asset"), _time(sent.time)
    return Case(_case_id(sent.case_id), sent.readings or {}, codes, asset, time)


def decode_outcome(message: bytes | None) -> Outcome:
    """The outcome in a JSON message, or an `InputError` that says what is wrong with it."""
    sent = decode_json(_OUTCOMES, message)
    if sent.faults is None and sent.fixed is None and not sent.withdrawn:
        raise InputError("an outcome needs `faults` (a list; empty when nothing was wrong) or `fixed`")
    asset = _name(sent.asset, "asset") if sent.case_id is None else None
    if sent.case_id is None and not (asset and sent.time):
        raise InputError("an outcome needs `case_id`, or `asset` and `time`")
    return Outcome(
        case_id="" if sent.case_id is None else _case_id(sent.case_id),
        asset=asset,
        withdrawn=sent.withdrawn,
        faults=None if sent.faults is None else found_faults(sent.faults),
        fixed=sent.fixed,
        revision=sent.revision,
        by=_name(sent.by, "by"),
        note=sent.note and checked(sent.note, "note", limits.NOTE_CHARACTERS),
        time=_time(sent.time),
    )


def case_from(fields: Mapping[str, Any]) -> Case:
    """The case that a message with these fields would hold. NaN is unknown, and numpy scalars are numbers."""
    try:
        return decode_case(msgspec.json.encode(fields, enc_hook=lambda scalar: scalar.item()))
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(str(error)) from None


def in_utc(time: datetime | None) -> datetime | None:
    """A time without a zone is taken as UTC."""
    if time is None or time.tzinfo is UTC:
        return time
    try:
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except OverflowError:
        raise InputError(f"time {time.isoformat()} is out of range") from None


def decode_json(decoder: "msgspec.json.Decoder[_Sent]", message: bytes | None) -> _Sent:
    if not message:
        raise InputError("the message is empty")
    if len(message) > limits.MESSAGE_BYTES:
        raise InputError(f"the message has {len(message):,} bytes; the limit is {limits.MESSAGE_BYTES:,}")
    try:
        return decoder.decode(message)
    except msgspec.DecodeError as error:
        raise InputError(_with_reading_name(str(error), message)) from None
    except UnicodeDecodeError:
        raise InputError("the message is not UTF-8") from None
    except RecursionError:
        raise InputError("the message is nested too deeply") from None


class _RawReadings(Struct):
    readings: dict[str, msgspec.Raw]


def _with_reading_name(cause: str, message: bytes) -> str:
    """msgspec writes every key of a dict as `[...]`; find the reading that it means."""
    if "$.readings[...]" in cause:
        name = "..."
        try:
            for name, raw in msgspec.json.decode(message, type=_RawReadings).readings.items():  # noqa: B007
                msgspec.json.decode(raw, type=Value)
        except (ValueError, RecursionError):
            return cause.replace("[...]", f"[{name[: limits.NAME_CHARACTERS]!r}]")
    return cause


def _time(sent: str | None) -> datetime | None:
    try:
        return None if sent is None else in_utc(datetime.fromisoformat(sent.upper()))
    except ValueError:
        raise InputError(f"time {str(sent)[:40]!r} is not a date; write it like 2027-01-31 14:30") from None


def _case_id(sent: str | int) -> str:
    case_id = checked(str(sent), "case_id")
    if not case_id or case_id.isspace():
        raise InputError("case_id is empty")
    return case_id


def _name(sent: str | int | None, what: str) -> str | None:
    return None if sent is None else checked(str(sent), what) or None
