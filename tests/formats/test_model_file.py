import zlib
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.errors import ModelError
from fleetdx.domain.messages import Case
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.formats.model_file import FORMAT_VERSION, MAGIC, dump_model, load_model
from fleetdx.formats.models import read_model
from fleetdx.training.train import train
from tests.engine.tables import ONE_EACH, diagnoser
from tests.training.histories import history, mixed_history, trained

STORED = dump_model(diagnoser(ONE_EACH).model)


@pytest.mark.parametrize("settings", [{}, {"per_model": "model"}, {"rows": "per-fault"}], ids=str)
def test_a_model_read_back_diagnoses_alike(settings):
    model, cases = trained(mixed_history(), **settings), history(mixed_history(50, seed=1)).batch
    again = load_model(dump_model(model), "model")
    assert list(Diagnoser(again).diagnose(cases)) == list(Diagnoser(model).diagnose(cases))
    assert again.settings == model.settings


@pytest.mark.parametrize(
    "damaged", [STORED[:-1], STORED[:12], STORED[:-5] + b"\0" * 5, STORED + b"\n"], ids=len
)
def test_a_damaged_model_is_refused(damaged):
    with pytest.raises(ModelError, match=r"fleet\.model: the model is truncated or corrupt"):
        load_model(damaged, "fleet.model")


def test_a_model_from_a_newer_fleetdx_is_refused_by_its_version():
    newer = MAGIC + (FORMAT_VERSION + 1).to_bytes(2) + STORED[len(MAGIC) + 2 :]
    with pytest.raises(ModelError, match=f"format version {FORMAT_VERSION + 1}.*upgrade"):
        load_model(newer, "fleet.model")


@pytest.mark.parametrize(
    ("array", "value"),
    [
        (lambda model: model.parts[0].roots, 10**9),
        (lambda model: model.parts[0].nodes["child"], 10**9),
        (lambda model: model.parts[0].nodes["child"][2:], 1),
        (lambda model: model.parts[0].nodes["reading"], 10**6),
        (lambda model: model.parts[0].first_row, 10**9),
        (lambda model: model.parts[0].outcomes, 200),
        (lambda model: model.parts[2].first_row[1:], 1),
        (lambda model: model.sketch.outcomes, 200),
        (lambda model: model.means.outcomes, -1),
        (lambda model: model.means.events["reading"], 10**6),
        (lambda model: model.symptoms.events["reading"], 10**6),
    ],
)
def test_a_model_with_a_right_checksum_and_a_wrong_index_is_refused(array, value):
    model = load_model(dump_model(trained(mixed_history(), method="exclusive", tables=2)), "model")
    array(model)[0] = value
    with pytest.raises(ModelError, match=r"fleet\.model: the model is damaged"):
        load_model(dump_model(model), "fleet.model")


def test_a_model_whose_arrays_differ_in_length_is_refused():
    model = diagnoser(ONE_EACH).model
    short = replace(model, fit=replace(model.fit, importance=model.fit.importance[:1]))
    with pytest.raises(ModelError, match="its limits do not fit"):
        load_model(dump_model(short), "fleet.model")


def test_a_saved_model_holds_no_id_and_no_reading_of_a_real_case():
    labelled = mixed_history(200)
    batch = Batch.of([Case(f"job-{at}", readings) for at, (readings, _) in enumerate(labelled)])
    model = train(History(batch, [faults for _, faults in labelled])).model
    body = zlib.decompress(dump_model(model)[len(MAGIC) + 2 + 32 :])
    assert b"job-" not in body
    values = [np.float64(readings["oil"]) for readings, _ in labelled]
    found = [value for value in values if value.tobytes() in body or value.byteswap().tobytes() in body]
    assert len(found) <= 1  # the healthy median


def test_a_model_of_format_1_loses_its_cases_when_it_is_saved_again():
    model = read_model(Path(__file__).with_name("kept") / "1.model")
    again = load_model(dump_model(model), "model")
    assert again.examples is None
    assert len(again.sketch.fingerprints) == len(model.examples.ids)
