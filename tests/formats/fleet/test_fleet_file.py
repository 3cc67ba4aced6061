import re
from pathlib import Path

import pytest

from fleetdx.domain.errors import InputError
from fleetdx.formats.fleet.fleet_file import read_fleet_file
from fleetdx.formats.fleet.reading import parse_duration

TELEMETRY = '[[telemetry]]\nfile = "t.csv"\n'
ROWS = "asset,time,oil_kpa\nT-7,2025-01-01,301\n"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("7d", 604_800), ("36h", 129_600), ("90m", 5400), ("1.5 Days", 129_600), ("1w1s", 604_801), ("0s", 0)],
)
def test_durations_are_seconds(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "7", "d", "-1d", "3M", "2 months", "1,5d", "7d soon"])
def test_an_unclear_duration_is_refused(text):
    with pytest.raises(InputError, match="not a length of time"):
        parse_duration(text)


def test_horizon_and_lateness_are_optional(read):
    given = read(f'horizon = "7d"\nlateness = "2h"\n{TELEMETRY}', t=ROWS)
    assert (given.horizon, given.lateness) == (604_800, 7200)
    assert (read(TELEMETRY).horizon, read(TELEMETRY).lateness) == (None, None)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("horizon = 7d", "not valid TOML.*line 1"),
        ("", "names no source"),
        (f"horizon = 7\n{TELEMETRY}", "line 1: `horizon`: '7' is not a length of time"),
        (f'horizon = "0d"\n{TELEMETRY}', "longer than nothing"),
        (f'horizn = "7d"\n{TELEMETRY}', "line 1: `horizn`: no such key; did you mean `horizon`"),
        (f'{TELEMETRY}horizon = "7d"', "line 3.*move it to the top"),
        (f'{TELEMETRY}{TELEMETRY}tme = "time"', r"line 5: \[\[telemetry\]\] `tme`.*did you mean `time`"),
        (f'{TELEMETRY}asset_from = "file"', "logs/{asset}.csv"),
        (f"{TELEMETRY}time = 3", "line 3.*`time`: Expected `str"),
        (f'{TELEMETRY}zone = "Mars/Base"', "line 3.*not a time zone"),
        (f'{TELEMETRY}time = "times"', "line 3.*t.csv has no 'times' column; the nearest: 'time'"),
        (f'{TELEMETRY}ignore = ["oil_kp"]', "`ignore`.*the nearest: 'oil_kpa'"),
        (f'{TELEMETRY}time = "oil_kpa"', "no row can be read; t.csv, line 2: `time` is '301'"),
        (f'{TELEMETRY}name = "oil_kpa"', "both `name` and `value`"),
        (f'{TELEMETRY}encoding = "morse"', "line 3.*'morse' is not an encoding"),
        ('[[telemetry]]\nfile = "logs/*.csv"', "line 2.*no file matches"),
        ('[[telemetry]]\nfile = "."', "for the files in that folder"),
        ('[[telemetry]]\nfile = "{asset}.csv"\nasset = "asset"', "keep one"),
        ('[[telemetry]]\ntime = "time"', "line 1.*needs a file"),
        ('telemetry = "t.csv"', r"write \[\[telemetry\]\]"),
        ('[[codes]]\nfile = "t.csv"\nspn = "oil_kpa"', "both `spn` and `fmi`"),
        ('[[codes]]\nfile = "t.csv"', "no 'code' column"),
        (
            '[[orders]]\nfile = "t.csv"\nopened = "time"\nplanned = { Type = "PM" }',
            "line 4.*no 'Type' column",
        ),
    ],
)
def test_a_mistake_is_named_with_its_place(read, toml, message):
    with pytest.raises(InputError, match=message):
        read(toml, t=ROWS)


def test_a_glob_reads_each_file_once_and_a_name_with_brackets_is_itself(read):
    files = {"a/1.csv": ROWS, "a/b/2.csv": ROWS, "a/empty.csv": "", "x[1].csv": ROWS}
    fleet = read('[telemetry]\nfile = ["a/**/*.csv", "a/1.csv", "x[1].csv"]', files)
    assert [(Path(file.file).name, file.rows) for file in fleet.summary.sources[0].files] == [
        ("1.csv", 1),
        ("2.csv", 1),
        ("empty.csv", 0),
        ("x[1].csv", 1),
    ]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("logs/*.csv", "logs/T.7.csv"),
        ("logs/{asset}.csv", "logs/T.7.csv"),
        ("./logs/obd_{asset}_20[0-9]?.csv", "logs/obd_T.7_2025.csv"),
        ("**/{asset}/jan.csv", "old/logs/T.7/jan.csv"),
    ],
)
def test_the_asset_can_come_from_the_path(read, pattern, name):
    fleet = read(f'[[telemetry]]\nfile = "{pattern}"', {name: "time,oil_kpa\n2025-01-01,301\n"})
    assert [signal.asset for signal in fleet.signals] == ["T.7"]


def test_the_example_in_the_manual_is_a_fleet_file(fleet_file):
    page = (Path(__file__).parents[3] / "docs" / "fleet-file.md").read_text()
    toml = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1]
    files = {re.sub(r"\*|\{asset\}", "x", name): "" for name in re.findall(r'file = "(.*?)"', toml)}
    entries = read_fleet_file(fleet_file(toml, files)).entries
    assert {entry.source.kind for entry in entries} == {"assets", "telemetry", "codes", "orders"}
