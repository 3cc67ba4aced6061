"""The commands on a fleet file."""

import json
import sys
from types import SimpleNamespace

import pytest

from fleetdx.cli.main import main
from fleetdx.formats.history import read_history
from fleetdx.simulation.raw_fleet import RawFleet, when


@pytest.fixture
def run(capsys, monkeypatch):
    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["fleetdx", *map(str, words)])
        with pytest.raises(SystemExit) as stopped:
            main()
        assert bool(stopped.value.code) == bool(status), stopped.value.code
        out, err = capsys.readouterr()
        return SimpleNamespace(stdout=out, stderr=err + str(stopped.value.code or ""))

    return run


@pytest.fixture
def fleet(tmp_path):
    return RawFleet(trailers=4, days=90, samples_a_day=1, days_between_failures=30).write(tmp_path)


def test_a_backtest_says_what_it_read_and_writes_its_diagnoses_and_a_page(run, fleet, tmp_path):
    orders = tmp_path / "orders.csv"
    orders.write_text(orders.read_text().replace("alternator", "<b>alternator</b>"))
    done = run(
        "backtest",
        fleet,
        "--from",
        "2025-02-01",
        "--periods",
        1,
        "--diagnoses",
        tmp_path / "d",
        "--html",
        tmp_path / "p",
    )
    assert "Telemetry from telemetry.csv: 360 rows" in done.stderr
    assert "too few repairs" in done.stderr
    figures, diagnoses = (
        json.loads(done.stdout),
        list(map(json.loads, (tmp_path / "d").read_text().splitlines())),
    )
    assert figures["escalations"] == len(diagnoses) > 0
    assert all(d["asset"].startswith("R-") and d["time"] >= "2025-02-01" for d in diagnoses)
    page = (tmp_path / "p").read_text()
    assert f"{figures['caught']} of {figures['failures']} failures" in page
    assert "&lt;b&gt;alternator" in page


def test_feed_diagnoses_only_what_the_import_left_and_only_once(run, fleet, tmp_path, sqlite_url):
    ledger = ["--database-url", sqlite_url]
    assert "Imported the fleet's past" in run("import", fleet, "--until", when(45), *ledger).stdout
    first = [json.loads(line) for line in run("feed", fleet, *ledger).stdout.splitlines()]
    assert min(d["time"] for d in first) >= when(45)
    again = run("feed", fleet, *ledger)
    assert again.stdout == ""
    assert "0 new diagnoses" in again.stderr


def test_cases_writes_a_history_that_reads_back(run, fleet, tmp_path):
    said = run("cases", fleet, "-o", tmp_path / "history.csv").stdout
    history = read_history(tmp_path / "history.csv")
    assert f"Wrote {len(history):,} cases" in said
    assert {"suction_kpa", "suction_kpa: shift over 2d", "make"} <= set(history.batch.names)
    assert () in history.faults
    assert len(set(history.faults)) > 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["backtest", "fleet.toml", "--from", "1 Feb"], "write it as 2026-01-31"),
        (["backtest", "fleet.toml", "--from", "2030-01-01"], "the last signal is of 2025-03-31"),
        (["backtest", "orders.csv", "--html", "p"], "--html is for a fleet file"),
        (["import", "fleet.toml", "--day-first"], "names its own columns"),
    ],
)
def test_a_wrong_option_is_refused_with_its_cause(run, fleet, monkeypatch, words, cause):
    monkeypatch.chdir(fleet.parent)
    assert cause in run(*words, status=1).stderr
