from contextlib import contextmanager

import numpy as np
import pytest
from msgspec.structs import replace

from fleetdx.demo.fleet import Fleet
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.errors import ConflictError
from fleetdx.domain.messages import Case
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import TrainSettings
from fleetdx.formats.model_file import dump_model
from fleetdx.formats.table_text import parse_table
from fleetdx.ledger.faults import FaultNames
from fleetdx.rebuilds.confirmed import confirmed_cases
from fleetdx.rebuilds.heritage import with_heritage
from fleetdx.rebuilds.rebuild import is_due
from fleetdx.rebuilds.training_set import TrainingSet
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.training.train import train
from tests.rebuilds.rebuilding import KNOWN, SIGNS, Loop, history_of, labelled, shuffled, table_model

HISTORY = labelled("old", 160)
QUICK = TrainSettings(rows="minimised", method="exclusive", tables=8)


@contextmanager
def opened(url):
    with Service.open(ServiceSettings(database_url=url, audit_rate=0)) as service:
        yield Loop(service)


@pytest.fixture
def loop(sqlite_url):
    with opened(sqlite_url) as loop:
        yield loop


@pytest.fixture
def running(loop):
    """With a rebuilt champion, whose settings make further rebuilds quick."""
    loop.releases.install(train(history_of(labelled("other", 40)), settings=QUICK).model)
    assert loop.load(HISTORY).rebuild(force=True).version == 2
    return loop


def test_import_and_rebuild_give_the_model_that_train_gives(database_url):
    with opened(database_url) as loop:
        done = loop.load(HISTORY).rebuild()
        assert (done.decision, done.champion, done.version) == ("promoted", None, 1)
        assert loop.releases.models.file(1) == dump_model(train(history_of(HISTORY)).model)
        assert loop.releases.rebuilds.recent() == [done]


def test_an_empty_ledger_waits(loop):
    assert not is_due(loop.service.ledger, DEFAULT_COSTS)
    assert loop.rebuild().decision == "waiting"


def test_without_history_the_first_model_comes_once_outcomes_justify_it(loop):
    assert loop.live(labelled("a", 8)).rebuild().decision == "waiting"
    assert {diagnosis.reason for diagnosis in loop.diagnose(labelled("b", 4))} == {"no_model"}
    assert loop.live(labelled("c", 120)).rebuild().decision == "promoted"
    assert loop.share_right(labelled("d", 40)) > 0.9


def test_outcomes_that_are_noise_justify_no_first_model(loop):
    assert loop.live(shuffled(labelled("a", 120))).rebuild().decision == "waiting"


def test_a_rebuild_is_due_only_after_a_new_outcome_a_correction_or_new_prices(running):
    ledger, (case, _) = running.service.ledger, HISTORY[0]
    running.diagnose(labelled("unconfirmed", 10))
    assert not is_due(ledger, DEFAULT_COSTS)
    assert is_due(ledger, replace(DEFAULT_COSTS, miss=30))
    running.confirm([(case, ("turbo",))])
    assert is_due(ledger, DEFAULT_COSTS)


def test_the_same_outcomes_store_no_second_copy_of_the_model(running):
    assert running.rebuild().decision == "unchanged"
    assert len(running.releases.models.versions()) == 2


def test_a_new_fault_is_learned_and_holds_nothing(running):
    assert running.share_right(labelled("before", 20, ["doser"])) == 0
    done = running.live(labelled("new", 40, ["doser"])).rebuild()
    assert (done.decision, done.figures.new_faults) == ("promoted", ("doser",))
    assert (done.figures.older.cases, done.figures.newer.cases) == (160, 40)
    assert running.share_right(labelled("after", 50, [*KNOWN, "doser"])) > 0.9


@pytest.mark.parametrize("route", [Loop.live, Loop.load])
def test_shuffled_outcomes_hold_the_rebuild_until_they_are_corrected(running, route):
    batch = labelled("slipped", 100)
    done = route(running, shuffled(batch)).rebuild()
    assert (done.decision, running.releases.serving()) == ("held", 2)
    assert "no model can predict" in done.reason
    assert running.confirm(batch).rebuild().decision in ("promoted", "refused")


def test_a_shuffled_batch_is_found_among_sound_outcomes(running):
    running.live(labelled("before", 150) + shuffled(labelled("slipped", 150)) + labelled("after", 150))
    done = running.rebuild()
    assert done.decision == "held"
    assert "slipped-" in done.reason


def test_wrong_outcomes_scattered_among_sound_ones_give_no_model_that_forgets(running):
    pairs = zip(shuffled(labelled("slipped", 400)), labelled("sound", 400), strict=True)
    done = running.live([case for pair in pairs for case in pair]).rebuild()
    assert (done.decision, running.releases.serving()) == ("refused", 2)
    assert done.figures.overall.challenger < done.figures.overall.champion


def test_force_passes_over_a_hold_and_says_so(running):
    done = running.live(shuffled(labelled("slipped", 300))).rebuild(force=True)
    assert (done.decision, running.releases.serving()) == ("promoted", 3)
    assert done.reason.startswith("forced")


def test_a_fleet_whose_faults_now_show_otherwise_is_learned_with_recent_cases_weighing_more(loop):
    moved = {"pump": "boost", "turbo": "heat", "cooler": "oil"}
    loop.load(labelled("old", 300, days=(0, 100))).rebuild()
    done = loop.live(labelled("new", 500, signs=moved, days=(200, 365))).rebuild()
    assert done.decision == "promoted"
    assert done.figures.half_life_days
    assert loop.share_right(labelled("after", 40, signs=moved)) > 0.9


def test_people_who_report_only_mistakes_do_not_hold_the_rebuild(running):
    cases = labelled("reported", 60, ["pump", "turbo", "cooler"])
    others = [[name for name in SIGNS if name not in (*real, "doser")] for _, real in cases]
    mistakes = [(case, (others[at][at // 3 % 2],)) for at, (case, _) in enumerate(cases)]
    assert running.live(mistakes).rebuild().decision != "held"


def test_reported_mistakes_with_some_reported_successes_do_not_look_shuffled(sqlite_url):
    with opened(sqlite_url) as loop:
        loop.releases.install(train(Fleet(noise=2).history(600), settings=QUICK).model)
        year = list(Fleet(seed=1, noise=2, new_fault_at=1, prefix="new").cases(3000))
        sure = [(one, told) for one, told in zip(year, loop.diagnose(year), strict=True) if not told.reason]
        wrong = [one for one, told in sure if tuple(told.faults) != one[1]]
        right = [one for one, told in sure if tuple(told.faults) == one[1]]
        assert len(wrong) > 50
        assert loop.confirm(sorted(wrong + right[:15], key=str)).rebuild().decision != "held"


def test_the_champion_s_settings_and_tuned_boundary_are_reused(loop):
    tuned = train(history_of(labelled("other", 40)), settings=replace(QUICK, ignore=["nox"])).model
    loop.releases.install(tuned.with_options(boundary=0.7))
    model = loop.releases.diagnoser_of(loop.load(HISTORY).rebuild(force=True).version).model
    assert (model.settings.tables, model.options.boundary) == (8, 0.7)
    assert "nox" not in [reading.name for reading in model.readings]


def test_an_installed_model_is_not_replaced_by_one_trained_on_a_few_of_its_failures(loop):
    loop.releases.install(train(history_of(HISTORY), settings=QUICK).model)
    loop.diagnose(labelled("unconfirmed", 100))
    done = loop.live(labelled("odd", 30, ["pump", "turbo"], signs={})).rebuild()
    assert (done.decision, loop.releases.serving()) == ("waiting", 1)


def test_an_installed_model_learns_new_faults_and_keeps_its_own_through_several_rebuilds(loop):
    old = history_of(labelled("old", 90, ["pump", "turbo", None]))
    loop.releases.install(train(old, settings=replace(QUICK, rows="auto")).model)
    loop.diagnose(labelled("unconfirmed", 100, [None]))
    for fault in ("doser", "cooler"):
        done = loop.live(labelled(fault, 30, [fault])).rebuild()
        assert (done.decision, done.figures.new_faults) == ("promoted", (fault,))
    assert (done.figures.older.cases, done.figures.newer.cases) == (30, 30)
    assert loop.share_right(labelled("after", 50, [*KNOWN, "doser"])) > 0.9


def test_outcomes_of_only_some_faults_do_not_make_an_installed_model_forget_the_others(loop):
    loop.releases.install(train(history_of(HISTORY), settings=QUICK).model)
    loop.live(labelled("some", 40, ["pump", None])).rebuild(force=True)
    assert loop.releases.serving() == 2
    assert loop.share_right(labelled("after", 40)) > 0.9


def test_a_champion_diagnoses_the_cases_inherited_from_it_as_they_are_labelled(loop):
    model = train(Fleet().history(600), settings=QUICK).model
    own = TrainingSet.of(confirmed_cases(loop.live(labelled("new", 1)).service.ledger))
    inherited = with_heritage(own, model, FaultNames({})).history.take(range(1, 601))
    judged = Diagnoser(model).diagnose(inherited.batch)
    assert inherited.faults == [model.outcomes[at] for at in model.sketch.outcomes]
    assert np.mean([said == real for said, real in zip(judged.faults, inherited.faults, strict=True)]) > 0.8


def flagged(count, faults):
    found = [faults[number % len(faults)] for number in range(count)]
    return [
        (Case(f"c{at}", {name: float(name == fault) for name in SIGNS}), (fault,) if fault else ())
        for at, fault in enumerate(found)
    ]


def test_a_table_that_is_wrong_on_the_whole_fleet_is_replaced_after_a_few_dozen_outcomes(loop):
    loop.releases.install(table_model("smoky"))
    assert loop.live(flagged(30, ["pump", "turbo", None])).rebuild().decision == "promoted"


def test_a_table_learns_a_new_fault_from_its_outcomes_alone_and_keeps_its_own(loop):
    text = "!,,oil <= 6,boost <= 6\npump,1,0,1\nturbo,1,1,0\nok,4,1,1"
    loop.releases.install(Model.of_table(parse_table(text, "a table")))
    loop.diagnose(labelled("unconfirmed", 100, [None]))
    for fault in ("doser", "cooler"):
        done = loop.live(labelled(fault, 15, [fault])).rebuild()
        assert (done.decision, done.figures.new_faults) == ("promoted", (fault,))
    assert loop.share_right(labelled("after", 50, [*KNOWN, "doser"])) > 0.9


def test_a_table_of_codes_learns_a_new_fault_though_no_other_case_has_come(loop):
    def coded(prefix, count, faults):
        codes = {"pump": ["P0087"], "turbo": ["P0299"], "doser": ["P0087", "P0299"], None: []}
        return [
            (Case(f"{prefix}{at}", {"km": at % 7}, codes[fault]), (fault,) if fault else ())
            for at, fault in enumerate(faults * count)
        ]

    loop.releases.install(
        Model.of_table(parse_table("!,,P0087,P0299\npump,1,1,0\nturbo,1,0,1\nok,1,0,0", "t"))
    )
    assert loop.live(coded("new", 30, ["doser"])).rebuild().decision == "promoted"
    assert loop.share_right(coded("after", 5, ["pump", "turbo", "doser", None])) == 1


def test_a_table_is_not_traded_for_an_equal_that_knows_fewer_faults(loop):
    loop.releases.install(
        Model.of_table(parse_table("!,,pump,turbo\npump,1,1,0\nturbo,1,0,1\nok,1,0,0", "t"))
    )
    done = loop.live(flagged(40, ["pump", None])).rebuild()
    assert (done.decision, "'turbo'" in done.reason) == ("refused", True)


def test_a_few_shuffled_outcomes_do_not_replace_a_table_by_a_model_that_escalates_everything(loop):
    text = "!,,pump,turbo,cooler\npump,1,1,0,0\nturbo,1,0,1,0\ncooler,1,0,0,1\nok,1,0,0,0"
    loop.releases.install(Model.of_table(parse_table(text, "a table")))
    done = loop.live(shuffled(flagged(24, KNOWN))).rebuild()
    assert (done.decision, loop.releases.serving()) == ("held", 1)


def test_the_first_model_diagnoses_the_very_next_case(loop):
    loop.releases.install(table_model("smoky"))
    (result,) = loop.service.pipeline.cases([b'{"case_id": "c1", "readings": {"smoke": true}}'])
    assert b'"faults":["smoky"]' in result.json


def test_under_a_pin_the_challenger_is_stored_and_takes_over_after_unpinning(running):
    running.releases.pin()
    done = running.live(labelled("new", 40, ["doser"])).rebuild()
    assert (done.decision, done.version, running.releases.serving()) == ("pinned", 3, 2)
    assert not is_due(running.service.ledger, DEFAULT_COSTS)
    assert running.releases.waiting() == running.releases.unpin().version == 3
    assert not is_due(running.service.ledger, DEFAULT_COSTS)


def test_a_model_installed_during_a_rebuild_stays(running):
    def install_once(*_):
        if running.releases.serving() == 2:
            running.releases.install(table_model("smoky"))

    done = running.live(labelled("new", 40, ["doser"])).rebuild(progress=install_once)
    assert (done.decision, done.version, running.releases.serving()) == ("refused", None, 3)


def test_a_second_rebuild_is_refused_while_one_runs(running):
    with running.releases.rebuilds.turn(), pytest.raises(ConflictError, match="another rebuild"):
        running.rebuild()


def test_comparing_prices_each_model_on_cases_that_it_had_not_seen(running):
    running.live(labelled("new", 40, ["doser"])).rebuild()
    comparison = running.releases.compare(2, 3)
    assert comparison.cases == 200
    assert comparison.champion - comparison.challenger > comparison.noise
