from math import nan

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fleetdx.domain.batch import Batch
from fleetdx.domain.messages import Case, Confidence
from fleetdx.engine.readings.evidence import Reader
from fleetdx.engine.readings.reading import YES_NO, Reading

READINGS = [
    Reading("P0087", "code", YES_NO),
    Reading("knock", "confidence", YES_NO),
    Reading("model", "label", labels=("FH16", "R450", "1")),
    Reading("oil_kpa", "number", (90.0, 140.0, 200.0)),
    Reading("smoke", "flag", YES_NO),
]
NAMES = st.sampled_from([*(reading.name for reading in READINGS), "notes", "Oil_kPa"])
VALUES = st.sampled_from(
    [None, True, 0.0, 0.3, 1, 140.0, 500, float("nan"), "no", "FH16", "r450", Confidence(0.7)]
)
CASES = st.builds(
    Case,
    st.just("c"),
    st.dictionaries(NAMES, VALUES, max_size=3),
    st.sampled_from([None, [], ["P0087", "U1"]]),
)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(CASES, max_size=2))
def test_packed_cases_give_the_evidence_that_their_batch_gives(cases):
    reader = Reader(READINGS, ignored=["notes"])
    packed, general = reader.evidence_of(cases, {"P0087"}), reader.evidence(Batch.of(cases), {"P0087"})
    for part, own in vars(packed).items():
        assert_array_equal(own, getattr(general, part), err_msg=part)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.sampled_from([0, 1, 2, 15, 16, 17, 255, 256, 257, 600]), st.lists(st.integers(-1, 1201), max_size=70)
)
def test_a_numbers_bin_is_the_count_of_the_cuts_below_it(count, numbers):
    cuts, numbers = range(0, 2 * count, 2), [*numbers, 2 * count - 2, 2 * count]
    reader = Reader([Reading("x", "number", tuple(map(float, sorted(cuts))))])
    bins = reader.answers(reader.evidence_of([Case("c", {"x": number}) for number in numbers])).bins
    assert bins[:, 0].tolist() == [sum(cut < number for cut in cuts) for number in numbers]


@pytest.mark.parametrize("spell", [float, str])
def test_a_filler_and_a_flag_that_is_neither_yes_nor_no_are_unknown_however_they_are_sent(spell):
    sent = [{"oil_kpa": 120, "smoke": 1}, {"oil_kpa": -999, "smoke": 0}, {"oil_kpa": 5000, "smoke": 7}]
    cases = [Case("c", {name: spell(value) for name, value in readings.items()}) for readings in sent]
    evidence = Reader(READINGS).evidence_of(cases)
    assert evidence.strangers == {1: ["oil_kpa"], 2: ["smoke"]}
    assert evidence.no_reading == {1, 2}
    assert_array_equal(evidence.values[:, 3:], [[120, 1], [nan, 0], [5000, nan]])
