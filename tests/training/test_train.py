import random
from datetime import UTC, datetime, timedelta
from typing import get_args

import numpy as np
import pytest
from msgspec.structs import replace

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, Confidence
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.options import Method, RowKind, TrainSettings
from fleetdx.engine.readings.catalogue import Catalogue
from fleetdx.formats.model_file import dump_model
from fleetdx.formats.table_text import write_table
from fleetdx.training.folds import folds
from fleetdx.training.train import train
from tests.engine import formula
from tests.training.histories import diagnose, flag_history, flags, history, mixed_history, trained


@pytest.fixture(scope="module")
def flag_model():
    return trained(flag_history())


@pytest.mark.parametrize("cap", [None, 1e-12, 1e-8, 0.01, 0.1])
@pytest.mark.parametrize("rows", ["auto", "per-fault"])
def test_each_trained_table_gives_the_plain_formula_on_its_export(rows, cap):
    model, rng = trained(mixed_history(150), rows=rows, tables=4).with_options(cap=cap), random.Random(1)
    engine = Diagnoser(model)
    for readings, _ in mixed_history(8, seed=2):
        for name in rng.sample(sorted(readings), 2):
            doubted = None if readings[name] is None else Confidence(rng.random(), readings[name])
            readings[name] = rng.choice([None, doubted, readings[name]])
        evidence = engine.evidence([Case("c", readings)])
        for at in (0, 1, 2, 4, 6, model.table_count - 2, model.table_count - 1):
            plain = formula.probabilities(model.table(at), readings, model.options.cap)
            wanted = [plain.get(hypothesis, 0) for hypothesis in (*model.faults, "ok")]
            assert engine.table_probabilities(evidence, at)[0] == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    "settings",
    [*({"rows": rows} for rows in get_args(RowKind)), *({"method": m} for m in get_args(Method))],
    ids=str,
)
def test_every_kind_of_rows_and_every_method_beats_people_and_explains_itself(settings):
    model, test = trained(flag_history(), **settings), history(flag_history(each=50, seed=1))
    diagnoses = Diagnoser(model).diagnose(test.batch)
    assert (
        DEFAULT_COSTS.total(zip(diagnoses.verdicts, diagnoses.faults, test.faults, strict=True)).cost_share
        < 0.5
    )
    why = diagnose(model, flags("pump")).why["pump"]
    assert why.changes[0].reading in ("s0", "s1", "s2")


def test_the_held_out_cost_is_about_what_new_cases_cost():
    training, test = train(history(mixed_history(1500))), history(mixed_history(3000, seed=1))
    diagnoses = Diagnoser(training.model).diagnose(test.batch)
    bill = DEFAULT_COSTS.total(zip(diagnoses.verdicts, diagnoses.faults, test.faults, strict=True))
    assert bill.cost_share == pytest.approx(training.bill.cost_share, abs=0.08)
    assert diagnoses.expected_costs.sum() == pytest.approx(bill.excess, rel=0.15)


def test_faults_never_seen_together_are_found_together(flag_model):
    assert diagnose(flag_model, flags("pump", "rail")).faults == ["pump", "rail"]
    assert diagnose(flag_model, flags("pump", "rail", "turbo")).faults == ["pump", "rail", "turbo"]


def test_subtraction_finds_two_faults_in_numbers():
    rng, signs = random.Random(0), {(): "", ("pump",): "oil", ("turbo",): "boost"}
    cases = [
        ({name: rng.gauss(50 if name == sign else 100, 5) for name in ("oil", "boost")}, faults)
        for faults, sign in list(signs.items()) * 100
    ]
    assert diagnose(trained(cases, method="subtract"), {"oil": 50.0, "boost": 50.0}).faults == [
        "pump",
        "turbo",
    ]


def test_a_fault_never_seen_is_escalated_as_a_poor_fit(flag_model):
    assert diagnose(flag_model, flags()).verdict == "ok"
    assert diagnose(flag_model, flags("fan")).reason == "poor_fit"
    assert diagnose(flag_model, flags("fan", "pump")).reason == "poor_fit"


def test_the_dearer_a_miss_the_fewer_unexplained_symptoms_send_a_case_to_a_person(flag_model):
    def fewest(miss):
        cases = [Case("c", flags(**dict.fromkeys(["s12", "s13", "s14", "s15"][:n], True))) for n in range(5)]
        return (
            Diagnoser(flag_model, replace(DEFAULT_COSTS, miss=miss))
            .diagnose(cases)
            .verdicts.index("escalate")
        )

    assert 0 < fewest(miss=20) < fewest(miss=1)


def test_a_sure_repair_is_made_however_dear_it_is(flag_model):
    diagnoser = Diagnoser(flag_model, replace(DEFAULT_COSTS, repair=100, miss=100))
    assert diagnoser.diagnose([Case("c", flags("pump"))])[0].faults == ["pump"]


def test_a_case_with_almost_no_readings_is_escalated(flag_model):
    assert diagnose(flag_model, {"s15": False, "s0": False}).reason == "too_few_readings"


@pytest.mark.parametrize("method", [None, "exclusive"])
def test_without_healthy_cases_a_healthy_machine_gets_no_repair(method):
    model = trained(flag_history([("pump",), ("turbo",)]), method=method)
    assert diagnose(model, flags()).verdict == diagnose(model, flags(s17=True)).verdict == "escalate"


def test_one_event_that_tells_two_faults_apart_does_not_name_one_on_a_quiet_machine():
    model = trained([({"a": False, "b": True}, ("hyp3",)), ({"a": True, "b": True}, ("hyp4",))] * 20)
    assert diagnose(model, {"a": False, "b": True}).faults == ["hyp3"]
    assert diagnose(model, {"a": False, "b": False}).verdict == "escalate"


@pytest.mark.parametrize(
    ("outcomes", "verdict"),
    [([(), ("a",), ("b",)], "escalate"), ([()] * 9 + [("a",)], "ok"), ([()] + [("a",)] * 9, "repair")],
)
def test_where_the_readings_say_nothing_the_verdict_follows_the_priors_and_the_prices(outcomes, verdict):
    rng = random.Random(0)
    cases = history([({"x": rng.random(), "y": rng.random()}, rng.choice(outcomes)) for _ in range(300)])
    training = train(cases, settings=TrainSettings(tables=8))
    diagnoses = Diagnoser(training.model).diagnose(cases.batch)
    assert set(diagnoses.verdicts) == {verdict}
    assert diagnoses[0].probabilities["a"] == pytest.approx(training.model.priors["a"], abs=1e-4)
    assert "no skill" in training.choices["verdicts"]
    assert training.model.table_count == 1


def test_a_model_without_skill_still_sends_critical_and_unknown_codes_to_a_person():
    rng = random.Random(0)
    model = trained([({"x": rng.random()}, ("a",) * (rng.random() < 0.1)) for _ in range(300)])
    diagnoser = Diagnoser(model, replace(DEFAULT_COSTS, critical_codes=["P0217"]))
    diagnoses = diagnoser.diagnose([Case("c", {"x": 0.5}, codes) for codes in ([], ["P0217"], ["P0999"])])
    assert diagnoses.reasons == [None, "critical_code", "unknown_code"]


def test_under_sets_the_one_table_is_that_of_the_symptoms_which_decide(flag_model):
    assert (flag_model.options.method, flag_model.table_count) == ("sets", 1)
    for readings in (flags(), flags("pump"), flags("rail", s0=True)):
        plain = formula.probabilities(flag_model.table(0), readings, flag_model.options.cap)
        assert diagnose(flag_model, readings).probabilities[max(plain, key=plain.get)] > 0.9


def test_folded_rows_split_and_merge_cases_of_several_faults():
    cases = [("110", ("hyp1", "hyp2")), ("011", ("hyp2", "hyp3")), ("101", ("hyp1", "hyp3"))]
    model = trained(
        [(dict(zip("ABC", map(float, bits), strict=True)), faults) for bits, faults in cases], rows="folded"
    )
    assert write_table(model.table(0)).replace(" ", "").split()[1:] == [
        "hyp1,2,1,-,-",
        "hyp2,2,-,1,-",
        "hyp3,2,-,-,1",
    ]


def test_a_blank_is_an_event_only_where_the_history_shows_that_it_says_something():
    events = {str(event) for table in trained(mixed_history()).tables() for event in table.events}
    assert "heat is blank" in events
    assert "boost is blank" not in events


def test_rare_and_unseen_models_of_machine_are_diagnosed_from_the_rest():
    model = trained([*flag_history(model="FH16"), *flag_history(model="FM"), (flags(model="Rare"), ())])
    assert diagnose(model, flags("pump", model="Rare")).faults == ["pump"]
    unseen = diagnose(model, flags("pump", model="New"))
    assert (unseen.faults, unseen.unknown_readings) == (["pump"], ["model = New"])


def test_per_model_tables_still_find_a_second_fault_that_only_the_common_tables_know():
    cases = [
        *flag_history([(), ("pump",), ("rail",)], model="A"),
        *flag_history([(), ("turbo",), ("rail",)], model="B"),
    ]
    model = trained(cases, per_model="model")
    assert [list(own.faults) for own in model.per_model.values()] == [["pump", "rail"], ["rail", "turbo"]]
    assert diagnose(model, flags("pump", "turbo", model="A")).faults == ["pump", "turbo"]
    assert diagnose(model, flags("turbo", model="A")).faults == ["turbo"]
    assert diagnose(model, flags(model="A")).verdict == "ok"


def test_a_catalogue_carries_what_was_learned_to_a_new_model_and_a_reading_overrides_it():
    steering = {"A": "hydraulic", "B": "hydraulic", "C": "electric", "D": "electric", "New": "electric"}
    catalogue = Catalogue("model", {name: {"steering": kind} for name, kind in steering.items()})
    cases = [
        ({"model": name, "stiff": stiff}, (("leak",) if name in "AB" else ("motor",)) * stiff)
        for name in "ABCD" * 30
        for stiff in (False, True)
    ]
    model = trained(cases, catalogue=catalogue)
    assert diagnose(model, {"model": "New", "stiff": True}).faults == ["motor"]
    assert diagnose(model, {"model": "New", "stiff": True, "steering": "hydraulic"}).faults == ["leak"]
    assert diagnose(model, {"model": "C", "stiff": True, "steering": "hydraulic"}).faults == ["leak"]


def test_a_reading_that_the_expert_rules_out_is_not_learned_for_that_fault():
    cases = [({"squeal": True, "cab": "day"}, ("brakes",)), ({"squeal": False, "cab": "sleeper"}, ())] * 100
    assert diagnose(trained(cases), {"cab": "day"}).faults == ["brakes"]
    model = trained(cases, relevance={"brakes": ["squeal"]})
    assert diagnose(model, {"squeal": True, "cab": "sleeper"}).faults == ["brakes"]
    assert (
        diagnose(model, {"cab": "day"}).faults
        == diagnose(model, {"squeal": False, "cab": "day"}).faults
        == []
    )


def test_case_weights_and_what_cases_stand_for_move_the_priors():
    cases = flag_history([(), ("pump",)])
    nine_to_one, settings = np.array([1.0 if faults else 9.0 for _, faults in cases]), TrainSettings(tables=4)
    for training in (
        train(history(cases, nine_to_one), settings=settings),
        train(history(cases), settings=settings, stands_for=nine_to_one),
    ):
        assert training.model.priors["pump"] == pytest.approx(0.1, abs=0.001)


def test_the_order_of_the_columns_does_not_change_the_model():
    cases = mixed_history()
    reversed_cases = [(dict(reversed(readings.items())), faults) for readings, faults in cases]
    assert dump_model(trained(cases)) == dump_model(trained(reversed_cases))


def test_columns_are_read_for_what_they_are_and_identifiers_are_set_aside():
    cases = [
        (
            readings | {"vin": f"V{at}", "row": float(at), "oil": "broken" if at == 5 else readings["oil"]},
            faults,
        )
        for at, (readings, faults) in enumerate(mixed_history())
    ]
    training = train(history(cases), settings=TrainSettings(tables=2))
    kinds = {reading.name: reading.kind for reading in training.model.readings}
    assert kinds == {"boost": "number", "heat": "number", "model": "label", "oil": "number", "smoke": "flag"}
    assert training.columns["vin"] == "taken as the asset"
    assert diagnose(training.model, cases[0][0]).unknown_readings == []


@pytest.mark.parametrize(
    ("cases", "cause"),
    [
        ([({"a": 1.0}, None)], "no confirmed case"),
        ([({"a": 1.0}, ()), ({"a": 2.0}, ())], "the same outcome"),
        ([({}, ()), ({}, ("pump",))], "no reading"),
    ],
)
def test_a_history_that_cannot_give_a_model_is_refused_with_the_cause(cases, cause):
    with pytest.raises(InputError, match=cause):
        trained(cases)


@pytest.mark.parametrize("seed", range(12))
def test_any_small_odd_history_trains_and_diagnoses(seed):
    rng = random.Random(seed)
    values = [
        [None],
        [1.0],
        [True, False],
        ["x", "y", None],
        [0.0, 1e300, -1e300, 1e-300, None],
        [Confidence(0.3), 2.0, "x"],
    ]
    columns = {"a": values[2], **{f"r{at}": rng.choice(values) for at in range(rng.randrange(4))}}
    outcomes = [(), ("a",), ("b",), ("a", "b")]
    rng.shuffle(outcomes)
    cases = [
        ({name: rng.choice(own) for name, own in columns.items()}, outcomes[at % (2 + seed % 3)])
        for at in range(rng.choice([2, 3, 5, 30]))
    ]
    model = trained(cases, rows=get_args(RowKind)[seed % len(get_args(RowKind))], tables=rng.choice([1, 3]))
    diagnoses = Diagnoser(model).diagnose(history(cases).batch)
    assert np.isfinite(diagnoses.probabilities).all()
    assert len(list(diagnoses)) == len(cases)


def test_folds_are_contiguous_in_time_within_an_outcome_and_keep_an_asset_whole():
    start, days = datetime(2026, 1, 1, tzinfo=UTC), random.Random(0).sample(range(80), 80)
    faults = [("pump",) * (day % 2) for day in days]
    timed = [Case(str(day), time=start + timedelta(day)) for day in days]
    assert folds(History(Batch.of(timed), faults), 4).tolist() == [day // 20 for day in days]
    owned = [Case(str(day), asset=f"truck-{day % 9}") for day in days]
    fold = folds(History(Batch.of(owned), faults), 4).tolist()
    assert len({(case.asset, at) for case, at in zip(owned, fold, strict=True)}) == 9
    assert set(fold) == {0, 1, 2, 3}
