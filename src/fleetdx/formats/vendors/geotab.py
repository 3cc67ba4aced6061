"""Geotab's StatusData and FaultData, and the lists that say what their ids mean."""

import re
from collections.abc import Iterator

from fleetdx.domain.errors import InputError
from fleetdx.domain.limits import NAME_CHARACTERS
from fleetdx.domain.names import checked
from fleetdx.formats.vendors.records import Record, SignalFields, as_record, as_records, names_among

_KNOWN_ID = re.compile(r"Diagnostic(\w+)Id")
_OBD_CONTROLLER = re.compile(r"ControllerObd(?:Wwh)?(Powertrain|Body|Chassis|Networking)Id")
_OBD_LETTERS = {"Powertrain": "P", "Body": "B", "Chassis": "C", "Networking": "U"}
_DEVICE_FIELDS = frozenset({"vehicleIdentificationNumber", "deviceType"})
_OVER = ("Inactive", "Cleared")
_VIN = re.compile(r"[A-Za-z0-9]{17}")  # a device that has read none gives a filler


def is_geotab(reply: object) -> bool:
    """A whole reply, its `result` as the SDKs return it, or one of its records."""
    if isinstance(reply, list):
        return any(isinstance(item, dict) and is_geotab(item) for item in reply[:1])
    if not isinstance(reply, dict):
        return False
    if {"result", "jsonrpc", "toVersion"} & reply.keys():
        return True
    refers = isinstance(reply.get("device"), dict) and "diagnostic" in reply
    return refers or _is_device(reply) or _is_definition(reply)


class Geotab:
    """Remembers the Diagnostic and FailureMode records, which hold the numbers of a fault's code."""

    def __init__(self) -> None:
        self.definitions: dict[str, Record] = {}

    def learn(self, reply: object) -> list[list[str]]:
        """Returns each Device's names."""
        devices = []
        for record in _records(reply):
            if _is_definition(record):
                self.definitions[checked(_id(record), "an id")] = _definition(record)
            elif _is_device(record):
                vin = _VIN.fullmatch(str(record.get("vehicleIdentificationNumber")))
                devices.append(names_among(record.get("name"), record.get("id"), vin and vin[0]))
        return list(filter(None, devices))

    def undefined(self, reply: object) -> set[str]:
        """The ids that its faults refer to, and that no definition has explained."""
        faults = (record for record in _records(reply) if "diagnostic" in record and "data" not in record)
        ids = {_id(fault.get(field)) for fault in faults for field in ("diagnostic", "failureMode")}
        return ids.difference(self.definitions)

    def signals(self, reply: object) -> Iterator[SignalFields]:
        for record in _records(reply):
            if "diagnostic" not in record and "dateTime" not in record:
                continue
            signal = {"asset": _id(record.get("device")) or None, "time": record.get("dateTime")}
            if not (diagnostic := _id(record.get("diagnostic"))):
                yield signal
            elif "data" in record:
                yield signal | {"readings": {_short(diagnostic): record["data"]}}
            else:
                state = "cleared" if record.get("faultState") in _OVER else "raised"
                yield signal | {state: [self._code(record)]}

    def _code(self, fault: Record) -> str:
        """The standard code, where the definitions give it. Otherwise the ids stand for it."""
        diagnostic, mode = self._defined(fault["diagnostic"]), self._defined(fault.get("failureMode"))
        number, has_mode = diagnostic.get("code"), _id(mode) not in ("", "NoFailureModeId")
        if isinstance(number, int):
            source = _id(diagnostic.get("source"))
            controllers = (_id(record.get("controller")) for record in (diagnostic, fault))
            system = next(filter(None, map(_OBD_CONTROLLER.fullmatch, controllers)), None)
            if system and source in ("SourceObdId", "SourceObdSaId"):
                return f"{_OBD_LETTERS[system[1]]}{number:04X}"
            kind = diagnostic.get("diagnosticType")
            if kind == "SuspectParameter" or (kind is None and source == "SourceJ1939Id"):
                if isinstance(fmi := mode.get("code"), int):
                    return f"SPN{number}-FMI{fmi}"
                if not has_mode:
                    return f"SPN{number}"
        return _short(_id(diagnostic)) + f".{_id(mode)}" * has_mode

    def _defined(self, reference: object) -> Record:
        given = reference if isinstance(reference, dict) else {"id": reference}
        return self.definitions.get(_id(given), {}) | given


def _records(reply: object, depth: int = 0) -> Iterator[Record]:
    """Get gives a list, GetFeed an object with `data`, and ExecuteMultiCall a list of either."""
    if depth > 5:
        raise InputError("the reply is nested more deeply than any of Geotab's")
    if isinstance(reply, list):
        for part in reply:
            yield from _records(part, depth + 1)
    elif "error" in (record := as_record(reply, "a record")):
        message = str(as_record(record["error"], "error").get("message"))
        raise InputError(f"it is Geotab's reply to a call that failed: {message[:200]!r}")
    elif "result" in record:
        yield from _records(record["result"], depth + 1)
    elif "toVersion" in record:
        yield from as_records(record.get("data"), "a record")
    else:
        yield record


def _is_device(record: Record) -> bool:
    return {"id", "name"} <= record.keys() and not _DEVICE_FIELDS.isdisjoint(record)


def _is_definition(record: Record) -> bool:
    has_source = "diagnosticType" in record or _id(record.get("source")).startswith("Source")
    return has_source and {"id", "code"} <= record.keys()


def _definition(record: Record) -> Record:
    """Only what a code is made of."""
    named = (field for field in ("source", "controller", "diagnosticType") if record.get(field) is not None)
    code = record["code"] if isinstance(record["code"], int) and 0 <= record["code"] < 2**32 else None
    return {"code": code} | {field: _id(record[field])[:NAME_CHARACTERS] for field in named}


def _id(reference: object) -> str:
    """A reference is an object with an id, or a well-known id alone."""
    found = reference.get("id") if isinstance(reference, dict) else reference
    return found if isinstance(found, str) else ""


def _short(diagnostic: str) -> str:
    """
    >>> _short("DiagnosticOilPressureId"), _short("aXk3v")
    ('OilPressure', 'aXk3v')
    """
    return known[1] if (known := _KNOWN_ID.fullmatch(diagnostic)) else diagnostic
