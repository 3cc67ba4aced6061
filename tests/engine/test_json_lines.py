"""Diagnoses are written as JSON without the objects, and must be just what those would give."""

import json
import random
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetdx.domain.messages import Case, Confidence, Gist, encode
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.pieces import joined, piece
from fleetdx.engine.ranking import largest
from fleetdx.formats.models import write_model
from tests.training.histories import mixed_history, trained

ODD = 'a "b",\n\\ é\u2028]' + "x" * 70


def oddly_named(readings):
    return {name + ODD: value + ODD if isinstance(value, str) else value for name, value in readings.items()}


@pytest.fixture(scope="module")
def model():
    return trained([(oddly_named(r), tuple(f + ODD for f in faults)) for r, faults in mixed_history(300)])


@pytest.fixture(scope="module")
def diagnoses(model):
    rng, cases = random.Random(0), []
    for at, (readings, _) in enumerate(mixed_history(150, seed=1)):
        readings["smoke"] = rng.choice([readings["smoke"], Confidence(0.7), None])
        readings["oil"] = rng.choice([readings["oil"], 1e-7, 1e22, Confidence(0.9, 150.0)])
        readings |= {"stranger": 1.0} if at % 7 == 0 else {}
        asset, time = (ODD, datetime(2027, 1, 2, tzinfo=UTC)) if at % 2 else (None, None)
        cases.append(Case(f"{at}{ODD}", oddly_named(readings), None, asset, time))
    return Diagnoser(model).diagnose(cases)


def test_each_line_is_what_its_message_encodes_to_in_the_same_order(diagnoses):
    def in_order(line):
        return json.loads(line, object_pairs_hook=list)

    assert list(map(in_order, diagnoses.json_messages())) == [in_order(encode(one)) for one in diagnoses]


def test_names_and_values_come_back_as_they_were_sent(diagnoses):
    assert [one.case_id for one in diagnoses] == [f"{at}{ODD}" for at in range(150)]
    assert [one.asset for one in diagnoses] == [None, ODD] * 75
    lines = [line for one in diagnoses for why in one.why.values() for line in why.changes]
    odd = " ".join(ODD.split())  # a name or a label is kept on one line
    assert {1e-7, 1e22, Confidence(0.9, 150.0), Confidence(0.7), True, f"A{odd}"} <= {c.value for c in lines}
    assert all(line.reading.endswith(odd) and not line.event.endswith(".0") for line in lines)


def test_a_gist_says_what_its_diagnosis_does(diagnoses):
    for gist, whole in zip(diagnoses.gists(), diagnoses, strict=True):
        said = json.loads(encode(whole))
        assert json.loads(encode(gist)) == {name: said[name] for name in Gist.__struct_fields__}


def test_no_cases_give_no_lines(model):
    assert bytes(Diagnoser(model).diagnose([]).json_lines()) == b""


def test_diagnosing_does_not_wait_for_scipy_to_load(model, tmp_path):
    write_model(model, tmp_path / "model")
    code = "import sys, fleetdx; fleetdx.load(sys.argv[1]).diagnose({}); print(*sys.modules)"
    for _ in range(2):  # the first may compile, which does load it
        loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True)
    assert "scipy.linalg" not in loaded.split()


@given(st.lists(st.text(st.characters(min_codepoint=32, codec="utf-8"), max_size=80), min_size=1), st.data())
def test_pieces_are_joined_in_the_order_of_their_layout(lines, data):
    order = data.draw(st.lists(st.integers(0, len(lines) - 1)))
    text, layout = "".join(f"{line}\n" for line in lines), np.array([piece(at) for at in order], np.uint32)
    assert bytes(joined(layout, text.encode())).decode() == "".join(lines[at] for at in order)


@given(st.lists(st.integers(-3, 9), max_size=70), st.integers(0, 8))
def test_the_largest_sizes_are_found_in_order_and_the_first_of_equal_ones_first(sizes, wanted):
    found = np.empty(wanted, np.int64)
    count = largest(np.array(sizes, np.float64), len(sizes), found)
    by_size = sorted((at for at, size in enumerate(sizes) if size > 0), key=lambda at: -sizes[at])
    assert found[:count].tolist() == by_size[:wanted]
