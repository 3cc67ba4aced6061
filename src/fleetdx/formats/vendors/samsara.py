"""Samsara's vehicle stats: the snapshot, the feed and the history, with their fault codes."""

from collections.abc import Iterator

from fleetdx.domain.errors import InputError
from fleetdx.domain.names import folded
from fleetdx.formats.vendors.records import Record, SignalFields, as_record, as_records, names_among

_IN_A_SNAPSHOT = {"engineStates": "engineState", "fuelPercents": "fuelPercent"}


def is_samsara(reply: object) -> bool:
    if not isinstance(reply, dict) or "toVersion" in reply:
        return False
    return isinstance(reply.get("data"), list) or {"message", "requestId"} <= reply.keys()


def vehicles(reply: Record) -> Iterator[list[str]]:
    """Each vehicle's names, with the one that its signals have first."""
    for vehicle in _listed(reply):
        external = as_record(vehicle.get("externalIds"), "externalIds")
        if names := names_among(*map(vehicle.get, ("name", "id", "vin")), external.get("samsara.vin")):
            yield names


def signals(reply: Record) -> Iterator[SignalFields]:
    """A stat is a list of points in a history or a feed, and one point in a snapshot."""
    for vehicle in _listed(reply):
        asset = _name(vehicle)
        for stat, points in vehicle.items():
            for point in points if isinstance(points, list) else [points]:
                if not isinstance(point, dict):
                    continue
                signal = {"asset": asset, "time": point.get("time")}
                if stat == "faultCodes":
                    yield signal | {"codes": list(_codes(point))}
                elif "value" in point and stat not in ("attributes", "externalIds"):
                    yield signal | {"readings": {_IN_A_SNAPSHOT.get(stat, stat): point["value"]}}


def _listed(reply: Record) -> list[Record]:
    if "data" not in reply:
        raise InputError(f"it is Samsara's reply to a request that failed: {str(reply['message'])[:200]!r}")
    listed = as_records(reply["data"], "a vehicle")
    ids: dict[str, object] = {}
    for vehicle in listed:
        if (name := _name(vehicle)) and ids.setdefault(folded(name), vehicle.get("id")) != vehicle.get("id"):
            raise InputError(f"two vehicles are named {name[:40]!r}; rename one in Samsara")
    return listed


def _name(vehicle: Record) -> str | None:
    return next(iter(names_among(vehicle.get("name"), vehicle.get("id"))), None)


def _codes(point: Record) -> Iterator[object]:
    """A permanent OBD-II code is left out, since it stays after the repair."""

    def listed(bus: str) -> list[Record]:
        return as_records(as_record(point.get(bus), bus).get("diagnosticTroubleCodes"), "a trouble code")

    for code in listed("j1939"):
        spn, fmi = code.get("spnId"), code.get("fmiId")
        yield None if spn is None else f"SPN{spn}" if fmi is None else f"SPN{spn}-FMI{fmi}"
    for controller in listed("obdii"):
        for state in ("confirmedDtcs", "pendingDtcs"):
            yield from (code.get("dtcShortCode") for code in as_records(controller.get(state), state))
    yield from (code.get("codeIdentifier") for code in listed("oem"))
