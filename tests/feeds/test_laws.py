"""No future, one logic, harmless delivery, and the data's own time, with a model learned from the feed."""

import csv
from datetime import datetime
from itertools import groupby
from random import Random

import pytest

import fleetdx
from fleetdx.simulation.raw_fleet import GAUGES, when
from tests.feeds.trailers import COSTS, PRICES, START, Played, live_messages
from tests.feeds.yard import Yard, in_any_order
from tests.workshop import Workshops

pytestmark = pytest.mark.xdist_group("trailers")


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    return Played.make(tmp_path_factory.mktemp("trailers"))


def seconds(time):
    return datetime.fromisoformat(time).timestamp()


def send(yard, sent):
    for kind, run in groupby(sent, key=lambda one: one[1]):
        assert all("error" not in answer for answer in getattr(yard, kind)(*(one[2] for one in run)))


@pytest.fixture(scope="module")
def undisturbed(played, tmp_path_factory):
    with Workshops(played.copy_of_past(tmp_path_factory.mktemp("live") / "live.db")) as workshops:
        send(yard := Yard(workshops, workshops.open(COSTS)), live_messages())
        return in_any_order(yard.wait().diagnoses()), yard.assets_state(), yard.report()


def test_a_rebuild_reports_its_summaries_and_sets_no_raw_reading_aside(played):
    columns = played.result.played.periods[0].rebuild.figures.columns
    assert columns
    assert not columns.keys() & {"ambient_c", "duty_pct", *GAUGES}


def test_the_backtest_catches_most_failures_and_explains_each_by_sensor(played):
    result, repairs = played.result, [d for d in played.diagnoses if d["verdict"] == "repair"]
    assert result["failures"] >= 10
    assert result["caught_share"] >= 0.85
    assert result["cost"] < min(0.25 * result["cost_letting_fail"], result["cost_checking_codes"])
    assert repairs
    for why in (why for diagnosis in repairs for why in diagnosis["why"].values()):
        sensors = [change["reading"] for change in why["changes"]]
        assert len(set(sensors)) == len(sensors)
        assert not any(":" in sensor for sensor in sensors)


def test_messages_give_the_cases_verdicts_and_costs_that_files_do(played, undisturbed):
    diagnoses, _, report = undisturbed
    assert diagnoses == in_any_order(played.diagnoses)
    assert report == played.result.played.report.figures()


def cut_files(played, folder, time):
    """The exports as they would have been at `time`."""
    for source in played.file.parent.glob("*.csv"):
        with source.open() as file:
            reader = csv.DictReader(file)
            rows = [row for row in reader if row.get("time", row.get("opened", "")) < time]
        for row in rows:
            if row.get("closed", "") >= time:
                row |= {"closed": "", "part": "", "work": ""}
        with (folder / source.name).open("w", newline="") as file:
            writer = csv.DictWriter(file, reader.fieldnames)
            writer.writeheader()
            writer.writerows(rows)
    (folder / "fleet.toml").write_text(played.file.read_text())
    return folder / "fleet.toml"


def test_cutting_every_feed_changes_no_diagnosis_before_the_cut(played, tmp_path):
    time = when(Random(0).uniform(125, 145))
    cut = fleetdx.backtest(cut_files(played, tmp_path, time), start=START, periods=1, costs=PRICES)
    before = [d for d in played.diagnoses if d["time"] < time]
    assert in_any_order(d.to_dict() for d in cut.diagnoses) == in_any_order(before) != []


@pytest.mark.parametrize("seed", range(2))
def test_nightly_exports_give_each_diagnosis_once_and_none_from_the_future(played, tmp_path, seed):
    url, fed, random = played.copy_of_past(tmp_path / "nightly.db"), [], Random(seed)
    for time in [*sorted(when(random.uniform(110, 150)) for _ in range(3)), when(200)]:
        fed += fleetdx.feed(cut_files(played, tmp_path, time), costs=PRICES, database_url=url).diagnoses
        before = [d for d in played.diagnoses if d["time"] < time]
        assert in_any_order(d.to_dict() for d in fed) == in_any_order(before)


@pytest.mark.parametrize("seed", range(3))
def test_duplicates_batches_restarts_and_disorder_change_nothing(played, undisturbed, tmp_path, seed):
    random, sent = Random(seed), live_messages()
    arrivals = [(seconds(one[0]) + random.uniform(0, 3600), one) for one in sent]
    arrivals += [(seconds(one[0]) + random.uniform(3600, 2e6), one) for one in random.sample(sent, 200)]
    left = [one for _, one in sorted(arrivals, key=lambda arrival: arrival[0])]
    with Workshops(played.copy_of_past(tmp_path / "live.db")) as workshops:
        yard = Yard(workshops, workshops.open(COSTS))
        while left:
            size = random.choice([1, 7, 60, 300])
            for _ in range(random.choice([1, 1, 2])):
                send(yard, left[:size])
            del left[:size]
            if random.random() < 0.1:
                yard = Yard(workshops, workshops.open(COSTS))
        assert (in_any_order(yard.wait().diagnoses()), yard.assets_state(), yard.report()) == undisturbed


def test_days_lived_through_give_what_their_replay_gave(played, tmp_path):
    end = when(122)
    with Workshops(played.copy_of_past(tmp_path / "live.db")) as workshops:
        workshops.now = seconds(START)
        yard = Yard(workshops, workshops.open(COSTS))
        for one in (one for one in live_messages() if one[0] < end):
            send(yard.wait(seconds(one[0]) - workshops.now), [one])
        before = [d for d in played.diagnoses if d["time"] < end]
        assert in_any_order(yard.wait(3600).diagnoses()) == in_any_order(before) != []


def test_a_code_that_the_model_has_never_seen_goes_to_a_person(played, tmp_path):
    with Workshops(played.copy_of_past(tmp_path / "live.db")) as workshops:
        yard = Yard(workshops, workshops.open(COSTS))
        yard.signals(
            *({"asset": f"R-{n}", "time": when(110.1), "raised": ["aXk3v.b21"]} for n in range(1, 13))
        )
        verdicts = {d["verdict"] for d in yard.wait().diagnoses()}
        assert "escalate" in verdicts
        assert "ok" not in verdicts
