import pytest

from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, Confidence
from fleetdx.engine.readings.event import Event
from fleetdx.engine.tables.table import Cell, Row, Table
from fleetdx.formats.table_text import write_table
from tests.engine.tables import ALL_BUT_ONE, ONE_EACH, diagnose, diagnoser

ALL, NONE = (dict.fromkeys(("evA", "evB", "evC"), value) for value in (1.0, 0.0))
GARAGE = """!,,smoke,knock,leak,oil <= 140,P0087
turbo,1,1,1,1,0,0
pump,1,0,0,0,1,0
rail,1,0,0,0,0,1
ok,9,0,0,0,0,0"""
HEALTHY = {"smoke": False, "knock": False, "leak": False, "oil": 300.0}


@pytest.mark.parametrize("cap", [0.01, 1e-8])
@pytest.mark.parametrize(("table", "abnormal", "normal"), [(ONE_EACH, ALL, NONE), (ALL_BUT_ONE, NONE, ALL)])
def test_subtraction_tells_three_faults_from_none(table, abnormal, normal, cap):
    assert diagnose(table, abnormal, cap=cap).faults == ["hyp1", "hyp2", "hyp3"]
    assert diagnose(table, normal, cap=cap).verdict == "escalate"


def test_a_subtracted_fault_has_the_probability_of_its_own_run():
    assert set(diagnose(ONE_EACH, ALL, cap=0.01).probabilities.values()) == {0.9998}


def test_an_event_of_even_confidence_brings_no_fault_of_its_own():
    assert diagnose(ONE_EACH, {"evA": 0.0, "evB": 0.5, "evC": 1.0}).faults == ["hyp3"]


def test_the_asymmetric_rule_is_right_on_positive_events_and_misled_by_negative_ones():
    assert diagnose(ONE_EACH, ALL, method="asymmetric", cap=0.01).probabilities["hyp1"] == 0.9998
    assert diagnose(ONE_EACH, NONE, method="asymmetric", cap=0.01).probabilities["hyp1"] == 0.33333
    assert diagnose(ALL_BUT_ONE, ALL, method="asymmetric", cap=0.01).probabilities["hyp1"] == 0.9802


def test_rows_with_only_their_own_event_relevant_are_subtracted_too():
    table = "!,,evA,evB,evC\nhyp1,2,1,-,-\nhyp2,2,-,1,-\nhyp3,2,-,-,1"
    assert diagnose(table, {**ALL, "evC": 0.0}).faults == ["hyp1", "hyp2"]
    assert diagnose(table, NONE).verdict == "escalate"


def test_a_fault_hidden_behind_one_with_more_symptoms_is_found():
    diagnosis = diagnose(GARAGE, {"smoke": True, "knock": True, "leak": True, "oil": 90.0}, codes=[])
    assert diagnosis.faults == ["pump", "turbo"]
    assert "oil <= 140" in [change.event for change in diagnosis.why["pump"].changes]


def test_cases_of_several_faults_split_and_merge_into_a_row_for_each():
    table = "!,,evA,evB,evC\nhyp1+hyp2,1,1,1,0\nhyp2+hyp3,1,0,1,1\nhyp1+hyp3,1,1,0,1"
    rows = write_table(diagnoser(table).model.profiles()).replace(" ", "").split()
    assert rows[1:] == ["hyp1,2,1,-,-", "hyp2,2,-,1,-", "hyp3,2,-,-,1"]
    assert diagnose(table, {**ALL, "evC": 0.0}).faults == ["hyp1", "hyp2"]


@pytest.mark.parametrize("table", ["!,,a,b\nhyp3,1,0,1\nhyp4,1,1,1", "!,,a,b\nhyp3,1,0,-\nhyp4,1,1,-"])
def test_no_fault_is_named_where_nothing_is_abnormal(table):
    assert diagnose(table, {"a": 0.0, "b": 0.0}).reason == "poor_fit"
    assert diagnose(table, {"a": 1.0, "b": 1.0}).faults == ["hyp4"]


def test_another_model_of_machine_is_one_mismatch():
    table = "!,,model = A,model = B,model = C,smoke\nturbo,1,1,0,0,1\nok,1,0,1,0,0"
    assert diagnose(table, {"model": "B", "smoke": True}, method="exclusive").probabilities["turbo"] == 0.5
    assert diagnose(table, {"model": Confidence(0.8, "B")}, method="exclusive").probabilities["ok"] == 0.8
    stranger = diagnose(table, {"model": "D", "smoke": True})
    assert (stranger.faults, stranger.unknown_readings) == (["turbo"], ["model = D"])


def test_hundreds_of_mismatches_stay_finite():
    events = [Event(f"e{at}") for at in range(300)]
    rows = [
        Row((name,), 1.0, {at: Cell(float(at < ones)) for at in range(300)})
        for name, ones in (("a", 200), ("b", 199))
    ]
    diagnosis = diagnose(Table(events, rows), {event.reading: False for event in events}, method="exclusive")
    assert diagnosis.probabilities == {"b": 1.0}
    assert diagnosis.why["b"].changes[0].reading == "e199"


def test_ok_is_not_said_for_lack_of_evidence_or_over_a_strange_or_critical_code():
    critical = Costs(1, 3, 3, critical_codes=("spn 100 fmi 1",))
    assert diagnose(GARAGE, HEALTHY, codes=[]).verdict == "ok"
    assert diagnose(GARAGE, {}).reason == "too_few_readings"
    assert diagnose(GARAGE, HEALTHY, codes=["U0100"]).reason == "unknown_code"
    assert diagnose(GARAGE, HEALTHY, codes=["SPN100-FMI1"], costs=critical).reason == "critical_code"
    assert diagnose(GARAGE, HEALTHY, codes=["P0087", "U0100"]).faults == ["rail"]


def test_what_the_model_cannot_use_is_listed_and_the_rest_is_diagnosed():
    diagnosis = diagnose(
        GARAGE, {" OIL ": "90", "smoke": 15.0, "knock": "loud", "leak": "no", "tyre": 3.0}, codes=[]
    )
    assert (diagnosis.faults, diagnosis.unknown_readings) == (["pump"], ["knock", "smoke", "tyre"])


def test_independent_weighs_each_fault_against_its_absence_and_combined_needs_both_boundaries():
    table, both = "!,,a,b\nf,1,0.9,0.1\ng,1,0.1,0.9\nok,8,0.01,0.01", {"a": True, "b": True}
    absent = (1 * 0.1 + 8 * 0.01) / 9 * (1 * 0.9 + 8 * 0.01) / 9
    assert diagnose(table, both, method="independent").probabilities["f"] == round(
        0.09 / (0.09 + 9 * absent), 5
    )
    passing = {"method": "combined", "boundary": 0.3, "independent_boundary": 0.7}
    assert diagnose(table, both, **passing).faults == ["f", "g"]
    assert diagnose(table, both, **passing | {"boundary": 0.6}).verdict == "escalate"
    assert diagnose(table, both, **passing | {"independent_boundary": 0.9}).verdict == "escalate"


def test_no_cases_give_no_diagnoses():
    assert list(diagnoser(GARAGE).diagnose([])) == []


def test_a_reading_asked_about_in_two_ways_is_refused():
    with pytest.raises(InputError, match="`oil` in two ways"):
        diagnoser("!,,oil,oil <= 3\nok,1,0,0").diagnose([Case("c")])


def test_a_cheap_repair_is_made_on_a_small_chance_of_a_dear_fault():
    costs = Costs(diagnose=100, repair=1, miss=400)
    assert diagnose("!,,leak\nhose,1,1\nok,1,0", {"leak": 0.3}, costs=costs).faults == ["hose"]
