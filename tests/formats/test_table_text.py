import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetdx.domain.errors import InputError
from fleetdx.domain.names import key
from fleetdx.engine.readings.event import Event
from fleetdx.engine.tables.table import Cell, Row, Table
from fleetdx.formats.models import read_model, write_model
from fleetdx.formats.table_text import parse_table, write_table
from fleetdx.formats.tabular.text import read_text
from tests.formats.samples import TABLE

MEANT = Table(
    [Event("smoke"), Event("oil_kpa", "<=", 140.5), Event("model", "=", "FH16"), Event("egt", "blank")],
    [
        Row(("pump", "turbo"), 1.5, {0: Cell(1), 1: Cell(0.5, 0.25), 3: Cell(0)}),
        Row((), 2, {0: Cell(0), 1: Cell(0), 2: Cell(1)}),
    ],
)
FORMS = {
    "clean": TABLE,
    "padded, with trailing commas": TABLE.replace(",", "   ,").replace("\n", ",\n"),
    "tight": TABLE.replace(" <= ", "<=").replace(" = ", "="),
    "comments and empty rows": TABLE.replace("\nok", '\n\n  # an "odd, comment\n,,,\nok'),
    "semicolons and decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "tabs in UTF-16": TABLE.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "a mark and a title": ("Our table\n" + TABLE).encode("utf-8-sig"),
    "other letter case": TABLE.replace("ok,", "OK,").replace("pump+turbo", "turbo + pump"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_table(saved, form):
    assert parse_table(read_text(saved(FORMS[form]), 10_000), form) == MEANT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("case_id,faults\n1,ok\n", "not a model file, nor table text"),
        ("!,a,b\nh,1,1\n", "line 1: the header is `!`, an empty cell"),
        ("#\n!,,a,A\nh,1,1,1\n", "line 2: columns 3 and 4 are both 'a'"),
        ("!,,a > 3\nh,1,1\n", "line 1: 'a > 3' is not an event"),
        ("!,,a >= 3\nh,1,1\n", "is not an event"),
        ("!,,a != x\nh,1,1\n", "is not an event"),
        ("!,,a <= much\nh,1,1\n", "'much' is not a number"),
        ("!,,a <= 1,000\nh,1,1\n", "line 2: the row has 3 cells and the header has 4"),
        ("!;;a <= 1,000\nh;1;1\n", "line 1: '1,000' could be thousands or decimals"),
        ("!,,a,b\n#\nh,1,1\n", "line 3: the row has 3 cells and the header has 4"),
        ("!,,a\nh,-1,1\n", "line 2: a weight is a number that is not negative"),
        ("!,,a\nh,1,15\n", "line 2: the training confidence of 'a' is a number from 0 to 1, not '15'"),
        ("!,,a\nh,1,1/nan\n", "line 2: the relevance of 'a'"),
        ("!,,a\nh,0,1\n", "no row with a weight above 0"),
        ("!,,a\nh,1,1\n!,,b\n", "line 3: a second header"),
        ("!,,a,a <= 2\nh,1,1,1\n", "history.csv: the table asks about `a` in two ways"),
    ],
)
def test_a_bad_table_is_refused_with_its_line_and_cause(saved, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_model(saved(text))


names = (
    st.text("aB1 ,;\"'`#!=<>-@/é", min_size=1, max_size=6)
    .map(lambda text: " ".join(text.split()))
    .filter(bool)
)
numbers = st.floats(allow_nan=False, allow_infinity=False)
events = st.one_of(
    st.builds(Event, names, st.sampled_from(["plain", "blank"]), st.none(), st.just(())),
    st.builds(Event, names, st.just("<="), numbers, st.just(())),
    st.builds(Event, st.just("x"), st.just("<="), numbers, st.tuples(st.tuples(numbers.filter(bool), names))),
    st.builds(Event, names, st.just("="), names, st.just(())),
)
cells = st.builds(Cell, st.floats(0, 1), st.floats(0, 1))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(events, min_size=1, max_size=3, unique_by=lambda e: key(e.readings[-1])),
    names,
    st.floats(1e-9, 1e9),
    cells,
)
def test_a_written_table_reads_back_the_same(events, fault, weight, cell):
    table = Table(events, [Row((fault,), weight, {len(events) - 1: cell}), Row((), 1.0, {})])
    assert parse_table(write_table(table), "written") == table


def test_a_model_is_read_from_table_text_or_from_its_own_file(saved, tmp_path):
    model = read_model(saved(TABLE))
    write_model(model, tmp_path / "model.txt")
    assert read_model(tmp_path / "model.txt").tables() == model.tables()
