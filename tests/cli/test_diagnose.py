import json
import subprocess
from pathlib import Path

import pytest

import fleetdx
from tests import garage
from tests.commands import FLEETDX


def test_a_pipe_gets_a_line_for_each_case_as_python_does(bench):
    assert (
        bench.piped("diagnose model.fdx new.csv")
        == fleetdx.load("model.fdx").diagnose("new.csv").to_json_lines()
    )
    verdicts = [record["verdict"] for record in bench.records("diagnose table.txt cases.csv")]
    assert verdicts == ["repair", "repair", "ok", "repair", "ok", "repair", "escalate", "repair"]


def test_the_method_and_the_cap_change_the_figures(bench):
    Path("both.txt").write_text("smoke,1\nknock,1\n")
    assert bench.records("diagnose table.txt both.txt")[0]["faults"] == ["injector", "turbo"]
    (alone,) = bench.records("diagnose table.txt both.txt --method exclusive --cap 0.1")
    assert alone["probabilities"] == {"turbo": 0.45, "injector": 0.45, "ok": 0.1}


def test_the_costs_file_may_come_from_a_flag_or_a_variable(bench, monkeypatch):
    Path("costs.toml").write_text("diagnose = 7\nrepair = 3\nmiss = 3\n")
    by_flag = bench.records("diagnose table.txt cases.csv --costs costs.toml")
    monkeypatch.setenv("FLEETDX_COSTS", "costs.toml")
    assert bench.records("diagnose table.txt cases.csv") == by_flag
    assert by_flag[6]["expected_cost"] == 7


def test_a_terminal_lists_the_first_cases_and_counts_them_all(bench):
    shown = bench.on_a_terminal("diagnose table.txt cases.csv --show 2")
    assert "a repair turbo 0.00 turbo 100.0% +0.750 smoke" in shown
    assert " c ok " not in shown
    assert "All 8 cases" in shown
    assert "escalate (too few readings) 1 12.5%" in shown
    assert bench.on_a_terminal("diagnose table.txt cases.csv --json").startswith('{"case_id":"a"')


def test_markup_and_escape_codes_in_a_case_stay_text_on_a_terminal(bench):
    case = {"case_id": "[red]\x1b[2J:fire:", "readings": {"smoke": 1, "[/]\x07": 2}}
    Path("odd.jsonl").write_text(json.dumps(case))
    for command in "diagnose", "explain":
        shown = bench.on_a_terminal(f"{command} table.txt odd.jsonl")
        assert r"[red]\x1b[2J:fire:" in shown
        assert r"[/]\x07" in shown


def test_a_case_on_standard_input_is_answered_before_the_next_arrives(bench):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*FLEETDX, "diagnose", "table.txt"], **pipes) as run:
        for case_id in "one", "two":
            run.stdin.write(json.dumps({"case_id": case_id, "readings": {"smoke": True}}).encode() + b"\n")
            assert json.loads(run.stdout.readline())["case_id"] == case_id
    assert run.returncode == 0


def test_a_reader_that_stops_early_causes_no_error_message(bench):
    garage.write(Path("long.csv"), garage.history(5000))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*FLEETDX, "diagnose", "model.fdx", "long.csv"], **pipes) as run:
        assert run.stdout.readline().startswith(b'{"case_id":"s0-0"')
        run.stdout.close()
        assert run.stderr.read() == b""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("absent.fdx cases.csv", "absent.fdx"),
        ("cases.csv table.txt", "not a model file"),
        ("table.txt absent.csv", "absent.csv"),
        ("table.txt cases.csv --cap 0.5", "the cap is 0.5"),
        ("table.txt cases.csv --boundary nan", "a boundary is nan"),
    ],
)
def test_bad_input_is_refused_by_name(bench, line, words):
    assert words in bench.refused(f"diagnose {line}")


@pytest.mark.parametrize(
    "bad",
    [
        "{broken",
        "[]",
        "{}",
        '{"case_id": "x", "readings": {"smoke": NaN}}',
        '{"case_id": "x", "readings" : {"smoke": {"confidence": 15}}}',
        '{"case_id": "x",',
        "120}}",
        '{"case_id": "", "smoke": 1}',
        '{"case_id": "x", "smoke": [1]}',
        '{"case_id": "x", "smoke": {"confidence": 15}}',
        '{"case_id": "x", "smoke": 1, "SMOKE": 0}',
        '{"case_id": "x", "readings": {}, "time": "soon"}',
        '{"case_id": "x", "codes": {}}',
        pytest.param(json.dumps({"case_id": "x"} | {f"r{n}": 1 for n in range(10_100)}), id="wide"),
    ],
)
@pytest.mark.parametrize("good", [{"readings": {"smoke": True}}, {"smoke": True}], ids=["messages", "rows"])
@pytest.mark.parametrize("place", [0, 2])
def test_a_bad_line_is_named_and_its_neighbours_are_diagnosed(bench, capsys, bad, good, place):
    lines = [json.dumps({"case_id": case_id, **good}) for case_id in "abc"]
    lines.insert(place, bad)
    Path("mixed.jsonl").write_text("\n".join(lines))
    assert "bad lines left out: 1" in bench.refused("diagnose table.txt mixed.jsonl")
    out, err = capsys.readouterr()
    assert [(d["case_id"], d["faults"]) for d in map(json.loads, out.splitlines())] == [
        (c, ["turbo"]) for c in "abc"
    ]
    assert f"mixed.jsonl, line {place + 1}: " in err


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"case_id": "\xff", "readings": {}}', "UTF-8"),
        (b'{"case_id": "x", "model": "\xff"}', "UTF-8"),
        (b'{"case_id": "x", "readings": {"note": "%s"}}' % (b"n" * 9_000_000), "over the limit"),
    ],
    ids=["message", "row", "long"],
)
def test_a_line_that_is_not_even_text_spares_its_neighbours(bench, capsys, bad, cause):
    Path("mixed.jsonl").write_bytes(b"\n".join(['{"case_id": "é"}'.encode(), bad, b'{"case_id": "b"}']))
    assert "bad lines left out: 1" in bench.refused("diagnose table.txt mixed.jsonl")
    out, err = capsys.readouterr()
    assert [json.loads(line)["case_id"] for line in out.splitlines()] == ["é", "b"]
    assert "mixed.jsonl, line 2: " in err
    assert cause in err
