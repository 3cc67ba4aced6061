"""Messages that once stopped learning or serving. Where size is the point, memory and time are capped."""

import gzip
import json
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from fleetdx.ledger import Ledger
from fleetdx.ledger.backup import restore
from fleetdx.ledger.rebuilds import Rebuilds
from fleetdx.ledger.schema.cases import cases
from tests.commands import FLEETDX
from tests.faults.test_any_message import broken_pages
from tests.rebuilds.rebuilding import Loop, labelled
from tests.servers import eventually
from tests.web.serving import serving

pytestmark = pytest.mark.server
POISONED = Path(__file__).parents[1] / "ledger/kept/0001-poisoned.db.gz"
CAPS = {resource.RLIMIT_DATA: 1500 << 20, resource.RLIMIT_CPU: 240}  # the seconds allow for compiling


def test_a_ledger_with_nuls_and_wrong_clocks_from_an_earlier_version_recovers(database_url, tmp_path):
    (backup := tmp_path / "old.db").write_bytes(gzip.decompress(POISONED.read_bytes()))
    with Ledger.open(database_url) as ledger:
        restore(backup, ledger, lambda *_: None)
    with serving(database_url, rebuild_interval=0) as garage:
        assert Loop(garage.site.service).rebuild().decision == "promoted"
        assert broken_pages(garage, ["nul", "9999", "0001", "corrected"], ["t1", "t9"]) == []
        exported = {line.split(",")[0]: line for line in garage.html("/v1/history.csv").splitlines()}
        assert ("turbo" in exported["corrected"], "xy" in exported["nul"], len(exported)) == (True, True, 64)
        assert {case["time"][:4] for case in garage.json("/v1/cases", limit=100)["items"]} == {"2026", "2027"}
        assert garage.json("/v1/report", period="2027")["cases"] == 2


def with_strays(number, case, faults):
    """Two cases of 10,000 readings or codes, five unique names in every case, and 1,500 unique faults."""
    case.readings |= {f"stray {number} {at}": 1.0 for at in range(9996 if number < 2 else 5)}
    case.codes = [f"X{number}A{at}" for at in range(10_000)] if number in (2, 3) else []
    return case, (f"fixed thing {number}",) if number % 6 == 5 else faults


def test_stray_names_and_free_text_do_not_make_a_rebuild_huge(sqlite_workshops, commands):
    loop = Loop(sqlite_workshops.open().service)
    loop.live([with_strays(number, *one) for number, one in enumerate(labelled("c", 9000))])

    def capped():
        for kind, limit in CAPS.items():
            resource.setrlimit(kind, (limit, limit))

    environment = commands.environment(database_url=sqlite_workshops.database_url)
    done = json.loads(subprocess.check_output([*FLEETDX, "rebuild"], env=environment, preexec_fn=capped))
    assert done["decision"] == "promoted"
    assert {"rare readings", "rare codes", "rare faults"} < done["figures"]["columns"].keys()
    assert loop.share_right(labelled("after", 40)) > 0.5


def test_a_damaged_case_fails_the_command_and_is_named(sqlite_workshops, commands):
    ledger = Loop(sqlite_workshops.open().service).load(labelled("c", 1)).service.ledger
    ledger.transact(lambda db: db.execute(cases.update().values(merged=b"{")))
    done = commands.run("rebuild", "--force", status=1, database_url=sqlite_workshops.database_url)
    assert (json.loads(done.stdout)["decision"], "case 'c-0'" in done.stderr) == ("failed", True)


def test_a_rebuild_that_is_killed_with_its_server_is_recorded_and_not_begun_again(sqlite_workshops, commands):
    ledger = Loop(sqlite_workshops.open().service).load(labelled("c", 2000)).service.ledger
    rebuilds, url = Rebuilds(ledger), sqlite_workshops.database_url
    rebuilds.request(0)
    server = commands.serve(database_url=url)
    eventually(lambda: rebuilds.status().running_since, every=0.01)
    server.popen.send_signal(signal.SIGKILL)
    eventually(lambda: not rebuilds.status().running_since)
    with serving(url) as garage:
        assert eventually(rebuilds.last).decision == "failed"
        assert 'fleetdx_rebuild_last_decision{decision="failed"} 1' in garage.html("/metrics")
        assert (rebuilds.asked_at(), garage.site.rebuilds.process) == (None, None)
