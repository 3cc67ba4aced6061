import pytest

from fleetdx.formats.table_text import parse_table
from fleetdx.reports.sentences import sentences


def said(*tables, **options):
    return sentences([parse_table(table, "the table") for table in tables], **options)


@pytest.mark.parametrize(
    ("events", "cells", "words"),
    [
        ("oil <= 140,oil <= 200", "1,1", "When oil is at most 140"),
        ("oil <= 140,oil <= 200", "0,0", "When oil is over 200"),
        ("model = FH16,model = R450", "1,0", "When model is FH16"),
        ("model = FH16,model = R450", "0,0", "When model is not FH16 or R450"),
        ("egt is blank,smoke", "1,-", "When egt is blank"),
        ("P0087,P0088", "1,1", "When P0087 and P0088 are present"),
        ("a,b,c,d,e,f", "1,0,0,0,0,0", "When a is present and there is no b, c, d, or 2 more"),
        ("smoke,knock", "0.95,0.6", "Typically smoke is present"),
    ],
)
def test_a_rows_cells_become_plain_conditions(events, cells, words):
    assert said(f"!,,{events}\nturbo,1,{cells}\n") == {"turbo": [f"{words} (100% of its cases)."]}


def test_a_row_shared_with_other_outcomes_says_how_often_it_is_right():
    table = "!,,smoke,knock\nturbo,2,1,-\nturbo+egr,1,1,-\nok,1,1,-\nturbo,1,0,1\n"
    assert "When smoke is present (75% of its cases; right for 75% of such cases)." in said(table)["turbo"]


def test_a_short_row_hides_longer_ones_on_the_same_readings_in_any_table():
    tables = "!,,oil <= 140,smoke\npump,1,1,1\n", "!,,oil <= 141\npump,1,1\n"
    assert said(*tables) == {"pump": ["When oil is at most 141 (100% of its cases)."]}


def test_learned_rows_that_are_light_or_fuzzy_give_no_sentence():
    tables = "!,,smoke\nturbo,9,1\negr,2,0\n", "!,,smoke\nturbo,9,0.9\negr,9,0.1\n"
    assert list(said(*tables, least_weight=2)) == ["turbo"]
