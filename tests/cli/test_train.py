import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from msgspec.structs import asdict

from fleetdx.engine.model.options import TrainSettings
from fleetdx.engine.readings.catalogue import Catalogue
from fleetdx.formats.models import read_model
from tests.commands import FLEETDX


def test_a_pipe_gets_the_columns_the_choices_and_the_cost_to_expect(bench):
    (report,) = bench.records("train history.csv -o m.fdx --tables 8")
    assert (report["model"], report["cases"], sorted(report["faults"])) == (
        "m.fdx",
        300,
        ["oil_pump", "turbo"],
    )
    assert {"oil_kpa": "number", "smoke": "flag", "model": "2 labels"}.items() <= report["columns"].items()
    assert report["choices"]["method"].startswith(read_model("m.fdx").options.method)
    assert 0 < report["held_out"]["cost_share"] < 0.5
    assert Path("m.fdx").read_bytes() == Path("model.fdx").read_bytes()


def test_a_terminal_gets_the_same_in_tables(bench):
    shown = bench.on_a_terminal("train history.csv -o m.fdx --tables 8 --ignore model")
    for words in (
        "number oil_kpa",
        "set aside, as asked model",
        "Cost to expect",
        "placeholder",
        "Wrote m.fdx",
    ):
        assert words in shown


def test_every_training_setting_has_a_flag_that_the_model_keeps(bench):
    Path("catalogue.csv").write_text("model,turbocharged\nFH16,1\nR450,0\n")
    Path("relevance.csv").write_text("fault,readings\nturbo,smoke\n")
    bench.piped(
        "train history.csv -o m.fdx --rows minimised --method combined --tables 4 --seed 3 --per-model model "
        "--catalogue catalogue.csv --relevance relevance.csv --boundary 0.6 --independent-boundary 0.4 "
        "--half-life-days 30 --ignore oil_kpa --keep smoke"
    )
    kept, usual = asdict(read_model("m.fdx").settings), asdict(TrainSettings())
    assert [name for name in usual if kept[name] == usual[name]] == []
    assert kept["catalogue"] == Catalogue("model", {"FH16": {"turbocharged": 1}, "R450": {"turbocharged": 0}})


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("history.csv -o history.csv", "an input of the command"),
        ("history.csv -o absent/m.fdx", "there is no folder absent"),
        ("history.csv -o .", "this is a folder"),
        ("absent.csv -o model.fdx", "absent.csv"),
        ("history.csv -o model.fdx --tables 0", "0 tables"),
        ("history.csv -o model.fdx --faults-column cause", "cause"),
        ("cases.csv -o model.fdx --half-life-days 9", "needs a time"),
    ],
)
def test_a_refused_training_says_why_and_changes_no_file(bench, line, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert words in bench.refused(f"train {line}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_progress_goes_to_a_terminal_and_leaves_the_pipe_clean(bench):
    screen, terminal = pty.openpty()
    words, shown = [*FLEETDX, "train", "history.csv", "-o", "m.fdx", "--tables", "4"], b""
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    ) as run:
        os.close(terminal)
        with suppress(OSError):  # how Linux ends a terminal
            while more := os.read(screen, 4096):
                shown += more
        assert run.stdout.read().startswith(b'{"model":"m.fdx"')
    os.close(screen)
    assert b"Reading the history" in shown


def test_a_misspelt_column_to_ignore_is_refused(bench):
    assert "`smok` is to be ignored" in bench.refused("train history.csv -o other.fdx --ignore smok")
