import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fleetdx.cli.commands import init
from fleetdx.cli.main import app

ORDERS = "unit,opened,type,part\nT-1,2026-01-05,A,fan\nT-1,2026-02-05,B,belt\nT-2,2026-02-07,C,fan\n"


@pytest.fixture(autouse=True)
def exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("orders.csv").write_text(ORDERS)


def run(line, typed=None):
    return CliRunner().invoke(app, line.split(), input=typed)


def test_without_a_terminal_it_lists_its_marks():
    done = run("init orders.csv")
    assert done.exit_code == 0
    assert "orders.csv, `planned`: Which values of type are routine work?" in done.output


def test_on_a_terminal_it_asks_until_the_answer_fits_and_says_what_it_read(monkeypatch):
    monkeypatch.setattr(init, "_attended", lambda: True)
    done = run("init orders.csv", "9\n1, 3\n")
    assert tomllib.loads(Path("fleet.toml").read_text())["orders"][0]["planned"] == {"type": ["A", "C"]}
    assert "1 unplanned and 2 planned" in done.output


def test_a_fleet_file_is_replaced_only_when_asked(monkeypatch):
    Path("fleet.toml").write_text("mine")
    assert "exists already" in str(run("init orders.csv").exception)
    with monkeypatch.context() as patch:
        patch.setattr(init, "_attended", lambda: True)
        assert run("init orders.csv", "\n").exit_code == 1
    assert Path("fleet.toml").read_text() == "mine"
    run("init orders.csv fleet.toml --overwrite")
    assert "[[orders]]" in Path("fleet.toml").read_text()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("init nothing.csv", "nothing.csv: there is no such file"),
        ("init orders.csv -o orders.csv --overwrite", "ends in .toml"),
        ("init empty.csv", "empty.csv: it is empty"),
    ],
)
def test_bad_arguments_write_nothing(line, cause):
    Path("empty.csv").touch()
    assert cause in str(run(line).exception)
    assert (Path("orders.csv").read_text(), Path("fleet.toml").exists()) == (ORDERS, False)
