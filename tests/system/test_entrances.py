"""One case gets one diagnosis, whichever way it comes in and whatever comes with it."""

import json
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fleetdx
from fleetdx.formats.tabular import delimited
from tests.formats.samples import as_csv, as_workbook
from tests.workshop import Workshops

COSTS = {"diagnose": 1, "repair": 3, "miss": 3, "critical_codes": ["SPN100"]}
# Each cell, with the plain value that it stands for. `...` is a value that is no reading.
CELLS = {
    "oil_kpa": {"340": 340, "120,5": 120.5, "120.3 kPa": 120.3, "1,2 bar": 120, "No data": None, "NA": None,
                "-999": ..., "65535": ..., "1020": ..., "86 °C": ...},
    "rpm": {"1400": 1400, "1,400": 1400, "1 400 rpm": 1400, "950,5": 950.5, "8191.875": ..., "": None},
    "smoke": {"Y": True, "on": True, "TRUE": True, "n": False, "0": False, "3": ..., "?": None},
    "region": {"EU": "EU", "NA": "NA", " eu": "EU", "n/a": None},
}  # fmt: skip
CODES = {"": [], "p0087:00": ["P0087"], "P0087 - low, rail": ["P0087"], "100/3": ["SPN100-FMI3"], "?": None}
HEADINGS = {"oil_kpa": ["oil_kpa", "Oil kPa", "Oil (kPa)"], "codes": ["codes", "DTCs"]}


def history(spell=lambda row: row):
    rng, rows = random.Random(0), []
    for at in range(240):
        fault = rng.choice(["ok", "ok", "oil_pump", "turbo", "fuel_pump"])
        oil = round(rng.uniform(60, 150) if fault == "oil_pump" else rng.uniform(280, 400), 1)
        readings = {"oil_kpa": oil, "rpm": rng.randrange(700, 2000), "smoke": fault == "turbo"}
        roles = {"codes": "P0087" * (fault == "fuel_pump"), "faults": fault}
        rows.append(spell({"case_id": at, **readings, "region": rng.choice(["EU", "NA"]), **roles}))
    return rows


@pytest.fixture(scope="module")
def model():
    return fleetdx.train(history(), costs=COSTS, tables=4)


def gist(diagnosis):
    fields = diagnosis if isinstance(diagnosis, dict) else diagnosis.to_dict()
    return [
        fields[name] for name in ("verdict", "faults", "reason", "probabilities", "unknown_readings", "time")
    ]


def as_message(row):
    fields = {name: row[name] for name in row if name in ("case_id", "time", *HEADINGS["codes"])}
    return fields | {"readings": {name: row[name] for name in row.keys() - fields.keys()}}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def sources(rows, folder):
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    files = {
        "CSV": as_csv(table).encode(),
        "tabs": as_csv(table, delimiter="\t").encode("utf-16"),
        "rows": json_lines(rows).encode(),
        "messages": json_lines(map(as_message, rows)).encode(),
        "workbook": as_workbook(cases=table),
        "Parquet": pd.DataFrame(rows).to_parquet(),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    frames = {"pandas": pd.DataFrame(rows), "Polars": pl.DataFrame(rows), "Arrow": pa.Table.from_pylist(rows)}
    return {name: folder / name for name in files} | frames | {"dicts": rows}


@pytest.fixture
def server(model, sqlite_url):
    """The pipeline, to which HTTP and Kafka both hand their lines."""
    with Workshops(sqlite_url) as workshops:
        yield workshops.open(costs=model.diagnoser.costs).install_model(model.diagnoser.model)


def test_one_case_gets_one_diagnosis_by_every_entrance(model, server, tmp_path, monkeypatch):
    rng = random.Random(1)
    for trial in range(30):
        monkeypatch.setattr(delimited, "_WORTH_ARROW", 0 if trial % 2 else 10_000)
        names = {name: rng.choice(HEADINGS.get(name, [name])) for name in (*CELLS, "codes")}
        drawn = [
            {name: rng.choice(list(cells)) for name, cells in (CELLS | {"codes": CODES}).items()}
            for _ in range(4)
        ]
        rows = [
            {"case_id": f"{trial}-{at}", "time": "2027-01-01 10:00 CET"}
            | {names[n]: cell for n, cell in cells.items()}
            for at, cells in enumerate(drawn)
        ]
        found = {"a dict": model.diagnose(rows[0]), "a message": model.diagnose(as_message(rows[0]))}
        for company, some in (("alone", rows[:1]), ("among others", rows[::-1])):
            for name, source in sources(some, tmp_path).items():
                found[name, company] = list(model.diagnose(source))[-1]
            for name, form in (("flat", dict), ("message", as_message)):
                sent = [form(row | {"case_id": f"{row['case_id']} {name} {company}"}) for row in some]
                found["server", name, company] = server.send(*sent)[-1]
        assert {way: gist(one) for way, one in found.items()} == dict.fromkeys(
            found, gist(found["a dict"])
        ), rows

        meant = {name: CELLS[name][drawn[0][name]] for name in CELLS}
        readings = {name: value for name, value in meant.items() if value is not ...}
        plain = model.diagnose({"readings": readings, "codes": CODES[drawn[0]["codes"]]})
        assert found["a dict"].probabilities == plain.probabilities, rows[0]
        assert meant.keys() - readings.keys() <= set(found["a dict"].unknown_readings)


HEALTHY = {"oil_kpa": 340, "rpm": 1400, "smoke": False, "region": "EU"}


@pytest.mark.parametrize("odd", [{"oil_kpa": -999}, {"rpm": 8191.875}, {"smoke": 255}, {"oil_kpa": "12 V"}])
def test_a_value_that_is_no_reading_gives_neither_a_repair_nor_ok(model, odd):
    assert model.diagnose({"readings": HEALTHY, "codes": []}).verdict == "ok"
    assert model.diagnose({"readings": HEALTHY | odd, "codes": []}).verdict == "escalate"


@pytest.mark.parametrize("fields", [{"dtcs": ["SPN 100 FMI 3"]}, {"engineAlarms": [{"spn": 100, "fmi": 3}]}])
def test_a_critical_code_rules_out_ok_under_any_name(model, fields):
    diagnosis = model.diagnose({"readings": HEALTHY, "codes": []} | fields)
    assert (diagnosis.reason, len(diagnosis.unknown_readings)) == ("critical_code", 1)


def test_a_loggers_history_teaches_what_the_plain_one_does():
    def logged(row):
        gap = row["case_id"] % 3 == 0
        oil = "I/O timeout" if gap else f"{row['oil_kpa']} kPa"
        rpm = 65535 if row["case_id"] % 10 == 1 else row["rpm"]
        found = row["faults"].replace("ok", "No fault found")
        return row | {"oil_kpa": oil, "rpm": rpm, "smoke": "NY"[row["smoke"]], "faults": found}

    def plain(row):
        oil, rpm = (
            row["oil_kpa"] if row["case_id"] % 3 else None,
            None if row["case_id"] % 10 == 1 else row["rpm"],
        )
        return row | {"oil_kpa": oil, "rpm": rpm}

    one, other = (fleetdx.train(history(spell), tables=4) for spell in (logged, plain))
    assert (one.readings, one.faults) == (other.readings, other.faults)
    for readings in (HEALTHY, HEALTHY | {"oil_kpa": 100}, HEALTHY | {"smoke": True}):
        assert gist(one.diagnose(readings)) == gist(other.diagnose(readings))
    assert one.diagnose(HEALTHY | {"rpm": 65535, "codes": ""}).verdict == "ok"  # usual in this fleet


def test_a_price_that_reaches_no_fault_is_named(model, caplog):
    model.using(costs=COSTS | {"faults": {"Oil Pump": {"repair": 9}, "trubo": {"repair": 9}}})
    assert caplog.messages == [
        "The price of 'trubo' is not used, since the model has no such fault; did you mean 'turbo'?"
    ]
