import csv
import io

import pytest
from sqlalchemy import select

from fleetdx.domain.errors import ConflictError, InputError
from fleetdx.domain.messages import Outcome
from fleetdx.formats.export import write_csv
from fleetdx.formats.history import Columns, read_history
from fleetdx.ledger import column_choices, jobs, schema
from fleetdx.pipeline import imports
from fleetdx.pipeline.imports import Imported, import_history, import_outcomes
from fleetdx.rebuilds import history_export
from fleetdx.rebuilds.confirmed import confirmed_cases, count, mark
from fleetdx.rebuilds.history_export import Export
from fleetdx.runtime import service
from tests.workshop import TURBO, UNSURE

ROWS = [
    {"case_id": "z", "faults": "turbo+injector", "oil": 1.5, "model": "=FH16", "codes": "P0087"},
    {"case_id": "0042", "faults": "ok", "oil": 3, "asset": "t1", "time": "2026-05-01T10:00:00Z"},
    {"case_id": "a", "faults": None, "oil": 2},
]


def test_imported_cases_train_in_file_order_and_earn_nothing(workshop):
    assert import_history(workshop.recorder, read_history(ROWS)) == Imported(stored=2)
    found = list(confirmed_cases(workshop.ledger))
    assert [item.case for item in found] == list(read_history(ROWS).confirmed().batch.cases())
    assert [(item.faults, item.stands_for) for item in found] == [(("injector", "turbo"), 1), ((), 1)]
    assert list(confirmed_cases(workshop.ledger, latest=1)) == found[1:]
    workshop.case("z", TURBO)
    assert workshop.record("z").judged.case.readings["oil"] == 1.5
    assert [workshop.report()[figure] for figure in ("cases", "diagnosed", "savings")] == [0, 0, 0]


def test_importing_again_changes_nothing_and_does_not_undo_a_correction(workshop):
    import_history(workshop.recorder, read_history(ROWS))
    workshop.outcome("z", ["turbo"])
    before = mark(workshop.ledger)
    assert import_history(workshop.recorder, read_history(ROWS)) == Imported(unchanged=2)
    assert (mark(workshop.ledger), workshop.record("z").outcome.faults) == (before, ("turbo",))


def held(workshop):
    return {i.case.case_id: (i.case.readings["oil"], i.faults) for i in confirmed_cases(workshop.ledger)}


def test_a_file_that_reuses_ids_is_refused_unless_it_is_to_replace_their_cases(workshop):
    import_history(workshop.recorder, read_history(ROWS))
    before = held(workshop)
    other = read_history([ROWS[0] | {"oil": 9, "faults": "valve"}, ROWS[1] | {"case_id": "new"}])
    with pytest.raises(InputError, match=r"other readings: 'z'\. .* --replace"):
        import_history(workshop.recorder, other, choices={"oil": False})
    with workshop.ledger.read() as db:
        assert (held(workshop), column_choices.read(db)) == (before, {})
    assert import_history(workshop.recorder, other, replace=True) == Imported(stored=2, corrected=["z"])
    assert held(workshop)["z"] == (9, ("valve",))
    assert import_history(workshop.recorder, other, replace=True) == Imported(unchanged=2)
    import_history(workshop.recorder, read_history(ROWS), replace=True)
    assert held(workshop)["z"] == before["z"]


def test_a_row_that_corrects_the_faults_or_adds_a_reading_is_stored_and_named(workshop):
    import_history(workshop.recorder, read_history(ROWS))
    corrected = read_history([ROWS[0] | {"heat": 90}, ROWS[1] | {"faults": "valve"}])
    assert import_history(workshop.recorder, corrected) == Imported(stored=2, corrected=["z", "0042"])
    assert held(workshop) == {"z": (1.5, ("injector", "turbo")), "0042": (3, ("valve",))}


def test_another_case_under_the_id_of_one_diagnosed_and_confirmed_here_is_refused(sqlite_workshops):
    workshop = sqlite_workshops.open()
    workshop.case("c1", {"oil": 1})
    workshop.outcome("c1", ["turbo"])
    with pytest.raises(InputError, match="'c1'"):
        import_history(workshop.recorder, read_history([{"case_id": "c1", "oil": 2, "faults": "ok"}]))
    assert held(workshop) == {"c1": (1, ("turbo",))}


def test_a_later_choice_for_a_column_takes_the_place_of_an_earlier_one(workshop):
    import_history(workshop.recorder, read_history(ROWS), choices={"oil": False, "model": False})
    before = mark(workshop.ledger)
    import_history(workshop.recorder, read_history(ROWS), choices={"Oil": True})
    with workshop.ledger.read() as db:
        assert column_choices.read(db) == {"Oil": True, "model": False}
    assert mark(workshop.ledger) != before


def interrupted(workshop, monkeypatch, phase, rows=ROWS):
    def interrupt(_, step):
        if step.startswith(phase):
            raise KeyboardInterrupt

    monkeypatch.setattr(imports, "_PAGE", 1)
    with pytest.raises(KeyboardInterrupt):
        import_history(workshop.recorder, read_history(rows), interrupt)


def test_an_import_that_is_interrupted_while_it_is_checked_leaves_nothing(workshop, monkeypatch):
    interrupted(workshop, monkeypatch, "checking")
    workshop.service.jobs.finish()
    assert (count(workshop.ledger), list(confirmed_cases(workshop.ledger))) == (0, [])
    with workshop.ledger.read() as db:
        assert db.execute(select(schema.operation.steps)).all() == []


def test_the_rows_of_an_import_that_was_killed_while_it_was_checked_have_no_effect_and_are_pruned(
    workshop, monkeypatch
):
    monkeypatch.setattr(jobs, "forget", lambda *_: None)  # a killed process tidies nothing
    interrupted(workshop, monkeypatch, "checking")
    workshop.service.jobs.finish()
    left = []
    for kept_seconds in (3600, -1):
        monkeypatch.setattr(jobs, "_KEPT_SECONDS", kept_seconds)
        list(workshop.service.prune())
        with workshop.ledger.read() as db:
            left.append(len(db.execute(select(schema.operation.steps)).all()))
    assert (left, held(workshop)) == ([1, 0], {})


def test_an_import_that_is_interrupted_later_teaches_nothing_until_a_server_has_finished_it(
    workshops, workshop, monkeypatch
):
    interrupted(workshop, monkeypatch, "storing")
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "_AWAITED_SECONDS", 0)
        with pytest.raises(ConflictError, match="an import was interrupted"):
            list(confirmed_cases(workshop.ledger))
    monkeypatch.setattr(service, "ABANDONED_SECONDS", 0)
    with workshops.open().service.background(), workshops.open().service.background():
        assert list(held(workshop)) == ["z", "0042"]
    assert count(workshop.ledger) == 2


def test_cases_are_stored_between_the_steps_of_an_import_and_none_is_overwritten_unasked(
    workshops, workshop, monkeypatch
):
    other = workshops.open()

    def meanwhile(_, step):
        other.case(step, TURBO)
        if step == "storing 1 of 2":
            other.case("0042", {"oil": 7})
            other.outcome("0042", ["turbo"])

    monkeypatch.setattr(imports, "_PAGE", 1)
    assert import_history(workshop.recorder, read_history(ROWS), meanwhile) == Imported(stored=1, refused=1)
    assert (held(workshop)["0042"], workshop.report()["diagnosed"]) == ((7, ("turbo",)), 5)


def test_what_a_row_stands_for_is_kept_through_a_correction_and_an_export(workshop):
    import_history(workshop.recorder, read_history([ROWS[0] | {"stands_for": 50}, ROWS[1]]))
    workshop.outcome("z", ["turbo"])
    assert [case.stands_for for case in confirmed_cases(workshop.ledger)] == [50, 1]
    rows = csv.DictReader("".join(Export(workshop.ledger).csv()).splitlines())
    assert [row["stands_for"] for row in rows] == ["50", "1"]


def test_two_different_cases_with_one_id_are_refused(sqlite_workshops):
    with pytest.raises(InputError, match="have the id 'z'"):
        import_history(sqlite_workshops.open().recorder, read_history([ROWS[0], ROWS[0] | {"oil": 2}]))


def test_outcomes_from_a_file_count_once_however_often_it_is_imported(workshop):
    workshop.case("c1", UNSURE)
    sent = [Outcome("c1", ("injector",)), Outcome("c1", ("turbo",)), Outcome("later", ())]
    assert import_outcomes(workshop.recorder, sent) == Imported(stored=3, unmatched=["later"])
    assert import_outcomes(workshop.recorder, sent) == Imported(unchanged=3, unmatched=["later"])
    assert (workshop.waiting(), workshop.report()["cases"]) == ({}, 1)
    assert workshop.record("c1").outcome.faults == ("turbo",)


def test_an_export_reads_back_as_the_confirmed_cases(sqlite_workshops, tmp_path):
    workshop, columns = sqlite_workshops.open().install(), Columns(weight="weight")
    assert Export(workshop.ledger).cases == 0
    import_history(workshop.recorder, read_history([row | {"weight": 2} for row in ROWS], columns))
    workshop.case("c1", UNSURE)
    workshop.outcome("c1", ["turbo"])
    write_csv(Export(workshop.ledger).csv(), tmp_path / "out.csv")
    history = read_history(tmp_path / "out.csv")
    assert list(history.batch.cases()) == [item.case for item in confirmed_cases(workshop.ledger)]
    assert (history.faults[-1], history.weights.tolist()) == (("turbo",), [2, 2, 1])


def test_an_export_is_of_one_moment_and_has_the_columns_that_only_its_last_rows_need(
    sqlite_workshops, monkeypatch
):
    workshop = sqlite_workshops.open()
    monkeypatch.setattr(history_export, "_PAGE", 1)
    for row in ({"codes": "P0087"}, {"Smoke": "a,\r\nb"}, {"knock": 2, "smoke": "é", "stands_for": 3}):
        case_id = f"h{count(workshop.ledger)}"
        import_history(workshop.recorder, read_history([{"case_id": case_id, "faults": "turbo"} | row]))
    export = Export(workshop.ledger)
    import_history(
        workshop.recorder, read_history([{"case_id": "h0", "codes": "P0087", "a": 1, "faults": "ok"}])
    )
    assert list(csv.reader(io.StringIO("".join(export.csv()), newline=""))) == [
        ["\ufeffcase_id", "asset", "time", "codes", "faults", "stands_for", "Smoke", "knock"],
        ["h0", "", "", "P0087", "turbo", "1", "", ""],
        ["h1", "", "", "?", "turbo", "1", "a,\r\nb", ""],
        ["h2", "", "", "?", "turbo", "3", "é", "2"],
    ]
