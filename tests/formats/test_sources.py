import gzip
import io
import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, Confidence, Outcome, decode_case
from fleetdx.formats.history import Columns, read_cases, read_history, read_outcomes
from tests.formats.samples import CASES, CLEAN, FAULTS, as_workbook

MESSAGES = [
    msgspec.to_builtins(case) | {"faults": list(faults)} for case, faults in zip(CASES, FAULTS, strict=True)
]


def frame():
    return pd.read_csv(io.StringIO(CLEAN), dtype={"case_id": str})


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def cases_in(source):
    return [case for batch in read_cases(source) for case in batch.cases()]


def typed_workbook():
    typed = frame().assign(time=lambda f: pd.to_datetime(f.time).dt.tz_localize(None)).astype(object)
    return as_workbook(cases=[list(typed), *typed.where(typed.notna(), None).to_numpy().tolist()])


SOURCES = {
    "pandas": frame,
    "pandas, indexed": lambda: frame().set_index("case_id"),
    "pandas, nullable": lambda: frame().convert_dtypes().astype({"model": "category"}),
    "pandas, with times": lambda: frame().assign(
        time=lambda f: pd.to_datetime(f.time).dt.tz_convert("Asia/Tokyo")
    ),
    "pandas, all text": lambda: pd.read_csv(io.StringIO(CLEAN), dtype=str),
    "pandas of messages": lambda: pd.DataFrame(MESSAGES),
    "pandas, normalised": lambda: pd.json_normalize(MESSAGES),
    "Polars": lambda: pl.read_csv(
        CLEAN.encode(), schema_overrides={"case_id": pl.String, "model": pl.Categorical}, try_parse_dates=True
    ),
    "Arrow": lambda: pa.Table.from_pandas(frame()),
    "Arrow of messages": lambda: pa.Table.from_pylist(MESSAGES),
    "flat dicts": lambda: iter(frame().to_dict("records")),
    "message dicts": lambda: MESSAGES,
    "Parquet": lambda: frame().set_axis([5, 3, 9, 1]).to_parquet(),
    "zipped Parquet": lambda: gzip.compress(frame().to_parquet()),
    "typed workbook": typed_workbook,
    "JSON Lines of rows": lambda: frame().to_json(orient="records", lines=True),
    "JSON Lines with NaN": lambda: lines(frame().to_dict("records")),
    "JSON Lines of messages": lambda: "\n" + lines(MESSAGES),
    "JSON Lines of both": lambda: lines([*MESSAGES[:2], *frame().to_dict("records")[2:]]),
    "JSON array": lambda: json.dumps(MESSAGES, indent=2),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_each_kind_of_source_reads_as_the_clean_file(saved, kind):
    source = SOURCES[kind]()
    history = read_history(saved(source, "no-suffix") if isinstance(source, str | bytes) else source)
    assert (list(history.batch.cases()), history.faults) == (CASES, FAULTS)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_message_in_a_file_is_the_case_that_the_server_would_read(saved, indent):
    readings = {
        "a": "120",
        "b": "N/A",
        "time": 3,
        "c": {"confidence": 0.7},
        "d": {"value": "x", "confidence": 1},
    }
    text = json.dumps({"case_id": " 42", "readings": readings, "sent_by": "gateway"}, indent=indent)
    assert cases_in(saved(text)) == [decode_case(text.encode())]


def test_a_row_without_codes_says_nothing_of_them():
    records = [{"case_id": 1, "x": 1}, {"case_id": 2, "x": 1, "codes": None}, {"case_id": 3, "codes": None}]
    assert [case.codes for case in cases_in(records)] == [None, [], None]


def test_a_frames_cells_may_be_of_any_type():
    mixed = pd.DataFrame({"x": [np.float32(0.5), "two", {"confidence": 0.2}, Decimal("1.25"), pd.NA, np.inf]})
    assert [case.readings.get("x") for case in cases_in(mixed)] == [
        0.5,
        "two",
        Confidence(0.2),
        1.25,
        None,
        None,
    ]


@pytest.mark.parametrize("kind", ["float64", "float32", "Float64", "double[pyarrow]", "category", "string"])
@pytest.mark.parametrize("beside", [{}, {"model": pd.Categorical(["FH16", None, "FH16"])}])
def test_a_frame_of_any_dtype_is_read_into_numbers_of_its_own(kind, beside):
    frame = pd.DataFrame({"oil_kpa": pd.Series([1.5, None, np.inf]).astype(kind), **beside})
    before = frame.copy()
    [batch] = read_cases(frame)
    pd.testing.assert_frame_equal(frame, before)
    frame.iloc[0, 0] = None
    assert [case.readings.get("oil_kpa") for case in batch.cases()] == [1.5, None, None]


def test_rows_outside_a_file_are_numbered_if_they_have_no_id():
    assert cases_in([{"x": 1}, {"x": 2}]) == [Case("1", {"x": 1}), Case("2", {"x": 2})]
    assert cases_in({"readings": {"x": 1}}) == [Case("1", {"x": 1})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"case_id": 1}\n\n{"case_id": 2,\n', "line 3: .*truncated"),
        ('{"case_id": 1}\n[]\n', "line 2: Expected `object`"),
        ('{"case_id": 1}\n{"x": 2}\n', "line 2: there is no 'case_id'"),
        ('{"x": 2}\n', "line 1: there is no 'case_id' column"),
        ('{"readings": {}}\n', "line 1: .*case_id"),
        ('{"case_id": 1, "readings": {"x": {"confidence": 15}}}\n', "line 1: .*readings\\['x'\\]"),
        ('{"case_id": 1, "x": [1]}\n', "line 1: column 'x': .*not a list"),
        ('{"case_id": 1, "x": ' + "[" * 100_000 + "\n", "line 1: the JSON is nested too deeply"),
        ('[{"case_id": 1}, 2]', "record 2: a case is an object"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_json_is_refused_with_its_line(saved, text, message):
    with pytest.raises(InputError, match=message):
        cases_in(saved(text))


def test_a_workbook_with_two_tables_needs_the_sheet_named(saved):
    path = saved(
        as_workbook(north=[["case_id", "faults"], [1, "ok"]], south=[["case_id", "faults"], [42, "pump"]])
    )
    with pytest.raises(InputError, match=r"\['north', 'south'\] each have a table; choose one with --sheet"):
        read_history(path)
    assert read_history(path, Columns(sheet="south")).batch.ids == ["42"]


@pytest.mark.parametrize(
    "text",
    [
        "# in\nevA,1\nevB , 0.25,\nevC,0\nmodel = FH16,0.9",
        "event;confidence\nevA;1\nevB;0,25\nevC;0\nmodel=FH16;0,9\n",
    ],
)
def test_lines_of_event_and_confidence_are_one_case(saved, text):
    readings = {"evA": 1.0, "evB": Confidence(0.25), "evC": 0.0, "model": Confidence(0.9, "FH16")}
    assert cases_in(saved(text, "in17.txt")) == [Case("in17", readings)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("evA,1\nevB,15\n", "line 2: a confidence is a number from 0 to 1"),
        ("evA,1\nEVA,0\n", "line 2: 'EVA' is also on line 1"),
    ],
)
def test_bad_event_lines_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        cases_in(saved(text))


def test_outcomes_are_read_from_rows_and_from_messages(saved):
    table = "case_id,faults,fixed,by,time,x\n1,pump,,workshop-3,2027-01-02,5\n2,,no,,,\n3,,,,,\n4,ok,,,,\n"
    messages = [
        {"case_id": 1, "faults": ["pump"], "by": "workshop-3", "time": "2027-01-02T00:00:00Z"},
        {"case_id": "2", "fixed": False},
        {"case_id": "4", "faults": []},
    ]
    first = Outcome("1", ("pump",), by="workshop-3", time=datetime(2027, 1, 2, tzinfo=UTC))
    for text in (table, lines(messages)):
        assert list(read_outcomes(saved(text))) == [first, Outcome("2", fixed=False), Outcome("4", ())]
    with pytest.raises(InputError, match="outcomes need"):
        list(read_outcomes(saved("case_id,result\n1,pump\n")))


def test_standard_input_is_answered_as_it_arrives():
    code = (
        "from fleetdx.formats.history import *\nfor batch in read_cases('-'): print(*batch.ids, flush=True)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as reader:
        for sent, case_id in (("case_id,x\nc1,1\n", "c1\n"), ("c2,2\n", "c2\n")):
            reader.stdin.write(sent)
            reader.stdin.flush()
            assert reader.stdout.readline() == case_id


@pytest.mark.parametrize(("cases", "unloaded"), [(10, "pyarrow"), (20_000, "pandas")])
def test_a_file_is_read_without_loading_what_it_does_not_need(saved, cases, unloaded):
    path = saved("case_id,x,model,y\n" + "".join(f"{n},{n % 2 or 'na'},FH16,0.5\n" for n in range(cases)))
    code = (
        "import sys; from fleetdx.formats.history import *; [*read_cases(sys.argv[1])]; print(*sys.modules)"
    )
    assert unloaded not in subprocess.check_output([sys.executable, "-c", code, path], text=True).split()


def test_a_parquet_file_comes_in_several_batches(tmp_path):
    pq.write_table(pa.table({"case_id": np.arange(300_000), "x": np.arange(300_000)}), tmp_path / "cases")
    sizes = list(map(len, read_cases(tmp_path / "cases")))
    assert (len(sizes) > 1, sum(sizes)) == (True, 300_000)
