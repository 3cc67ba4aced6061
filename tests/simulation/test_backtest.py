from datetime import UTC, datetime, timedelta

import pytest

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation import playback
from fleetdx.simulation.backtest import BacktestPlan, Sandbox, backtest
from fleetdx.simulation.playback import Playback, in_time_order
from tests.rebuilds.rebuilding import KNOWN, history_of, labelled, table_model

YEAR = labelled("old", 200, days=(0, 100)) + labelled("new", 200, [*KNOWN, "doser"], days=(100, 200))


def run(cases, settings=None, **plan):
    settings = settings or ServiceSettings(audit_rate=0)
    return backtest(history_of(cases), DEFAULT_COSTS, settings, BacktestPlan(**plan), lambda *_: None)


def test_a_new_fault_costs_less_after_the_rebuild_that_learns_it_and_imported_cases_are_not_counted():
    done = run(YEAR, imported=0.5, periods=2, comebacks=1)
    first, second = done.periods
    assert (done.imported, done.tally.bill.cases, done.report.diagnosed) == (200, 200, 200)
    assert first.rebuild.figures.new_faults == ("doser",)
    assert second.tally.excess < first.tally.excess / 2


def test_outcomes_that_come_after_the_end_teach_nothing():
    done = run(YEAR, imported=0, periods=2, delay_days=365)
    assert done.periods[0].rebuild.decision == "waiting"
    assert (done.tally.cost_share, done.report.bill.cases) == (1, 0)


def test_the_user_s_own_ledger_is_not_touched(tmp_path):
    run(YEAR[:20], ServiceSettings(database_url=f"sqlite:///{tmp_path}/own.db"), imported=0, periods=1)
    assert list(tmp_path.iterdir()) == []


def test_when_every_case_is_audited_the_ledger_s_report_equals_the_truth():
    cases = labelled("case", 60, days=(0, 60))
    for number, (case, _) in enumerate(cases):
        case.readings["smoke"] = number % 3 == 0
    with Sandbox.open(ServiceSettings(audit_rate=1), DEFAULT_COSTS) as sandbox:
        sandbox.releases.install(table_model("pump"))
        sandbox.service.models.refresh()
        replay = Playback(sandbox, DEFAULT_COSTS, timedelta(0))
        list(replay.period(cases, step=7))
        report, tally = sandbox.service.reports.overall(), replay.tally
    assert (report.bill, report.audit_cost) == (tally.bill, tally.audit_cost)
    assert (report.estimated.savings, report.estimated.cost_share) == pytest.approx(
        (tally.savings, tally.cost_share)
    )
    assert tally.misdiagnoses > 0


def test_cases_are_replayed_by_time_and_unconfirmed_ones_are_left_out():
    backwards = history_of(YEAR[3::-1])
    history = History(backwards.batch, [*backwards.faults[:3], None])
    assert in_time_order(history).batch.ids == ["old-1", "old-2", "old-3"]


def test_a_history_without_a_confirmed_case_is_refused():
    with pytest.raises(InputError, match="no confirmed case"):
        run([(case, None) for case, _ in YEAR[:3]])


def test_a_file_that_is_sorted_by_fault_is_interleaved_and_a_wrong_clock_gives_no_order():
    cases = [Case(str(n), time=datetime(9999 if n else 2026, 12, 31, tzinfo=UTC)) for n in range(6)]
    played = in_time_order(History(Batch.of(cases), [("pump",)] * 4 + [()] * 2))
    assert played.batch.ids == list("041253")
    assert max(case.time for case, _ in playback.labelled(played)) < datetime.now(UTC)


def test_by_default_no_rebuild_is_spent_on_a_handful_of_outcomes():
    done = run(YEAR[:60], imported=0, delay_days=0)
    assert [at for at, period in enumerate(done.periods) if period.rebuild] == [7]
