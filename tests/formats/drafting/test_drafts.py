import json
import tomllib
from datetime import datetime, timedelta

import pytest

import fleetdx
from fleetdx.domain.errors import InputError
from fleetdx.formats.fleet.reading import open_fleet
from fleetdx.simulation.raw_fleet import RawFleet
from tests import vendor_samples as sent

UNITS = [f"T-{n}" for n in range(101, 107)]
VINS = [f"1FUJGLDR0CLBP000{n}" for n in range(6)]


def when(n, style="%Y-%m-%d %H:%M:%S", hours=0):
    return (datetime(2026, 1, 1) + timedelta(hours=13 * n + hours)).strftime(style)


def table(header, row, count=60):
    return "\n".join([header, *map(row, range(count)), ""])


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def drafted(folder, files, ask=None):
    """The sources without their `file`, by kind. A draft without marks must read with no bad row."""
    write(folder, files)
    draft = fleetdx.draft_fleet([folder / name for name in files], folder / "fleet.toml", ask=ask)
    if not draft.marks:
        assert summary(folder / "fleet.toml").bad_rows == 0
    return {kind: some for kind, some in tomllib.loads(draft.text).items() if kind != "horizon"}


def summary(fleet):
    with open_fleet(fleet) as export:
        return export.summary


def keys(source):
    return {key: value for key, value in source.items() if key != "file"}


def read_alike(draft, given):
    with open_fleet(draft) as one, open_fleet(given) as other:
        counts = [(e.summary.signals, [s.columns for s in e.summary.sources]) for e in (one, other)]
        return (one.assets, one.orders, counts[0]) == (other.assets, other.orders, counts[1])


def test_the_simulated_fleet_s_draft_says_what_its_fleet_file_says(tmp_path):
    given = RawFleet(trailers=8, days=100).write(tmp_path)
    draft = fleetdx.draft_fleet(tmp_path, tmp_path / "draft.toml")
    assert tomllib.loads(draft.text) == tomllib.loads(given.read_text())


def test_azure_s_draft_reads_as_its_fleet_file_does(tmp_path, shared):
    azure = shared / "feeds" / "azure"
    fleetdx.draft_fleet([*sorted(azure.glob("PdM*")), azure / "daily_means.csv"], tmp_path / "fleet.toml")
    assert read_alike(tmp_path / "fleet.toml", azure / "fleet.toml")


SINGLE_FILES = {
    "a workshop system's lines": (
        "Work Order #,Vehicle Name,Status,Issued At,Due Date,Completed At,Repair Priority Class,"
        "System,Service Task,Technician,Meter,Labor Hours,Parts Cost,Total Cost",
        lambda n: (
            f"{900 + n // 2},{UNITS[n // 2 % 6]},Closed,{when(n // 2, '%m/%d/%Y %I:%M %p')},"
            f"{when(n, hours=99)},"
            f"{when(n // 2, '%m/%d/%Y %I:%M %p', 5)},"
            f"{['Scheduled', 'Non-Scheduled', 'Emergency'][n // 2 % 3]},"
            f"{['Brakes', 'Cooling'][n % 2]},Look at item {n} and mend it,"
            f"Bay {n % 3},{90000 + 71 * n},1.5,$20,$1{n}.50"
        ),
        "orders",
        {"id": "Work Order #", "asset": "Vehicle Name", "opened": "Issued At", "closed": "Completed At"}
        | {"cost": "Total Cost", "fault": "System", "text": "Service Task"}
        | {"planned": {"Repair Priority Class": "Scheduled"}},
    ),
    "German orders": (
        "Auftrag;Fahrzeug;Ende;Beginn;Art;Bauteil;Kosten",
        lambda n: (
            f"A{n};{UNITS[n % 6]};{when(n, '%d.%m.%Y', 48)};{when(n, '%d.%m.%Y')};"
            f"{['Wartung', 'Reparatur'][n % 2]};{['Lader', 'Pumpe', 'Lüfter'][n % 3]};12{n},50"
        ),
        "orders",
        {"id": "Auftrag", "asset": "Fahrzeug", "opened": "Beginn", "closed": "Ende", "cost": "Kosten"}
        | {"fault": "Bauteil", "planned": {"Art": "Wartung"}},
    ),
    "orders with a flag": (
        "equipment_id,date,component,is_scheduled",
        lambda n: f"{n % 6},{when(n)},{['fan', 'belt'][n % 2]},{n % 3 == 0}",
        "orders",
        {"asset": "equipment_id", "opened": "date", "fault": "component", "planned": "is_scheduled"},
    ),
    "orders whose kind has an unknown header": (
        "JOB_NO,EQ_NO,OPENED,WHY,COMMENTS,LABOR_COST,PARTS_COST",
        lambda n: f"N{n},{n % 6},{when(n)},{['PM', 'RC', 'DR'][n % 3]},leak at the pump,120,44.5",
        "orders",
        {"id": "JOB_NO", "asset": "EQ_NO", "opened": "OPENED", "text": "COMMENTS", "planned": {"WHY": "PM"}},
    ),
    "long telemetry": (
        "device,epoch_ms,signal,value,unit",
        lambda n: (
            f"d{n % 6},{1767225600000 + n * 1000},{['oil', 'latitude'][n % 2]},{n}.5,{['kPa', 'deg'][n % 2]}"
        ),
        "telemetry",
        {"asset": "device", "time": "epoch_ms", "name": "signal", "value": "value", "ignore": ["latitude"]},
    ),
    "wide telemetry": (
        "id,received_at,recorded_at,truck,driver,lat,lon,engine_hours,oil_kpa,rpm,gear",
        lambda n: (
            f"{n},{when(n, hours=1)},{when(n)},{UNITS[n % 6]},D{n % 4},4.{n},5.{n},{40000 + n},30{n},9{n},D"
        ),
        "telemetry",
        {"asset": "truck", "time": "recorded_at", "ignore": ["id", "received_at", "driver", "lat", "lon"]},
    ),
    "one reading": (
        "pump,time,vibration",
        lambda n: f"{n % 6},{when(n)},0.{n}",
        "telemetry",
        {"asset": "pump", "time": "time"},
    ),
    "codes with states and a freeze frame": (
        "VIN,Seen,Fault,Description,Status,rpm,speed,load",
        lambda n: (
            f"{VINS[n % 6]},{when(n)},P03{n % 9:02},Misfire was seen,"
            f"{['Active', 'Pending', 'Cleared'][n % 3]},9{n},{n},3"
        ),
        "codes",
        {"asset": "VIN", "time": "Seen", "code": "Fault", "active": {"Status": ["Active", "Pending"]}},
    ),
    "a maker's codes": (
        "machine,timestamp,fault_code,severity",
        lambda n: f"M{n % 6},{when(n)},E{n % 7},{n % 3}",
        "codes",
        {"asset": "machine", "time": "timestamp", "code": "fault_code"},
    ),
    "a list with dates": (
        "Fleet No,VIN,Plate,Make,Year,In Service Date,Status",
        lambda n: f"U{n},1FUJGLDR0CLBP0{n:03},AB {n}X,{'AB'[n % 2]},{2015 + n % 9},{when(n)},Active",
        "assets",
        {"asset": "Fleet No", "aliases": ["VIN", "Plate"], "ignore": ["In Service Date", "Status"]},
    ),
}


@pytest.mark.parametrize(("header", "row", "kind", "expected"), SINGLE_FILES.values(), ids=SINGLE_FILES)
def test_a_file_whose_name_says_nothing_is_known_by_its_contents(tmp_path, header, row, kind, expected):
    sources = drafted(tmp_path, {"export.csv": table(header, row)})
    assert {kind: list(map(keys, some)) for kind, some in sources.items()} == {kind: [expected]}


def test_ids_are_matched_by_their_values_where_the_headers_say_nothing(tmp_path):
    sources = drafted(
        tmp_path,
        {
            "a.csv": table("colour,box,called", lambda n: f"{'rgb'[n % 3]},{770000 + n},{UNITS[n]}", 6),
            "b.csv": table("x,y,t,src", lambda n: f"{n}.5,{n % 7},{when(n)},{770000 + n % 6}"),
            "c.csv": table("who,t,work done", lambda n: f"{UNITS[n % 6]},{when(n)},put in a new fan"),
        },
    )
    assert keys(sources["assets"][0]) == {"asset": "called", "aliases": ["box"]}
    assert (sources["telemetry"][0]["asset"], sources["orders"][0]["asset"]) == ("src", "who")
    assert summary(tmp_path / "fleet.toml").assets == 6


def test_a_file_with_both_names_stands_for_a_missing_list(tmp_path):
    drafted(
        tmp_path,
        {
            "t.csv": table("vin,ts,oil", lambda n: f"{VINS[n % 6]},{when(n)},{n}.5"),
            "repairs.csv": table(
                "unit,vin,date,part", lambda n: f"{UNITS[n % 6]},{VINS[n % 6]},{when(n)},fan"
            ),
            "dtc.csv": table("unit,ts,dtc", lambda n: f"{UNITS[n % 6]},{when(n)},P0300"),
        },
    )
    assert summary(tmp_path / "fleet.toml").assets == 6


def test_a_time_of_day_beside_a_date_is_joined_to_it(tmp_path):
    style = "%d/%m/%Y,%H:%M"
    rows = table(
        "unit,Start Date,Start Time,End Date,End Time,part",
        lambda n: f"T-1,{when(n, style)},{when(n, style, 2)},fan",
    )
    drafted(tmp_path, {"repairs.csv": rows})
    with open_fleet(tmp_path / "fleet.toml") as export:
        start = datetime.fromisoformat("2026-01-01T13:00Z").timestamp()
        assert (export.orders[1].opened, export.orders[1].closed) == (start, start + 7200)


def test_monthly_files_become_a_glob_unless_it_would_take_another_file(tmp_path):
    month = table("unit,ts,oil", lambda n: f"T-1,{when(n)},{n}.5")
    files = {"t-2026-01.csv": month, "t-2026-02.csv": month}
    assert drafted(tmp_path / "one", files)["telemetry"][0]["file"] == "t-*.csv"
    write(tmp_path / "two", {"t-old.csv": month})
    assert drafted(tmp_path / "two", files)["telemetry"][0]["file"] == list(files)


def test_the_part_of_a_file_s_name_that_other_files_know_is_the_asset(tmp_path):
    log = table("ts,oil", lambda n: f"{when(n)},{n}.5")
    files = {f"log_{unit}_v2.csv": log for unit in UNITS}
    sources = drafted(tmp_path, files | {"units.csv": table("unit", UNITS.__getitem__, 6)})
    assert sources["telemetry"][0]["file"] == "log_{asset}_v2.csv"


def test_vendors_replies_and_apps_logs_are_recognised(tmp_path):
    sources = drafted(
        tmp_path,
        {
            "s.json": json.dumps(sent.SAMSARA_HISTORY, indent=2),
            "g1.json": json.dumps(sent.GEOTAB_FAULTS),
            "g2.json": json.dumps(sent.GEOTAB_LISTS),
            "torque/car/trackLog-2026-Mar-01_11-00-00.csv": sent.TORQUE,
            "scanner/van/2026-03-01 23-59-58.csv": sent.CAR_SCANNER,
            "scanner/bus/2026-03-02 23-59-58.csv": sent.CAR_SCANNER,
        },
    )
    assert sources["telemetry"] == [
        {"file": "s.json", "format": "samsara"},
        {"file": "g*.json", "format": "geotab"},
        {"file": "torque/{asset}/trackLog-2026-Mar-01_11-00-00.csv", "time": "Device Time"}
        | {"ignore": ["GPS Time", "Longitude", "Latitude", "Bearing", "G(x)"]},
        {"file": "scanner/{asset}/*.csv", "format": "carscanner"},
    ]
    assert summary(tmp_path / "fleet.toml").assets == 4


UNCLEAR = table(
    "unit,opened,order type,part",
    lambda n: f"T-1,0{n % 9 + 1}/02/2026,PM0{n % 3 + 1},{['fan', 'belt'][n % 2]}",
)


def test_what_the_files_do_not_tell_is_marked_and_the_file_is_refused(tmp_path):
    (orders,) = drafted(tmp_path, {"orders.csv": UNCLEAR})["orders"]
    assert [key for key, value in orders.items() if value.startswith("ASK:")] == ["planned", "day_first"]
    with pytest.raises(InputError, match=r"line \d+: .*`planned`: answer this mark.*ASK: Which values.*PM02"):
        fleetdx.backtest(tmp_path / "fleet.toml")


def test_answers_take_the_place_of_marks(tmp_path):
    (orders,) = drafted(tmp_path, {"orders.csv": UNCLEAR}, lambda question: [question.choices[1]])["orders"]
    assert (orders["planned"], orders["day_first"]) == ({"order type": "PM02"}, False)


def test_a_file_of_no_known_kind_is_asked_about_and_can_be_left_out(tmp_path):
    files = {"notes.csv": "code,meaning\nE1,low oil\nE7,hot\n", "units.csv": "unit\nT-1\nT-2\n"}
    assert list(drafted(tmp_path, files, lambda question: ["none of these"])) == ["assets"]


def test_a_file_s_text_stays_text_in_the_draft(tmp_path):
    odd = '"x\n[[codes]]\x1b ""\\ y"'
    text = table('unit,date,"job ""type"" \\",part', lambda n: f"T-1,{when(n)},{['PM', odd][n % 2]},{odd}")
    sources = drafted(tmp_path, {'or"ders[1].csv': text})
    assert list(sources) == ["orders"]
    assert sources["orders"][0]["planned"] == {'job "type" \\': "PM"}
