import re
import signal
from datetime import datetime, timedelta
from io import StringIO

import httpx
import numba
import pytest
from rich.console import Console

from fleetdx.cli.display import stages
from fleetdx.cli.display.show_demo import screen
from fleetdx.cli.display.show_demo_feed import verdict_line
from fleetdx.demo.play import play_year
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.messages import Change, Diagnosis, Why
from fleetdx.formats.history import write_history
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.backtest import Sandbox
from fleetdx.simulation.playback import Playback
from tests.rebuilds.rebuilding import history_of, labelled
from tests.servers import eventually, listening


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The demo's temporary folder."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def test_the_cost_falls_after_a_rebuild_and_the_user_s_settings_and_folder_are_untouched(commands, scratch):
    own = {"database_url": "sqlite:///own.db", "costs": "missing.toml", "tokens": "not a token"}
    output = commands.run("demo", "--cases", 500, **own).stdout
    before, after = map(float, re.findall(r"wrong, cost share ([\d.]+)", output))
    assert (before, after < 0.8) == (1, True)
    assert "simulated" in output
    assert re.search(r"repair \w+ +\d+% +\+0\.\d+ ", output)
    assert "\x1b" not in output
    assert list(commands.folder.rglob("*")) == [scratch]


def test_raw_feeds_give_a_model_verdicts_and_a_saving_and_leave_nothing(commands, scratch):
    own = {"database_url": "sqlite:///own.db", "costs": "missing.toml", "patience_seconds": "none"}
    output = commands.run("demo", "--days", 6, **own).stdout
    assert re.search(
        r"Starting the server.*Importing.*Building.*Promoted model 1.*Sending", output, re.DOTALL
    )
    assert re.search(r"R-\d+ +repair \w+", output)
    assert float(re.search(r"letting things fail +[\d,.]+ +(-?[\d,.]+)", output)[1].replace(",", "")) > 0
    assert "\x1b" not in output
    assert list(commands.folder.rglob("*")) == [scratch]


@pytest.mark.parametrize(("reason", "shown"), [("unsure", True), ("critical_code", False)])
def test_a_verdict_s_line_blames_no_reading_for_what_a_code_decided(reason, shown):
    why = {"ok": Why(0.9, 0, [Change("battery_v", "battery_v <= 14", 13.9, -0.01)])}
    diagnosis = Diagnosis(
        "c", 1, "1", "escalate", [], reason, 1, {}, False, why, [], "R-7", datetime(2027, 1, 2)
    )
    assert ("battery_v" in verdict_line(diagnosis).plain) == shown


def test_a_stage_says_when_numba_compiles_and_then_goes_back_to_its_step(monkeypatch):
    monkeypatch.setattr(stages, "_SECONDS_BETWEEN_LINES", 0)
    console = Console(file=StringIO(), width=120)
    with stages.stage(console, "Building") as report:
        report(0.5, "learning")
        numba.njit(lambda: 1)()
    *_, compiling, last = console.file.getvalue().splitlines()
    assert compiling.startswith("Building: compiling the engine")
    assert last == "Building: learning"


def test_sigterm_during_a_user_s_history_ends_the_server_and_leaves_nothing(commands, scratch):
    write_history(history_of(labelled("own", 400)), commands.folder / "own.csv")
    demo = commands.start("demo", "--history", "own.csv", "--rate", 1)
    demo.until(lambda: "own-0" in demo.output)
    port = int(re.search(r"127.0.0.1:(\d+)", demo.output)[1])
    assert listening(port)
    assert demo.stop(signal.SIGTERM) == 0
    assert not listening(port)
    assert "Traceback" not in demo.output
    assert list(scratch.iterdir()) == []


def test_a_demo_that_is_killed_leaves_neither_its_server_nor_its_folder(commands, scratch):
    demo = commands.start("demo", "--rate", 1)
    port = int(demo.until(lambda: re.search(r"127.0.0.1:(\d+)", demo.output))[1])
    demo.stop(signal.SIGKILL)
    assert eventually(lambda: not listening(port) and not list(scratch.iterdir()))


def test_a_running_server_is_fed_again_with_a_token_until_it_holds_a_real_case(commands):
    secret, sender = "a-secret-for-this-test", "the-secret-of-the-sender"
    url = commands.serve(tokens=f"boss:administer:{secret},feed:send:{sender}").url
    headers = {"authorization": f"Bearer {secret}"}
    feed = ("demo", "--server", url, "--cases", 40, "--rate", 1000)
    assert "401" in commands.run(*feed, status=1).stderr
    commands.run(*feed, token=sender)
    commands.run(*feed, token=sender)
    httpx.post(
        f"{url}/v1/cases", json={"case_id": "40117", "readings": {"oil": 1}}, headers=headers, trust_env=False
    ).raise_for_status()
    assert "that the demo did not make" in commands.run(*feed, token=sender, status=1).stderr
    assert httpx.get(f"{url}/v1/report", headers=headers, trust_env=False).json()["cases"] == 80


def test_the_screen_ends_on_a_why_and_the_periods_with_names_as_text():
    cases = labelled("[red]\x1b[2J", 200, days=(0, 200))
    console = Console(file=StringIO(), force_terminal=True, color_system=None, width=80, height=24)
    with Sandbox.open(ServiceSettings(), DEFAULT_COSTS) as sandbox:
        replay = Playback(sandbox, DEFAULT_COSTS, timedelta(0))
        with screen(console, replay) as audience:
            play_year(replay, cases, len(cases), None, audience)
    shown = console.file.getvalue()
    assert r"Why [red]\x1b[2J-" in shown
    assert "model 1" in shown
    assert "\x1b[2J" not in shown
