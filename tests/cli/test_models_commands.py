import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from fleetdx.cli.display import show_models
from fleetdx.cli.main import app
from fleetdx.demo.fleet import Fleet
from fleetdx.domain.errors import InputError
from fleetdx.formats.history import write_history


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_history(Fleet().history(300), tmp_path / "history.csv")
    (tmp_path / "[red]table.txt").write_text("!,,smoke\nturbo,1,1\nok,1,0\n")
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


@pytest.fixture
def on_a_terminal(monkeypatch):
    monkeypatch.setattr(show_models, "for_a_person", lambda as_json: not as_json)


def test_import_rebuild_and_export_write_the_file_that_train_writes(run, tmp_path):
    run("import history.csv")
    assert json.loads(run("rebuild"))["decision"] == "promoted"
    run("models export -o rebuilt.model")
    run("train history.csv -o trained.model")
    assert (tmp_path / "rebuilt.model").read_bytes() == (tmp_path / "trained.model").read_bytes()


def test_a_person_installs_compares_and_rolls_back(run, on_a_terminal):
    assert "no model yet" in run("models list")
    run("import history.csv")
    assert "Promoted model 1" in run("rebuild")
    assert run("models install [red]table.txt") == "Model 2 is in service.\n"
    assert "[red]table.txt" in run("models list")
    assert "Model 1 costs less" in run("models compare 1 2")
    assert "A rollback would restore model 1." in run("models history")
    for _ in range(2):
        assert "Model 1 is in service, pinned" in run("models rollback --seen 2")
    assert "imported" in run("models rebuilds")
    assert run("models unpin") == "No model is pinned. Model 1 is in service.\n"
    listed = [json.loads(line) for line in run("models list --json --limit 1").splitlines()]
    assert [(v["version"], v["in_service"], v["pinned"]) for v in listed] == [
        (2, False, False),
        (1, True, False),
    ]


def test_a_model_that_was_trained_on_every_confirmed_case_is_said_to_be_so(run, on_a_terminal):
    for command in ("import history.csv", "rebuild", "models export -o copy", "models install copy"):
        run(command)
    said = " ".join(run("models compare 1 2").split())
    assert "has 300 confirmed cases, but model 2 was trained on them" in said


def test_a_mistyped_ledger_is_not_made_by_a_rollback(run, tmp_path):
    with pytest.raises(InputError, match="there is no ledger"):
        run("models rollback --database-url sqlite:///mistyped.db")
    assert not (tmp_path / "mistyped.db").exists()


def test_a_backtest_gives_a_person_the_figures_that_it_gives_as_json(run, on_a_terminal, tmp_path):
    figures = json.loads(run("backtest history.csv --imported 0.7 --periods 1 --json"))
    assert figures["cases"] == figures["periods"][0]["cases"] == 90
    assert f"cost share of {figures['cost_share']:.3f}" in run(
        "backtest history.csv --imported 0.7 --periods 1"
    )
    assert not (tmp_path / "fleetdx.db").exists()


def test_listing_the_models_does_not_import_the_engine(tmp_path):
    listings = "[app(['models', one], standalone_mode=False) for one in ('list', 'history', 'rebuilds')]"
    code = f"import sys; from fleetdx.cli.main import app; {listings}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=tmp_path
    )
    assert {"sqlalchemy", "numba"} & {*done.stdout.split()} == {"sqlalchemy"}
