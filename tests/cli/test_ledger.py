import json
from pathlib import Path

HISTORY = "case_id,oil,faults\nc1,1,turbo\nc2,5,ok\nc3,4,\n"


def test_a_history_goes_in_is_corrected_survives_a_restore_and_comes_out(bench, monkeypatch):
    Path("history.csv").write_text(HISTORY)
    Path("outcomes.csv").write_text("case_id,faults\nc1,injector\n")
    assert bench.piped("import history.csv") == "Imported 2 confirmed cases; 1 passed over as unconfirmed.\n"
    assert "add --outcomes" in bench.refused("import outcomes.csv")
    assert bench.piped("import outcomes.csv --outcomes") == "Imported 1 outcomes.\n"
    bench.piped("ledger backup backup.db")
    monkeypatch.setenv("FLEETDX_DATABASE_URL", "sqlite:///restored.db")
    assert "up to date" in bench.piped("migrate")
    bench.piped("ledger restore backup.db")
    assert bench.piped("ledger prune") == "Pruned 0 cases.\n"
    assert json.loads(bench.piped("ledger report"))["cases"] == 0
    bench.piped("ledger export out.csv")
    assert Path("out.csv").read_text().splitlines()[1:] == ["c1,,,?,injector,1", "c2,,,?,ok,5"]


def test_a_bad_file_is_refused_before_a_ledger_is_made(bench):
    Path("history.csv").write_text(HISTORY + "c1,1,injector\n")
    assert "history.csv, line 5" in bench.refused("import history.csv")
    assert "there is no ledger" in bench.refused("ledger backup backup.db")
    assert not Path("fleetdx.db").exists()
