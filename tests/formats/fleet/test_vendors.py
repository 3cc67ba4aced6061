import copy
import json
from datetime import datetime

import pytest

from fleetdx.domain.errors import InputError
from fleetdx.formats.fleet.reading import open_fleet
from tests import vendor_samples as sent

START = datetime.fromisoformat(sent.T0).timestamp()


def read(folder, fleet, **files):
    """The export, and its facts as (asset, seconds from the start, what, value)."""
    for name, reply in files.items():
        (folder / f"{name}.json").write_text(reply if isinstance(reply, str) else json.dumps(reply, indent=2))
    (folder / "fleet.toml").write_text(fleet)
    facts = []
    with open_fleet(folder / "fleet.toml") as export:
        for batch in export.signals():
            for some in batch.samples:
                for asset, time, row in zip(some.asset_of, some.times, some.values.tolist(), strict=True):
                    known = [pair for pair in zip(some.names, row, strict=True) if pair[1] == pair[1]]
                    facts += [(some.assets[asset], time - START, *pair) for pair in known]
            for s in batch.signals:
                said = s.readings | {
                    "raised": s.raised or None,
                    "cleared": s.cleared or None,
                    "codes": s.codes,
                }
                facts += [(s.asset, s.time - START, *pair) for pair in said.items() if pair[1] is not None]
    return export, sorted(facts, key=lambda fact: fact[:3])


def source(vendor, kind="telemetry", file="*.json"):
    return f'[[{kind}]]\nfile = "{file}"\nformat = "{vendor}"\n'


@pytest.mark.parametrize("kinds", [["telemetry"], ["codes"], ["telemetry", "codes"]])
def test_samsara_replies_give_their_readings_and_codes_once_under_any_kind(tmp_path, kinds):
    fleet = "".join(source("samsara", kind) for kind in kinds)
    _, facts = read(tmp_path, fleet, history=sent.SAMSARA_HISTORY, snapshot=sent.SAMSARA_SNAPSHOT)
    assert facts == [
        ("Truck 7", 0, "engineOilPressureKPa", 301),
        ("Truck 7", 0, "engineState", "On"),
        ("Truck 7", 60, "codes", ["SPN100-FMI1"]),
        ("Truck 7", 120, "codes", []),
        ("Truck 7", 120, "engineOilPressureKPa", 120),
        ("Van 8", 0, "engineState", "Idle"),
        ("Van 8", 60, "codes", ["P0087", "P0299"]),
    ]


def test_a_vehicle_joins_the_unit_that_has_its_vin(tmp_path):
    (tmp_path / "units.csv").write_text(f"asset,vin\nT-7,{sent.VIN}\n")
    fleet = '[[assets]]\nfile = "units.csv"\naliases = "vin"\n' + source("samsara") + 'ignore = "engineState"'
    export, facts = read(tmp_path, fleet, history=sent.SAMSARA_HISTORY)
    assert {fact[0] for fact in facts} == {"T-7"}
    assert export.assets[0].aliases == (sent.VIN, "Truck 7", "281474970000007")
    assert "engineState" not in {fact[2] for fact in facts}


def test_geotab_s_lists_name_the_vehicles_and_the_codes_whichever_file_is_first(tmp_path):
    _, facts = read(
        tmp_path, source("geotab"), a=sent.GEOTAB_STATUS, b=sent.GEOTAB_FAULTS, z=sent.GEOTAB_LISTS
    )
    assert facts == [
        ("Truck 7", 0, "EngineSpeed", 1400.5),
        ("Truck 7", 0, "OilPressure", 301_000),
        ("Truck 7", 0, "raised", ["SPN100-FMI1"]),
        ("Truck 7", 60, "raised", ["P0299"]),
        ("Truck 7", 120, "cleared", ["SPN100-FMI1"]),
    ]


def test_without_geotab_s_lists_the_ids_stand_for_them(tmp_path):
    _, facts = read(tmp_path, source("geotab", "codes"), faults=sent.GEOTAB_FAULTS["result"])
    assert facts[:2] == [("b7", 0, "raised", ["AOIL.ALOW"]), ("b7", 60, "raised", ["ABOOST"])]


def test_a_bad_point_is_counted_and_its_neighbours_are_read(tmp_path):
    reply = copy.deepcopy(sent.SAMSARA_HISTORY)
    reply["data"][0]["engineRpm"] = [{"time": "soon", "value": 900}]
    export, facts = read(tmp_path, source("samsara"), history=reply)
    assert len(facts) == 5
    assert [row.place for row in export.summary.sources[0].first_bad_rows] == ["Truck 7 at soon"]


@pytest.mark.parametrize(
    ("fleet", "reply", "cause"),
    [
        (source("samsara"), {"message": "Invalid token", "requestId": "1"}, "a.json.*Invalid token"),
        (source("geotab"), {"error": {"message": "Bad login"}, "jsonrpc": "2.0"}, "a.json.*Bad login"),
        (source("samsara"), sent.GEOTAB_STATUS, "not a reply from Samsara"),
        (source("geotab"), sent.SAMSARA_HISTORY, "not a reply from Geotab"),
        (source("samsara"), '{"data": [', "a.json.*truncated"),
        (source("samsara"), {"data": [{"id": n, "name": "Van"} for n in "12"]}, "two vehicles are named"),
        (source("motive"), {}, "line 3.*the formats are"),
        (source("samsara", "orders"), {}, "hold no orders"),
        (source("samsara") + 'time = "ts"', {}, "remove `time`"),
    ],
)
def test_what_cannot_be_translated_is_refused_with_its_cause(tmp_path, fleet, reply, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, fleet, a=reply)


def test_a_car_scanner_log_is_dated_by_its_name_and_runs_past_midnight(tmp_path):
    (tmp_path / "van").mkdir()
    (tmp_path / "van" / "2026-03-01 23-59-58.csv").write_text(sent.CAR_SCANNER, encoding="utf-8")
    _, facts = read(tmp_path, 'zone = "+01:00"\n' + source("carscanner", file="{asset}/*.csv"))
    midnight = 13 * 3600
    assert facts == [
        ("van", midnight - 0.5, "Coolant (°C)", 88),
        ("van", midnight - 0.5, "Engine RPM (rpm)", 812.5),
        ("van", midnight + 0.5, "Engine RPM (rpm)", 900),
    ]
