import random

import pytest
from msgspec.structs import replace

from fleetdx.advice.next_check import next_checks
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.engine.readings.event import Event
from fleetdx.engine.tables.table import Row, Table
from fleetdx.formats.model_file import dump_model, load_model
from fleetdx.formats.table_text import parse_event, parse_table, write_table
from fleetdx.reports.sentences import sentences
from tests.training.histories import diagnose, history, trained


def engines(size=600, seed=0, scale=1.0):
    """A worn pump gives a little less pressure than the speed calls for. Cab and door agree, to no end."""
    rng, cases = random.Random(seed), []
    for _ in range(size):
        worn, rpm, cab = rng.random() < 0.3, rng.uniform(600, 3000), rng.gauss(20, 5)
        oil = (40 + 0.1 * rpm + rng.gauss(0, 1) - 7 * worn) * scale
        readings = {"oil": oil, "rpm": rpm, "cab": cab, "door": cab + rng.gauss(0, 1)}
        cases.append((readings, ("pump",) * worn))
    return cases


@pytest.fixture(scope="module")
def model():
    return load_model(dump_model(trained(engines())), "the model")


def test_a_fault_that_no_reading_shows_alone_is_found(model):
    test = history(engines(seed=1))
    found = Diagnoser(model).diagnose(test.batch)
    assert DEFAULT_COSTS.total(zip(found.verdicts, found.faults, test.faults, strict=True)).cost_share < 0.03


@pytest.mark.parametrize("scale", [1.0, 1e-150, 1e150])
def test_only_the_relation_that_tells_is_kept_whatever_the_units(scale):
    (relation,) = trained(engines(scale=scale)).relations
    assert (relation.name, relation.terms) == ("oil", ((pytest.approx(0.1 * scale, rel=0.01), "rpm"),))


def test_the_why_names_a_reading_with_its_value_and_an_event_that_holds(model):
    diagnosis = diagnose(model, {"oil": 233.0, "rpm": 2000.0, "cab": 20.0, "door": 20.0})
    change, *others = diagnosis.why["pump"].changes
    assert diagnosis.faults == ["pump"]
    assert (change.reading, change.value, change.given) == ("oil", 233.0, ("rpm",))
    assert change.usual == pytest.approx((238, 242), abs=0.5)
    assert change.event == f"oil <= {change.usual[0]:g}"
    assert not {"oil", "rpm"} & {other.reading for other in others}


@pytest.mark.parametrize(
    ("oil", "event"), [(200.0, "oil <= 240"), (240.0, "oil <= 240"), (250.0, "oil > 240")]
)
def test_the_event_of_a_written_relation_has_its_bound_worked_out(oil, event):
    table = "!,,oil <= 40 + 0.1*rpm\npump,1,0.99\nok,1,0.01"
    model = Model.of_table(parse_table(table, "the table"))
    (why,) = diagnose(model, {"oil": oil, "rpm": 2000.0}).why.values()
    assert [(change.reading, change.event, change.value) for change in why.changes] == [("oil", event, oil)]


def test_without_one_of_its_readings_a_relation_says_nothing_and_that_reading_is_asked_for(model):
    diagnoser = Diagnoser(model, replace(DEFAULT_COSTS, miss=5))
    found = diagnoser.diagnose([Case("c", {"oil": 233.0})])
    assert found[0].probabilities["pump"] == pytest.approx(model.priors["pump"], abs=0.1)
    assert found.verdicts == ["escalate"]
    assert next_checks(diagnoser, found.evidence)[0].reading == "rpm"


def test_an_exported_table_keeps_its_relations(model):
    batch, own = history(engines(30, seed=2)).batch, Diagnoser(model)
    exported = Model.of_table(parse_table(write_table(model.table(0)), "the export"))
    again = Diagnoser(exported.with_options(method="exclusive", cap=model.options.cap)).diagnose(batch)
    assert again.probabilities == pytest.approx(own.table_probabilities(own.evidence(batch), 0))
    assert "oil - 0.1" in sentences(model.tables(), 2)["pump"][0].replace("0.099", "0.1")


def test_what_an_expert_rules_out_is_not_learned_through_a_relation():
    assert not trained(engines(), relevance={"pump": ["oil"]}).relations


@pytest.mark.parametrize("name", ["a b", "a-1", "a + 2*b", "`a`", "a <= 1", "1e", "a,b", "a is blank"])
def test_any_name_in_a_term_reads_back(name):
    table = Table([Event("x", "<=", -1e-7, ((1e-9, name), (-2.5, "y")))], [Row(("f",), 1.0, {})])
    assert parse_table(write_table(table), "the text") == table


@pytest.mark.parametrize("bound", ["40 + rpm", "0.1*rpm", "40 + 0.1*rpm*load", "40 + 0.1*"])
def test_a_bound_that_is_not_a_number_and_terms_is_refused(bound):
    with pytest.raises(InputError, match="is not a number"):
        parse_event(f"oil <= {bound}")


def test_a_fault_that_two_unrelated_readings_show_only_together_is_found():
    rng = random.Random(0)
    pairs = [(rng.uniform(0, 100), rng.uniform(0, 10)) for _ in range(400)]
    model = trained([({"load": a, "age": b}, ("shaft",) * (a + 10 * b > 120)) for a, b in pairs])
    for load, age, faults in [(95, 3.5, ["shaft"]), (35, 9.5, ["shaft"]), (95, 1.5, []), (15, 9.5, [])]:
        diagnosis = diagnose(model, {"load": load, "age": age})
        assert (diagnosis.reason, diagnosis.faults) == (None, faults)
    assert {"load", "age"} == {model.relations[0].name, model.relations[0].terms[0][1]}


@pytest.mark.parametrize("seed", range(3))
def test_many_numbers_that_say_nothing_make_no_relation(seed):
    rng = random.Random(seed)
    loads = [rng.gauss(0, 1) for _ in range(120)]
    cases = [
        ({f"n{at}": load + rng.gauss(0, 0.3) for at in range(150)}, rng.choice([(), ("f",)]))
        for load in loads
    ]
    assert not trained(cases).relations
