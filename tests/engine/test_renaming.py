from functools import cache

import numpy as np
import pytest

from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.messages import Case
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.options import TrainSettings
from fleetdx.engine.model.renaming import renamed, without_placeholders
from fleetdx.formats.model_check import misfits
from fleetdx.training.train import train
from tests.rebuilds.rebuilding import SIGNS, history_of, labelled

FAULTS = ("pump", "turbo", "blower", "harmless", None)
CASES = labelled("c", 150, FAULTS, SIGNS | {"blower": "boost"})  # two names for one fault
KINDS = [
    ("minimised", "exclusive"),
    ("minimised", "subtract"),
    ("minimised", "sets"),
    ("per-fault", "exclusive"),
]


@cache
def trained(rows):
    return train(history_of(CASES), DEFAULT_COSTS, TrainSettings(rows, "exclusive", tables=16)).model


def typical(model, **signs):
    return Diagnoser(model).diagnose([Case("typical", dict.fromkeys(SIGNS.values(), 0) | signs)])[0]


def diagnosed(model):
    return Diagnoser(model).diagnose([case for case, _ in CASES])


@pytest.mark.parametrize(("rows", "method"), KINDS)
def test_a_rename_changes_nothing_but_the_name(rows, method):
    model = trained(rows).with_options(method=method)
    before, after = diagnosed(model), diagnosed(renamed(model, {"pump": ("water pump",)}))
    assert np.array_equal(after.probabilities, before.probabilities)
    assert after.faults == [("water pump",) if named == ("pump",) else named for named in before.faults]


@pytest.mark.parametrize(("rows", "method"), KINDS)
def test_two_names_that_could_not_be_told_apart_are_repaired_once_merged(rows, method):
    model = trained(rows).with_options(method=method)
    merged = renamed(model, {"blower": ("turbo",)})
    assert list(misfits(merged)) == []
    after = typical(merged, boost=12)
    assert (after.faults, after.why["turbo"].prior) == (["turbo"], pytest.approx(0.4))
    assert after.probabilities["turbo"] > 0.8


@pytest.mark.parametrize(("rows", "method"), KINDS)
def test_a_fault_that_means_ok_is_not_repaired(rows, method):
    model = renamed(trained(rows).with_options(method=method), {"harmless": ()})
    assert (typical(model).verdict, typical(model, oil=12).faults) == ("ok", ["pump"])


def test_a_case_that_looks_like_those_nobody_could_explain_goes_to_a_person():
    model = renamed(trained("minimised"), {"pump": ("pending",)})
    assert typical(model, oil=12).faults == ["pending"]
    assert typical(without_placeholders(model), oil=12).verdict == "escalate"
