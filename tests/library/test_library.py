import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fleetdx
from tests import garage

HISTORY, CASES = garage.history(), garage.history(40, seed=1)


def messages(rows):
    kept = ("case_id", "time", "faults")
    return [
        {**{name: row[name] for name in kept}, "readings": {n: v for n, v in row.items() if n not in kept}}
        for row in rows
    ]


SOURCES = {
    "str": lambda rows, folder: str(garage.write(folder / "cases.csv", rows)),
    "path": lambda rows, folder: garage.write(folder / "cases.csv", rows),
    "generator": lambda rows, folder: iter(rows),
    "messages": lambda rows, folder: messages(rows),
    "pandas": lambda rows, folder: pd.DataFrame(rows),
    "polars": lambda rows, folder: pl.DataFrame(rows),
    "arrow": lambda rows, folder: pa.Table.from_pylist(rows),
}


@pytest.fixture(scope="module")
def model():
    return fleetdx.train(HISTORY, tables=8)


def test_the_public_names_are_these_and_all_resolve():
    names = "Diagnoses Diagnosis Evaluation FleetdxError InputError Model ModelError "
    names += "backtest draft_fleet evaluate feed import_fleet load train write_cases"
    assert fleetdx.__all__ == dir(fleetdx) == names.split()
    assert [getattr(fleetdx, name).__name__ for name in fleetdx.__all__] == fleetdx.__all__
    assert not hasattr(fleetdx, "diagnose")


def test_the_package_and_the_command_line_start_without_heavy_libraries():
    code = "import sys, fleetdx.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "numba", "pyarrow", "sqlalchemy", "fastapi", "faust", "pydantic"} & {*loaded.split()}


@pytest.mark.parametrize("source", SOURCES)
def test_every_kind_of_source_trains_diagnoses_and_evaluates_alike(model, source, tmp_path):
    given = SOURCES[source]
    same = fleetdx.train(given(HISTORY, tmp_path), tables=8)
    assert same.diagnose(given(CASES, tmp_path)) == model.diagnose(CASES)
    assert fleetdx.evaluate(same, given(CASES, tmp_path)) == fleetdx.evaluate(model, CASES)


def test_one_dict_gives_the_diagnosis_that_it_gets_in_a_batch(model):
    together = list(model.diagnose(CASES))
    assert [model.diagnose(row) for row in CASES] == together
    assert [model.diagnose(message) for message in messages(CASES)] == together
    assert ["+".join(d.faults) or "ok" for d in together] == [row["faults"] for row in CASES]


@pytest.mark.parametrize(
    "readings",
    [
        {"oil_kpa": np.float32(100), "smoke": np.False_},
        {"oil_kpa": 100, "smoke": False, "model": "FH16", "case_id": " 7 ", "asset": 3},
        {"oil_kpa": 100.0, "smoke": float("inf"), "model": float("nan"), "case_id": 7},
        {"oil_kpa": " 100 ", "smoke": "no", "model": "N/A"},
        {"Oil_kPa": 100, "smoke": 0, "model": float("nan")},
        {"oil_kpa": 100, "smoke": {"confidence": 0.01}, "model": None, "codes": ""},
        {"oil_kpa": 100, "smoke": False, "codes": "p0087; SPN 100 FMI 1"},
        {"oil_kpa": 100, "smoke": False, "codes": ["p0087", 7]},
        {"oil_kpa": 100, "smoke": False, "codes": "N/A"},
    ],
)
def test_bare_readings_in_any_usual_form_need_no_id(model, readings):
    assert model.diagnose(readings) == model.diagnose([readings])[0]
    assert model.diagnose(readings)["probabilities"]["oil_pump"] > 0.5


def test_results_agree_as_objects_dicts_json_columns_and_frames(model):
    found = model.diagnose(CASES)
    dicts = found.to_dicts()
    assert dicts == [d.to_dict() for d in found] == list(map(json.loads, found.to_json_lines().splitlines()))
    assert (found.verdicts, found.faults) == ([d["verdict"] for d in dicts], [d["faults"] for d in dicts])
    assert (len(found), found[-1], found[1:3]) == (40, list(found)[-1], list(found)[1:3])
    frame = found.to_pandas()
    assert frame.to_dict("records") == found.to_polars().to_dicts() == found.to_arrow().to_pylist()
    assert frame["p_turbo"].tolist() == found.probabilities[:, found.hypotheses.index("turbo")].tolist()
    assert frame["why"][frame["faults"] == "turbo"].str.contains("smoke").all()


def test_no_cases_give_empty_results(model):
    found = model.diagnose([])
    assert (list(found), found.probabilities.shape, len(found.to_pandas())) == ([], (0, 3), 0)


def test_a_saved_or_pickled_model_keeps_its_diagnoses_and_options(model, tmp_path):
    tuned = model.using(method="exclusive", boundary=0.8)
    tuned.save(str(tmp_path / "m.fdx"))
    for copy in fleetdx.load(str(tmp_path / "m.fdx")), pickle.loads(pickle.dumps(tuned)):
        assert copy.diagnoser.model.options.boundary == 0.8
        assert copy.diagnose(CASES) == tuned.diagnose(CASES)


def test_prices_given_for_one_call_leave_the_model_as_it_was(model):
    cheap_people = {"diagnose": 1e-30, "repair": 1000, "miss": 1000}
    assert set(model.diagnose(CASES, costs=cheap_people).verdicts) == {"escalate"}
    assert fleetdx.evaluate(model, CASES, costs=cheap_people).escalations == 40
    assert "escalate" not in model.diagnose(CASES).verdicts


def test_training_reports_its_columns_progress_and_held_out_cost():
    rows, steps = [{**row, "cause": row["faults"]} for row in HISTORY], []
    model = fleetdx.train(
        rows,
        columns={"faults": "cause"},
        ignore=["faults"],
        tables=8,
        progress=lambda *step: steps.append(step),
    )
    assert model.readings == {"model": "label", "oil_kpa": "number", "smoke": "flag"}
    assert sorted(model.faults) == ["oil_pump", "turbo"]
    assert "set aside" in model.training["columns"]["faults"]
    assert model.training["held_out"]["cost_share"] < 0.05
    assert 0 <= steps[0][0] < steps[-1][0] <= 1


def test_a_half_life_lets_recent_cases_overrule_old_ones():
    rows = garage.history(600)
    for row in rows[:450]:
        row["faults"] = row["faults"].replace("turbo", "egr")
    smoking = {"oil_kpa": 300, "smoke": True}
    plain, aged = (fleetdx.train(rows, tables=8, half_life_days=days).diagnose(smoking) for days in (None, 2))
    assert aged.probabilities["turbo"] > plain.probabilities["turbo"] + 0.1


def test_an_evaluation_notices_the_cases_that_the_model_was_trained_on(model):
    same_ids = [{**new, "case_id": old["case_id"]} for new, old in zip(CASES, HISTORY, strict=False)]
    assert fleetdx.evaluate(model, HISTORY).seen_in_training
    assert not fleetdx.evaluate(model, same_ids)["seen_in_training"]


def test_why_explains_a_fault_that_the_verdict_does_not_name(model):
    why = model.why({"oil_kpa": 300, "smoke": False}, "oil_pump")
    assert min(why.changes, key=lambda change: change.change).reading == "oil_kpa"


def test_threads_that_share_a_model_get_the_same_diagnoses(model):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.diagnose, CASES * 3)) == list(model.diagnose(CASES)) * 3


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: fleetdx.train(HISTORY, trees=8), "no `trees`; there are .*tables"),
        (lambda model: fleetdx.train(HISTORY, tables="many"), "Expected `int`.*tables"),
        (lambda model: fleetdx.train(HISTORY, half_life_days=0), "must be above 0"),
        (lambda model: fleetdx.train(HISTORY, columns={"label": "x"}), "no `label`; there are .*faults"),
        (lambda model: fleetdx.load("absent.fdx"), "absent.fdx"),
        (lambda model: model.using(method="best"), "'best'.*method"),
        (lambda model: model.diagnose(CASES, cap=2), "the cap is 2"),
        (lambda model: model.diagnose(CASES, costs={"repair": 5}), "diagnose"),
        (lambda model: model.diagnose(42), "a path, a frame or dicts"),
        (lambda model: model.diagnose({"readings": {"oil_kpa": [1]}}), "oil_kpa"),
        (lambda model: model.diagnose({"oil_kpa": [100, 300]}), "oil_kpa"),
        (lambda model: fleetdx.evaluate(model, CASES, misdiagnoses=-1), "misdiagnoses"),
    ],
)
def test_a_bad_argument_raises_an_input_error_that_names_it(model, call, words):
    with pytest.raises(fleetdx.InputError, match=words):
        call(model)
