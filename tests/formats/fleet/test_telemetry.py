import gzip
import json
import random
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.signals import Signal, decode_signal
from fleetdx.formats.tabular import delimited, text

WIDE = '[[telemetry]]\nfile = "t.*"\n'
LONG = f'{WIDE}name = "sensor"\nvalue = "value"\n'
NOON = datetime(2025, 7, 13, 12, tzinfo=UTC).timestamp()


@pytest.fixture(params=["by column", "by row", "in small chunks"])
def each_parser(request, monkeypatch):
    if request.param != "by row":
        monkeypatch.setattr(delimited, "_WORTH_ARROW", 0)
    if request.param == "in small chunks":
        monkeypatch.setattr(text, "CHUNK_BYTES", 64)
        monkeypatch.setattr(delimited, "TITLE_ROWS", 4)


@pytest.mark.usefixtures("each_parser")
def test_a_row_gives_what_the_same_text_gives_in_json(read):
    rng, rows, messages = random.Random(1), ["asset,time,a,b"], []
    for second in range(200):
        time = f"2025-07-13T12:{second // 60:02}:{second % 60:02}.{rng.randrange(10**6):06}+02:00"
        a, b = repr(rng.uniform(-1e3, 1e3)), f"{rng.random():.{rng.randrange(1, 19)}f}e{rng.randrange(-9, 9)}"
        rows.append(f"007,{time},{a},{b}")
        messages.append(f'{{"asset": "007", "time": "{time}", "readings": {{"a": {a}, "b": {b}}}}}')
    assert read(WIDE, t="\n".join(rows)).signals == [decode_signal(line.encode()) for line in messages]


@pytest.mark.usefixtures("each_parser")
@pytest.mark.parametrize(
    ("option", "cell"),
    [
        ("", "2025-07-13 12:00"),
        ("", "13/07/2025 12:00:00"),
        ("", "7/13/25 12:00 PM"),
        ("", "13 Jul 2025 14:00 +0200"),
        ("", "1752408000000"),
        ('zone = "Europe/Berlin"', "2025-07-13 14:00:00"),
        ('zone = "Europe/Berlin"', "13.07.2025 14:00"),
        ('zone = "Europe/Berlin"', "2025-07-13T12:00:00Z"),
        ('zone = "Europe/Berlin"', "1752408000"),
        ('zone = "+06:00"', "45851.75"),
        ('zone = "-05:30"', "2025-07-13 06:30"),
    ],
)
def test_times_are_read_in_their_zone(read, option, cell):
    assert read(WIDE + option, t=f"asset,time,a\nT,{cell},1\n").signals == [Signal("T", NOON, {"a": 1})]


@pytest.mark.usefixtures("each_parser")
def test_a_zone_at_the_top_holds_for_every_source_across_a_change_of_clocks(read):
    fleet = read(
        f'zone = "Europe/Berlin"\n{WIDE}', t="asset,time,a\nT,2025-03-30 01:59,1\nT,2025-03-30 03:00,2\n"
    )
    assert fleet.signals[1].time - fleet.signals[0].time == 60


def test_a_later_file_shows_that_the_day_comes_first(read):
    files = {
        "t.1": "asset,time,a\nT,12/07/2025 12:00,1\nT,45/45/2025,1\n",
        "t.2": "asset,time,a\nT,13/07/2025 12:00,1\n",
    }
    fleet = read(WIDE, files)
    assert ([signal.time for signal in fleet.signals], fleet.summary.bad_rows) == ([NOON - 86_400, NOON], 1)


def test_what_could_mean_two_things_stops_the_reading_and_names_the_key(read):
    with pytest.raises(InputError, match=r"t.csv, line 2: .*day_first = true or false"):
        read(WIDE, t="asset,time,a\nT,01/02/2025 10:00,1\n")
    assert read(WIDE + "day_first = true").signals[0].time == datetime(2025, 2, 1, 10, tzinfo=UTC).timestamp()
    with pytest.raises(InputError, match=r"t.csv, line 2: .*give decimal ="):
        read(WIDE, t="asset;time;a\nT;2025-01-01;1,234\n")
    assert read(WIDE + 'decimal = ","').signals[0].readings == {"a": 1.234}


@pytest.mark.usefixtures("each_parser")
def test_bad_rows_are_reported_by_line_and_their_neighbours_go_on(read):
    future = (datetime.now(UTC) + timedelta(days=2)).isoformat()
    rows = [
        "Export of July",
        "asset,time,a",
        "T,2025-07-13,1",
        "T,yesterday,2",
        ",2025-07-13,3",
        "",
        "T,2025-07-13,4,5",
        'T,"2025-07-13,6',
        "T,2025-07-14,7",
        f"T,{future},8",
        "asset,time,a",
        "T,,9",
        "T,0001-01-01,10",
        f"T,2025-07-13,{'x' * 300}",
        "T,2025-07-15,11",
    ]
    fleet = read(WIDE, t="\n".join(rows))
    assert [signal.readings["a"] for signal in fleet.signals] == [1, 7, 11]
    causes = {4: "not a time", 5: "asset is blank", 7: "4 cells", 8: "quote", 10: "future", 12: "is blank"}
    causes |= {13: "between the years", 14: "300 characters"}
    assert {place for place, _ in fleet.bad} == {f"line {line}" for line in causes}
    assert all(cause in dict(fleet.bad)[f"line {line}"] for line, cause in causes.items())


def test_all_bad_rows_are_counted_and_the_first_are_kept(read):
    fleet = read(WIDE, t="asset,time,a\nT,2025-07-13,1\n" + "T,never,1\n" * 30)
    assert (fleet.summary.bad_rows, len(fleet.bad)) == (30, 20)
    assert "Skipped 30 bad rows; the first 20 are:\n    t.csv, line 3: " in fleet.said


@pytest.mark.usefixtures("each_parser")
def test_labels_go_as_signals_and_each_column_is_accounted_for(read):
    rows = ",asset,time,oil,gear,spare,driver\n0,T,2025-07-13,3,low,,Ann\n1,T,2025-07-14,ERR,,NA,Bo\n"
    fleet = read(WIDE + 'ignore = "driver"', t=rows)
    assert [signal.readings for signal in fleet.signals] == [{"gear": "low"}, {"oil": 3}, {"oil": "ERR"}]
    assert "Labels: gear.\n  Numbers and labels: oil (1 and 1).\n  Always blank: spare." in fleet.said
    assert "Left out: driver (ignored)." in fleet.said


def test_a_column_of_ids_is_left_out(read, monkeypatch):
    monkeypatch.setattr(limits, "LABELS_PER_READING", 3)
    fleet = read(WIDE, t="asset,time,a,id\n" + "".join(f"T,2025-07-1{n},{n},m{n}\n" for n in range(5)))
    assert [signal.readings for signal in fleet.signals] == [{"a": n} for n in range(5)]
    assert "Left out: id (its labels, since it has over 3)" in fleet.said


@pytest.mark.parametrize(
    ("header", "message"),
    [("a,A", "two columns are both 'a'"), (",".join(f"r{n}" for n in range(501)), "the limit is 500")],
    ids=["twice", "too many"],
)
def test_readings_that_cannot_be_kept_are_refused(read, header, message):
    with pytest.raises(InputError, match=message):
        read(WIDE, t=f"asset,time,{header}\nT,2025-07-13{',1' * len(header.split(','))}\n")


@pytest.mark.parametrize("option", ["", 'time = ""', 'time = "Unnamed: 0"'])
@pytest.mark.parametrize("name", ["", "Unnamed: 0"])
def test_a_time_column_needs_no_name(read, option, name):
    assert read(WIDE + option, t=f"{name},a\n2025-07-13 12:00,1\n").signals == [Signal("t", NOON, {"a": 1})]


def test_row_numbers_are_not_taken_for_the_time(read):
    with pytest.raises(InputError, match="no 'time' column"):
        read(WIDE, t=",ts,a\n0,2025-07-13,1\n40000,2025-07-14,2\n")


def test_a_long_file_gives_the_signals_of_its_wide_twin_in_any_order(read):
    wide = read(WIDE, t="asset,time,a,b,gear\nT,2025-07-13,1,2,low\nU,2025-07-13,3,,\nT,2025-07-14,,4,\n")
    rows = [
        "T,2025-07-13,a,1",
        "U,2025-07-13,A,3",
        "T,2025-07-14,b,4",
        "T,2025-07-13,gear,low",
        "T,2025-07-13,b,2",
    ]
    files = {"t.csv": "\n".join(["asset,time,sensor,value", *rows[:3], "T,2025-07-15,gps,5"])}
    files["t.txt"] = "\n".join(["asset,time,sensor,value", *rows[3:]])
    assert read(LONG + 'ignore = "gps"', files).signals == wide.signals


def test_a_long_file_keeps_both_values_of_one_time(read):
    fleet = read(LONG, t="asset,time,sensor,value,unit\nT,2025-07-13,a,2,kPa\nT,2025-07-13,a,1,kPa\n")
    assert [signal.readings for signal in fleet.signals] == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize("kind", ["parquet", "zoned parquet", "xlsx", "jsonl", "json", "gz", "utf-16"])
def test_every_container_gives_the_same_signals(read, tmp_path, kind):
    local = pd.to_datetime(["2025-07-13 14:00", "2025-07-13 14:01"])
    frame = pd.DataFrame({"Asset": [7, 8], "Time": local, "a": [1.5, None], "on": [True, False]})
    path = tmp_path / "t.data"
    if kind == "zoned parquet":
        frame["Time"] = (local.as_unit("ns") + pd.Timedelta(1, "ns")).tz_localize("Europe/Berlin")
    if kind.endswith("parquet"):
        frame.set_axis([5, 3]).to_parquet(path)
    elif kind == "xlsx":
        frame.to_excel(path.with_suffix(".xlsx"), startrow=2)
    elif kind.startswith("json"):
        frame.to_json(path, orient="records", lines=kind == "jsonl", date_format="iso")
    elif kind == "gz":
        path.write_bytes(gzip.compress(frame.to_csv().encode()))
    else:
        frame.to_csv(path, sep=";", decimal=",", encoding=kind)
    assert read(WIDE + 'zone = "Europe/Berlin"').signals == [
        Signal("7", NOON, {"a": 1.5, "on": 1}),
        Signal("8", NOON + 60, {"on": 0}),
    ]


def test_a_workbook_of_several_tables_needs_its_sheet(read, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        for sheet in ("June", "July"):
            pd.DataFrame({"asset": [sheet], "time": ["2025-07-13"], "a": [1]}).to_excel(
                book, sheet_name=sheet
            )
    with pytest.raises(InputError, match="choose one with `sheet`"):
        read(WIDE)
    assert [signal.asset for signal in read(WIDE + 'sheet = "July"').signals] == ["July"]


def test_bad_json_lines_are_skipped(read):
    good = {"asset": "T", "time": "2025-07-13T12:00:00Z", "readings": {"a": 1}}
    lines = [json.dumps(good), "{oops", "[1]", json.dumps(good | {"readings": {"a": [1]}})]
    fleet = read(WIDE, {"t.jsonl": "\n".join(lines)})
    assert fleet.signals == [Signal("T", NOON, {"a": 1})]
    assert [place for place, _ in fleet.bad] == ["line 2", "line 3", "line 4"]
