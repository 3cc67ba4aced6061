import json

import pytest

from fleetdx.domain.costs import Costs, FaultCosts
from fleetdx.domain.wording import probability
from fleetdx.evaluation.evaluate import FaultFigures, evaluate
from fleetdx.formats.history import read_history, stream_history
from fleetdx.formats.tabular import text
from fleetdx.reports.comparison import errors_by_fault
from tests import garage


def evaluated(rows=None, diagnoser=None, **options):
    return evaluate(diagnoser or garage.diagnoser(), read_history(rows or garage.rows()), **options)


def test_each_kind_of_verdict_is_charged_as_worked_out_by_hand():
    run = evaluated()
    assert (run.cases, run.unconfirmed, run.cost_perfect, run.cost_human) == (7, 1, 15, 22)
    assert (run.wasted_repairs, run.misses, run.human_diagnoses) == (6, 6, 3)
    assert (run.cost, run.savings, run.cost_share) == (30, -8, pytest.approx(15 / 7))
    assert run.cost_nothing == 35
    assert (run.false_positives, run.false_negatives, run.escalations) == (2, 2, 1)
    assert run.reasons == {"too_few_readings": 1}
    assert run.mix == pytest.approx({"turbo": 3 / 7, "injector": 2 / 7, "ok": 2 / 7})


def test_a_faults_cases_are_found_escalated_or_missed():
    assert evaluated().by_fault == {
        "turbo": FaultFigures(cases=3, found=1, escalated=1, false_negatives=1, false_positives=1, excess=8),
        "injector": FaultFigures(cases=2, found=1, false_negatives=1, false_positives=1, excess=7),
    }


def test_a_faults_own_prices_put_it_and_its_mistakes_first():
    costs = Costs(1, 3, 3, faults={"injector": FaultCosts(repair=40)})
    run = evaluated(diagnoser=garage.diagnoser(costs=costs))
    assert (run.cost_perfect, run.wasted_repairs, run.placeholder_prices) == (89, 43, False)
    assert next(iter(run.by_fault)) == "injector"
    assert [(m.named, m.real, m.excess) for m in run.mistakes] == [
        (("injector",), (), 40),
        (("turbo",), ("injector",), 7),
        ((), ("turbo",), 4),
    ]


def test_a_misdiagnosis_explains_both_the_fault_named_and_the_true_one():
    wrong = next(m for m in evaluated().misdiagnoses if m.case_id == "d")
    assert list(wrong.why) == ["turbo", "injector"]
    assert wrong.why["turbo"].changes[0].reading == "smoke"
    assert wrong.why["turbo"].changes[0].change > 0 > wrong.why["injector"].changes[0].change
    assert probability(wrong.why["injector"]) == pytest.approx(0, abs=1e-4)


def test_a_few_misdiagnoses_show_each_kind_before_any_repeats():
    rows = garage.rows() + [
        {"case_id": f"d{n}", "smoke": 1, "knock": 0, "faults": "injector"} for n in range(9)
    ]
    assert [m.case_id for m in evaluated(rows, misdiagnoses=4).misdiagnoses] == ["d", "e", "f", "d0"]
    assert len(evaluated(rows, misdiagnoses=1000).misdiagnoses) == 12


def test_a_fault_in_another_letter_case_is_the_models_fault():
    run = evaluated([{"smoke": 1, "knock": 0, "faults": "TURBO"}])
    assert run.by_fault == {"turbo": FaultFigures(cases=1, found=1)}
    assert (run.mistakes, run.reliability[-1].observed) == ([], 1)


def test_a_fault_that_the_model_never_saw_is_missed_and_has_no_why():
    (missed,) = evaluated([{"smoke": 0, "knock": 0, "faults": "egr"}]).misdiagnoses
    assert (missed.real, missed.why["egr"]) == (("egr",), None)


def test_without_a_confirmed_case_there_is_no_cost_share():
    run = evaluated([{"smoke": 0, "faults": ""}])
    assert (run.cases, run.cost, run.cost_share, run.unconfirmed) == (0, 0, None, 1)


def test_a_history_longer_than_one_batch_sums_like_its_parts():
    rows = [{**row, "case_id": f"{row['case_id']}{n}"} for n in range(3000) for row in garage.rows()]
    long, short = evaluated(rows), evaluated()
    assert (long.cases, long.cost) == (3000 * short.cases, 3000 * short.cost)
    assert long.expected_excess == pytest.approx(3000 * short.expected_excess)
    assert [band.count for band in long.reliability] == [3000 * band.count for band in short.reliability]


def test_runs_side_by_side_list_a_fault_that_only_one_of_them_met():
    runs = [evaluated(), evaluated([{"smoke": 0, "knock": 0, "faults": "egr"}])]
    assert errors_by_fault(runs)["egr"] == [(0, 0), (0, 1)]


def test_a_history_read_in_parts_evaluates_as_it_does_whole(tmp_path, monkeypatch):
    rows = [{**row, "case_id": f"{row['case_id']}{n}"} for n in range(20) for row in garage.rows()]
    path = tmp_path / "history.jsonl"
    path.write_text("\n".join(map(json.dumps, [*rows, dict(reversed(rows[0].items())), rows[3]])))
    monkeypatch.setattr(text, "CHUNK_BYTES", 300)
    parts = list(stream_history(path))
    assert len(parts) > 10
    streamed, whole = evaluate(garage.diagnoser(), parts), evaluated(rows)
    assert streamed.expected_excess == pytest.approx(whole.expected_excess)
    for field in ("cases", "cost", "unconfirmed", "reasons", "by_fault", "mix", "mistakes", "misdiagnoses"):
        assert streamed[field] == whole[field]
