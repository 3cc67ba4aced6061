from pathlib import Path

import pytest

import fleetdx
from fleetdx.formats.models import read_model


def test_evaluate_prints_one_object_with_the_plain_sums(bench):
    (run,) = bench.records("evaluate table.txt cases.csv --json")
    sums = {"cases": 7, "cost_perfect": 15, "cost_human": 22, "cost": 30, "cost_share": 15 / 7}
    counts = {"false_positives": 2, "false_negatives": 2, "escalations": 1}
    assert (sums | counts).items() <= run.items()
    assert run == fleetdx.evaluate("table.txt", "cases.csv").to_dict() | {"model": "table.txt"}


def test_a_terminal_gets_the_costs_the_faults_and_the_misdiagnoses(bench):
    shown = bench.on_a_terminal("evaluate table.txt cases.csv")
    for words in ("= cost 30.00", "savings -8.00", "turbo 3 1 1 1 1 8.00", "d turbo 100.0% injector 0.0%"):
        assert words in shown


def test_models_and_methods_stand_side_by_side(bench):
    runs = bench.records("evaluate table.txt model.fdx new.csv --method exclusive --method independent")
    assert [run["model"] for run in runs] == [
        f"{model} {method}" for model in ("table.txt", "model.fdx") for method in ("exclusive", "independent")
    ]
    assert (
        runs[3]["expected_excess"]
        == fleetdx.evaluate("model.fdx", "new.csv", method="independent").expected_excess
    )
    assert "False positives / false negatives" in bench.on_a_terminal("evaluate table.txt model.fdx new.csv")


@pytest.mark.parametrize(
    ("split", "pairs"),
    [
        ("self", [("all", "all")]),
        ("time", [("earlier", "earlier"), ("earlier", "later")]),
        ("halves", [("A", "A"), ("A", "B"), ("B", "A"), ("B", "B")]),
    ],
)
def test_a_split_trains_afresh_and_tests_on_each_part(bench, split, pairs):
    runs = bench.records(f"evaluate model.fdx new.csv --split {split}")
    assert [(run["trained_on"], run["tested_on"]) for run in runs] == pairs
    assert [run["seen_in_training"] for run in runs] == [trained == tested for trained, tested in pairs]
    assert sum({run["tested_on"]: run["cases"] for run in runs}.values()) == 100


def test_halves_need_no_model_and_have_their_mixes_compared(bench):
    shown = bench.on_a_terminal("evaluate new.csv --split halves --html report.html")
    assert "A → B is trained on A and tested on B" in shown
    assert "Mix of outcomes" in shown
    assert "Mix of outcomes" in Path("report.html").read_text()


@pytest.mark.parametrize("method", ["exclusive", "combined"])
def test_a_tuned_model_keeps_its_boundaries_and_costs_what_tune_said(bench, method):
    (swept,) = bench.records(f"tune model.fdx new.csv --method {method} -o tuned.fdx --html tune.html")
    settings = read_model("tuned.fdx").settings
    assert {name: getattr(settings, name) for name in swept["boundaries"]} == swept["chosen"]["boundaries"]
    assert bench.records("evaluate tuned.fdx new.csv")[0]["cost"] == swept["chosen"]["cost"]
    assert "flat region" in Path("tune.html").read_text()


@pytest.mark.parametrize(("method", "words"), [("exclusive", "chosen"), ("combined", "(across)")])
def test_tuning_on_the_training_cases_draws_the_plot_with_a_warning(bench, method, words):
    shown = bench.on_a_terminal(f"tune model.fdx history.csv --method {method}")
    assert words in shown
    assert "The model was trained on these cases" in shown


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("evaluate cases.csv", "give a model before the history"),
        ("evaluate table.txt cases.csv --method best", "'best'"),
        ("evaluate table.txt cases.csv --split self", "no training settings"),
        ("evaluate cases.csv --split time", "needs a time"),
        ("evaluate table.txt cases.csv --html cases.csv", "an input of the command"),
        ("tune table.txt cases.csv -o cases.csv", "an input of the command"),
        ("tune table.txt cases.csv -o table.txt", "an input of the command"),
    ],
)
def test_bad_input_is_refused_with_its_cause(bench, line, words):
    assert words in bench.refused(line)
