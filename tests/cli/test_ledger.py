import json

from tests.faults.forks import ForkedCommands

HISTORY = "case_id,oil,faults\nc1,1,turbo\nc2,5,ok\nc3,4,\n"


def test_a_history_goes_in_is_corrected_survives_a_restore_and_comes_out(tmp_path):
    commands = ForkedCommands(tmp_path)
    (tmp_path / "history.csv").write_text(HISTORY)
    (tmp_path / "outcomes.csv").write_text("case_id,faults\nc1,injector\n")
    said = commands.run("import", "history.csv").stdout
    assert said == "Imported 2 confirmed cases; 1 passed over as unconfirmed.\n"
    assert "add --outcomes" in commands.run("import", "outcomes.csv", status=1).stderr
    assert commands.run("import", "outcomes.csv", "--outcomes").stdout == "Imported 1 outcomes.\n"
    commands.run("ledger", "backup", "backup.db")
    commands.settings["database_url"] = "sqlite:///restored.db"
    assert "up to date" in commands.run("migrate").stdout
    commands.run("ledger", "restore", "backup.db")
    assert commands.run("ledger", "prune").stdout == "Pruned 0 cases.\n"
    assert json.loads(commands.run("ledger", "report").stdout)["cases"] == 0
    commands.run("ledger", "export", "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == ["c1,,,?,injector,1", "c2,,,?,ok,5"]


def test_a_bad_file_is_refused_before_a_ledger_is_made(commands, tmp_path):
    (tmp_path / "history.csv").write_text(HISTORY + "c1,1,injector\n")
    assert "history.csv, line 5" in commands.run("import", "history.csv", status=1).stderr
    assert "there is no ledger" in commands.run("ledger", "backup", "backup.db", status=1).stderr
    assert not (tmp_path / "fleetdx.db").exists()
