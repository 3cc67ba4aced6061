"""The messages that enter and leave fleetdx, and the checks on those that enter."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from fleetdx.domain import limits
from fleetdx.domain.codes import names_codes, paired, standard_codes_in
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import Faults, checked, clean_codes, found_codes, found_faults, key
from fleetdx.domain.times import AmbiguousDateError, read_time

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
        fields: dict[str, Any] = msgspec.json.decode(encode(self))
        return fields

    def __getitem__(self, field: str) -> Any:
        return self.to_dict()[field]


class Gist(Struct, frozen=True, gc=False):
    """The fields of a `Diagnosis` that are needed of every case. Few cases need the rest decoded."""

    verdict: Verdict
    faults: Sequence[str]
    reason: Reason | None
    expected_cost: float
    audit: bool
    unknown_readings: Sequence[str]


SentCodes = list[str | int | dict[str, Any]] | str | int
SentTime = str | float


class SentCase(Struct, forbid_unknown_fields=True, gc=False):
    case_id: str | int
    readings: Annotated[dict[str, Value], Meta(max_length=limits.READINGS_PER_CASE)] | None = None
    codes: SentCodes | None = None
    asset: str | int | None = None
    time: SentTime | None = None


class _SentOutcome(Struct):
    case_id: str | int | None = None
    asset: str | int | None = None
    withdrawn: bool = False
    faults: list[str] | None = None
    fixed: bool | None = None
    revision: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    by: str | int | None = None
    note: str | None = None
    time: SentTime | None = None


encode: Callable[[Any], bytes] = msgspec.json.Encoder().encode
decode_diagnosis: Callable[[bytes], Diagnosis] = msgspec.json.Decoder(Diagnosis).decode
_CASES = msgspec.json.Decoder(SentCase)
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_OUTCOMES = msgspec.json.Decoder(_SentOutcome)
_Sent = TypeVar("_Sent")
READING_PREFIX = "readings."  # lets a reading in a flat row be called `time` or `faults`
_SPN_NAMES = frozenset({"spn", "SPN", "Spn"})
_OF_A_HISTORY = {key(name) for name in ("faults", "case_weight", "stands_for")}
_MAY_BE_EVIDENCE = re.compile(r"[-\d]|true|false|\[\s*[^\s\]]")  # a number, a flag or a filled list
_NUL = b"\\u0000"  # JSON has no other way to write it
UNREAD = "not read"  # the value of a field that is kept only to be listed among the unknown readings


def decode_case(message: bytes | None) -> Case:
    """The case in a JSON message, or an `InputError` that says what is wrong with it.

    >>> decode_case(b'{"case_id": 42, "readings": {"oil_kpa": 120}, "codes": ["p0087"]}')
    Case(case_id='42', readings={'oil_kpa': 120.0}, codes=['P0087'], asset=None, time=None)
    """
    case = _case_in(message)
    if message and _NUL in message:
        for name in case.readings:
            checked(name, "a reading's name")
        case.readings = _without_nuls(case.readings)
    return case


def stored_case(message: bytes | None) -> Case:
    """The case in a message that a ledger holds. Earlier versions let a NUL into a reading's name."""
    case = _case_in(message)
    if message and _NUL in message:
        case.readings = _without_nuls(case.readings)
    return case


def _without_nuls(readings: dict[str, Value]) -> dict[str, Value]:
    """Controllers pad their texts with NULs. In a name, one is marked, so that two names do not merge."""

    def cleaned(value: Any) -> Any:
        if isinstance(value, Confidence):
            return Confidence(value.confidence, cleaned(value.value))
        return value.replace("\0", "") if isinstance(value, str) else value

    return {name.replace("\0", "\ufffd"): cleaned(value) for name, value in readings.items()}


def _case_in(message: bytes | None) -> Case:
    others: dict[str, msgspec.Raw] = {}
    try:
        sent = decode_json(_CASES, message)
    except InputError:
        fields = decode_json(_FIELDS, message)
        others = {name: fields.pop(name) for name in list(fields) if name not in SentCase.__struct_fields__}
        if not others:
            raise
        if "case_id" not in fields and (spelled := [name for name in others if key(name) == "caseid"]):
            fields["case_id"] = others.pop(spelled[0])
        sent = decode_json(_CASES, encode(fields))
    if sent.readings:
        checked(max(sent.readings, key=len).replace("\0", " "), "a reading's name")
    case = case_of(sent)
    if others:
        if (is_flat := sent.readings is None) and len(others) > limits.READINGS_PER_CASE:
            raise InputError(f"{len(others):,} readings; the limit is {limits.READINGS_PER_CASE:,}")
        for name, raw in others.items():
            _take_field(case, name[: limits.NAME_CHARACTERS], raw, is_flat)
        if is_flat and case.readings and "codes" in fields and sent.codes is None:
            case.codes = case.codes or []  # in a row, null is an empty cell
    if not case.readings.keys().isdisjoint(_SPN_NAMES):
        _take_j1939_pair(case)
    return case


def case_of(sent: SentCase) -> Case:
    """Checks all but the readings."""
    codes, asset, time = sent_codes(sent.codes), _name(sent.asset, "asset"), sent_time(sent.time)
    return Case(_case_id(sent.case_id), sent.readings or {}, codes, asset, time)


def _take_field(case: Case, name: str, raw: msgspec.Raw, is_flat: bool) -> None:
    """In a flat row, another field is a reading. Beside `readings` it is listed if it may be evidence."""
    role, text = key(name), bytes(raw).decode(errors="replace")
    try:
        if names_codes(role):
            _add_codes(case, [] if text == "null" else sent_codes(_typed(raw, SentCodes)))
        elif role in _OF_A_HISTORY:
            pass
        elif role in ("spn", "fmi"):
            case.readings[role] = text
        elif not is_flat:
            if (codes := standard_codes_in(text)) or _MAY_BE_EVIDENCE.match(text):
                case.readings.setdefault(name, "+".join(codes) or UNREAD)
        elif role == "time":
            case.time = case.time or sent_time(_typed(raw, SentTime | None))
        elif role == "asset":
            case.asset = case.asset or _name(_typed(raw, str | int | None), "asset")
        else:
            case.readings[name.removeprefix(READING_PREFIX)] = _typed(raw, Value)
    except (ValueError, RecursionError):
        case.readings.setdefault(name, "+".join(standard_codes_in(text)) or UNREAD)


def _typed(raw: msgspec.Raw, kind: Any) -> Any:
    return msgspec.json.decode(raw, type=kind)


def _take_j1939_pair(case: Case) -> None:
    """An SPN and its FMI are a code, though they look like two numbers."""
    pair = {key(name): case.readings.pop(name) for name in list(case.readings) if key(name) in ("spn", "fmi")}
    _add_codes(case, clean_codes(paired(str(pair["spn"]), str(pair.get("fmi", "")))))


def _add_codes(case: Case, codes: list[str] | None) -> None:
    if codes is not None:
        case.codes = sorted({*codes, *(case.codes or ())})


def sent_codes(sent: SentCodes | None, limit: int = limits.CODES_PER_CASE) -> list[str] | None:
    """Codes as a list, as one text, or as objects such as `{"spn": 100, "fmi": 1}`."""
    if sent is None:
        return None
    listed = sent if isinstance(sent, list) else [sent]
    codes = found_codes("+".join([one if type(one) is str else _code_of(one) for one in listed[:limit]]))
    if (count := max(len(listed), len(codes or ()))) > limit:
        raise InputError(f"{count:,} codes at once; the limit is {limit:,}")
    return codes


def _code_of(sent: object) -> str:
    if not isinstance(sent, dict):
        return str(sent)
    fields = {key(str(name)): value for name, value in sent.items() if value is not None}
    if fields.get("active") is False:
        return ""
    if "spn" in fields:
        return "+".join(paired(str(fields["spn"]), str(fields.get("fmi", ""))))
    if (code := fields.get("code", fields.get("dtc"))) is None:
        raise InputError("a code is a text, or an object with `code`, or with `spn` and `fmi`")
    return str(code)


def sent_time(sent: SentTime | None) -> datetime | None:
    """A message has no other dates to show whether the day comes first."""
    try:
        return None if sent is None else read_time(sent)
    except AmbiguousDateError:
        raise InputError(
            f"time {sent!r} could have the day or the month first; write it like 2027-01-31"
        ) from None


def decode_outcome(message: bytes | None) -> Outcome:
    """The outcome in a JSON message, or an `InputError` that says what is wrong with it."""
    sent = decode_json(_OUTCOMES, message)
    if sent.faults is None and sent.fixed is None and not sent.withdrawn:
        raise InputError("an outcome needs `faults` (a list; empty when nothing was wrong) or `fixed`")
    asset = _name(sent.asset, "asset") if sent.case_id is None else None
    time = sent_time(sent.time)
    if sent.case_id is None and not (asset and time):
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
        time=time,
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


def _case_id(sent: str | int) -> str:
    case_id = checked(str(sent), "case_id")
    if not case_id or case_id.isspace():
        raise InputError("case_id is empty")
    return case_id


def _name(sent: str | int | None, what: str) -> str | None:
    return None if sent is None else checked(str(sent), what) or None
