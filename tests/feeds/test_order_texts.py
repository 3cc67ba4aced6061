"""What a work order's text is taken to mean."""

import csv
from itertools import product

import pytest

from fleetdx.domain.errors import InputError
from fleetdx.domain.signals import Order
from fleetdx.engine.model.order_texts import LearnedTexts
from fleetdx.feeds.learning.fleet_past import read_past
from fleetdx.feeds.texts.learning import ClassifierKeeper, learn_texts
from fleetdx.feeds.texts.lines import OrderLine, unsure_groups
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.formats.text_map import read_text_map
from fleetdx.ledger.faults import FaultNames
from fleetdx.library.order_texts import write_order_lines
from fleetdx.rebuilds.confirmed import confirmed_cases
from tests.feeds.yard import oil, order

PARTS = {"egr": "EGR valve", "turbo": "turbocharger", "soot_filter": "soot filter", "battery": "battery"}
WORDINGS = ["{} repair", "Replace {}", "R&R {}", "{} faulty", "new {} fitted", "check {}"]


def reader_of(lines, mapped=None):
    orders = [Order("", "T-7", 0, 0, faults, text) for text, faults in lines]
    return OrderTextReader(mapped or {}, learn_texts(orders, mapped or {}, FaultNames({})))


@pytest.fixture(scope="module")
def taught():
    return reader_of(
        (f"{wording.format(words)} {side}", (fault,))
        for (fault, words), wording, side in product(PARTS.items(), WORDINGS, ["", "again", "urgent"])
    )


@pytest.mark.parametrize(("text", "fault"), [("Repair EGR", "egr"), ("turbochargr leaking", "turbo")])
def test_a_new_wording_of_a_known_fault_is_mapped(taught, text, fault):
    assert taught.read(text) == ((fault,), "similar texts")


@pytest.mark.parametrize("text", ["Oil change", "Replace windscreen", "repair", "?"])
def test_a_text_like_nothing_known_is_not_guessed(taught, text):
    assert taught.read(text).by is None


def test_planned_work_renews_no_part_for_a_word_that_it_shares(taught):
    assert taught.read("oil and filter change", planned=True).by is None


def test_a_few_mapped_lines_map_nothing_but_themselves():
    reader = reader_of([("EGR valve repair", None), ("Oil change", None)], {"egr valve  repair.": ("egr",)})
    assert [reader.read(text).by for text in ("EGR valve repair", "Repair brakes", "NFF")] == [
        "map",
        None,
        "same text",
    ]


def test_patterns_map_words_and_vmrs_codes_unless_they_disagree():
    reader = OrderTextReader(
        {"*egr*": ("egr",), "043-004-*": ("turbo",), "*oil change*": None}, LearnedTexts()
    )
    texts = ["Repair EGR", "043-004-001; whistles", "Oil change", "EGR and oil change"]
    assert list(map(reader.read, texts)) == [
        (("egr",), "map"),
        (("turbo",), "map"),
        (None, "map"),
        (None, None),
    ]


def test_unsure_lines_are_grouped_with_their_like():
    texts = ["EGR valve repair", "Repair EGR", "Oil change", "oil change and filters", "Brake repair"]
    groups = unsure_groups([OrderLine(text, 1, None, None) for text in texts])
    assert [[line.text for line in group] for group in groups] == [texts[:2], texts[2:4], texts[4:]]


def test_an_unsure_line_teaches_nothing_until_it_is_mapped_and_routine_work_never(any_yard):
    any_yard.signals(*(oil(day, 100) for day in range(6)))
    any_yard.wait().orders(order("1", 2.5, 2.6, None, text="Lube pump"))

    def found_after(mapped, forgotten=()):
        any_yard.feed.map_texts(mapped, forgotten)
        learned = read_past(any_yard.service.ledger).repairs
        return [case.faults for case in confirmed_cases(any_yard.service.ledger)], learned

    assert found_after({}) == ([], {})
    assert found_after({"lube pump": ("oil_pump",)}) == ([("oil_pump",)], {"oil_pump": 1})
    assert found_after({"LUBE PUMP": None}) == ([], {})
    assert found_after({"lube*": ()}, ["Lube pump"]) == ([()], {})


def test_the_list_is_a_file_that_a_person_fills_and_the_fleet_file_names(tmp_path):
    (tmp_path / "orders.csv").write_text(
        "unit,day,work\nT-7,2026-01-02,=EGR repair\nT-7,2026-02-02,Öl change\n"
    )
    fleet, lines = tmp_path / "fleet.toml", tmp_path / "lines.csv"
    fleet.write_text('[[orders]]\nfile = "orders.csv"\nasset = "unit"\nopened = "day"\ntext = "work"\n')

    def listed():
        return write_order_lines(lines, fleet, every=False, database_url=None, progress=None)

    assert listed() == (0, 2)
    written = lines.read_text("utf-8-sig")
    assert "'=EGR repair" in written
    lines.write_text(written.replace("EGR repair,", "EGR repair,EGR valve"), "utf-8-sig")
    fleet.write_text(fleet.read_text() + 'map = "lines.csv"\n')
    assert listed() == (1, 1)
    assert read_text_map(lines) == {"=EGR repair": ("EGR valve",)}


def test_a_text_mapped_two_ways_is_refused_at_its_line(tmp_path):
    (path := tmp_path / "map.csv").write_text("text,means\nEGR,egr\negr,routine\n")
    with pytest.raises(InputError, match="line 3"):
        read_text_map(path)


def test_real_work_orders_are_mostly_mapped_and_nearly_all_rightly(shared):
    with (shared / "feeds/excavators/excavators-cleaned.csv").open(encoding="latin-1") as file:
        rows = sorted(
            (r for r in csv.DictReader(file) if r["MajorSystem"] != "NA"), key=lambda r: r["BscStartDate"]
        )
    lines = [(row["OriginalShorttext"], (row["MajorSystem"],)) for row in rows]
    reader, newer = reader_of(lines[: len(lines) // 2]), lines[len(lines) // 2 :]
    right = [reader.read(text).meaning == real for text, real in newer if reader.read(text).by]
    assert len(right) >= 0.85 * len(newer)
    assert sum(right) >= 0.95 * len(right)


def test_a_classifier_is_kept_through_one_more_order_and_fitted_again_when_a_meaning_changes():
    texts = product(PARTS.items(), WORDINGS, ["", "again", "urgent"])
    said = {f"{wording.format(words)} {side}": (fault,) for (fault, words), wording, side in texts}
    keeper = ClassifierKeeper()

    def classifier(lines):
        orders = [Order("", "T-7", 0, 0, faults, text) for text, faults in lines.items()]
        return learn_texts(orders, {}, FaultNames({}), keeper).classifier

    first = classifier(said)
    assert classifier(said | {"turbo swapped": ("turbo",)}) is first
    assert ("fan",) in classifier(said | {"battery faulty again": ("fan",)}).meanings
