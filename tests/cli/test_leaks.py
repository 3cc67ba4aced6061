"""Every way of training sets the same columns aside, says so, and takes --ignore and --keep."""

import json
import random

import pytest

AS_A_LEAK = "set aside as giving the answer away"


@pytest.fixture(autouse=True)
def leaky(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("FLEETDX_DATABASE_URL", f"sqlite:///{tmp_path / 'ledger.db'}")
    rng, lines = random.Random(0), ["case_id,equipment_id,oil_kpa,rpm,repair_cost,faults"]
    for at in range(60):
        oil, cost, faults = (250, 900, "oil_pump") if at % 3 == 0 else (330, 0, "ok")
        lines.append(f"c{at},T{at % 10},{rng.gauss(oil, 40):.1f},{rng.gauss(1400, 90):.1f},{cost},{faults}")
    (tmp_path / "leaky.csv").write_text("\n".join(lines))


def columns_of(output):
    said = json.loads(output.splitlines()[-1])
    return said.get("figures", said)["columns"]


@pytest.mark.parametrize(
    "command",
    [
        "train leaky.csv -o m.fdx --tables 2",
        "evaluate leaky.csv --split self",
        "import leaky.csv",
        "backtest leaky.csv --imported 0.8 --periods 1",
    ],
)
def test_each_command_shows_how_it_took_the_columns(bench, command):
    columns = columns_of(bench.piped(command, "--ignore", "RPM", "--json"))
    assert columns.pop("repair_cost").startswith(AS_A_LEAK)
    assert columns == {
        "equipment_id": "taken as the asset",
        "oil_kpa": "number",
        "rpm": "set aside, as asked",
    }
    assert "`rmp` is to be kept" in bench.refused(command, "--keep", "rmp")


def test_the_ledger_remembers_choices_and_a_champion_that_learned_a_leak_gives_way(bench):
    assert "Column 'equipment_id' is taken as the asset." in bench.piped(
        "import", "leaky.csv", "--keep", "repair_cost"
    )
    assert columns_of(bench.piped("rebuild"))["repair_cost"] == "number"
    assert "the ledger has no such reading" in bench.refused("rebuild", "--ignore", "cost")
    done = json.loads(bench.piped("rebuild", "--ignore", "repair_cost"))
    assert (done["decision"], done["version"]) == ("promoted", 2)
    assert "learned from `repair_cost`" in done["reason"]
    assert "set aside, as asked repair_cost" in bench.on_a_terminal("rebuild")
    assert (
        columns_of(bench.piped("models", "rebuilds", "--limit", "1"))["repair_cost"] == "set aside, as asked"
    )


def test_an_outcome_whose_id_matches_no_case_is_named(bench, tmp_path):
    (tmp_path / "outcomes.csv").write_text("case_id,faults\nc1,turbo\n42,turbo\n")
    bench.piped("import", "leaky.csv")
    assert "Ids that match no case (1): '42'." in bench.piped("import", "outcomes.csv", "--outcomes")
    assert "--ignore is for a history" in bench.refused(
        "import", "outcomes.csv", "--outcomes", "--ignore", "rpm"
    )
