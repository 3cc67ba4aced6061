"""Forests walk many cases at once, and a case that lacks readings may average fewer tables."""

import numpy as np
import pytest
from msgspec.structs import replace

from fleetdx.domain.messages import Case, Confidence
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.tables.parts import weigher
from fleetdx.formats.model_file import dump_model, load_model
from tests.engine import formula
from tests.training.histories import mixed_history, trained

TABLES = 12  # in each half of the forest, which is more than are walked together


@pytest.fixture(scope="module")
def model():
    cases = [(readings, faults[:1]) for readings, faults in mixed_history(200)]
    return trained(cases, tables=2 * TABLES, method="exclusive")


def thinned(model, thinning):
    return replace(
        model, parts=[replace(part, thinning=thinning) for part in model.parts[:2]] + model.parts[2:]
    )


def shares(model, readings):
    engine = Diagnoser(model)
    answers = engine.reader.answers(engine.evidence([Case("c", readings)]))
    return weigher(model.parts[0], model.asked, model.options.cap).shares(answers)[0]


def mean_of_first(tables, model, readings):
    each = [formula.probabilities(model.table(at), readings, model.options.cap) for at in range(tables)]
    return np.mean([[one.get((*outcome, "ok")[0], 0) for outcome in model.outcomes] for one in each], axis=0)


@pytest.mark.parametrize(
    "unsure", [{}, {"oil": None, "model": None}, {"model": Confidence(0.6, "A"), "boost": None}], ids=str
)
def test_a_forest_gives_the_mean_of_what_the_formula_gives_its_tables(model, unsure):
    readings = {"oil": 240.0, "boost": 1.5, "heat": 90.0, "model": "B", "smoke": False} | unsure
    assert shares(model, readings) == pytest.approx(mean_of_first(TABLES, model, readings), abs=1e-6)


def test_a_thinned_forest_averages_its_first_tables_and_all_of_them_if_nothing_is_unknown(model):
    few, every = {"model": "B"}, {"oil": 240.0, "boost": 1.5, "heat": 90.0, "model": "B", "smoke": False}
    again = load_model(dump_model(thinned(model, 4.0)), "model")
    assert shares(again, few) == pytest.approx(mean_of_first(TABLES // 4, model, few), abs=1e-6)
    assert shares(again, few) != pytest.approx(shares(model, few), abs=1e-4)
    assert shares(again, every).tolist() == shares(model, every).tolist()


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_size_of_a_forests_weights_does_not_matter(model, scale):
    scaled = replace(model, parts=[replace(model.parts[0], weights=model.parts[0].weights * scale)])
    assert shares(scaled, {"oil": 240.0}) == pytest.approx(shares(model, {"oil": 240.0}), abs=1e-6)


def test_small_trees_are_not_thinned(model):
    assert [part.thinning for part in model.parts[:3]] == [1, 1, 1]


@pytest.mark.parametrize("method", ["exclusive", "sets", "subtract"])
def test_a_case_gets_the_same_diagnosis_in_a_batch_of_several_blocks_as_alone(model, method):
    rng, engine = np.random.default_rng(0), Diagnoser(thinned(model, 4.0).with_options(method=method))
    cases = [
        Case("c", {name: value for name, value in readings.items() if rng.random() < 0.7})
        for readings, _ in mixed_history(150, seed=3)
    ]
    cases[70].readings["smoke"] = Confidence(0.7)
    assert list(engine.diagnose(cases)) == [engine.diagnose([case])[0] for case in cases]
