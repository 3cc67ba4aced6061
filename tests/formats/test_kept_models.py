"""Every later version must open the models in `kept/`. Add one with each format, and never remake one."""

import json
from pathlib import Path

import pytest

from fleetdx.formats.model_file import FORMAT_VERSION
from fleetdx.formats.models import read_model
from tests.training.histories import diagnose

KEPT = Path(__file__).with_name("kept")


def test_the_current_format_has_a_kept_model():
    assert (KEPT / f"{FORMAT_VERSION}.model").exists()


def test_a_kept_model_has_its_settings():
    model = read_model(KEPT / "1.model")
    assert (model.settings.per_model, model.settings.relevance) == ("model", {"pump": ["oil", "heat"]})
    assert model.settings.catalogue.features["A"] == {"axles": 3}


def test_a_kept_model_has_its_relations_and_its_least_saving():
    model = read_model(KEPT / "1-relations.model")
    assert [(r.name, r.terms) for r in model.relations] == [
        ("oil_kpa", ((0.09952, "rpm"),)),
        ("oil_kpa", ((0.09902, "rpm"),)),
    ]
    assert model.fit.least_saving == 0.12


@pytest.mark.parametrize("path", sorted(KEPT.glob("*.model")), ids=lambda path: path.name)
def test_a_kept_model_diagnoses_as_it_did(path):
    model = read_model(path)
    for then in map(json.loads, path.with_suffix(".jsonl").read_text().splitlines()):
        now = diagnose(model, then["readings"])
        assert (now.verdict, now.faults) == (then["verdict"], then["faults"])
        assert now.probabilities == pytest.approx(then["probabilities"], abs=1e-4)
