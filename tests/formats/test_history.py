import csv
import gzip
import re
from datetime import UTC, datetime

import numpy as np
import pytest

from fleetdx.domain.batch import Batch
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import decode_case
from fleetdx.domain.names import key
from fleetdx.formats.history import Columns, read_cases, read_history
from fleetdx.formats.model_file import dump_model
from fleetdx.training.train import train
from tests.formats.samples import CASES, CLEAN, FAULTS, as_csv, as_workbook, rows

pytestmark = pytest.mark.usefixtures("both_parsers")
SEMICOLONS = CLEAN.replace(",", ";")
GERMAN = re.sub(r"(\d)\.(\d)", r"\1,\2", SEMICOLONS)
HEADER, BODY = CLEAN.split("\n", 1)


def with_times(spelling):
    return re.sub(r"2027-\S{15}", lambda time: datetime.fromisoformat(time[0]).strftime(spelling), CLEAN)


FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": as_csv(csv.reader(GERMAN.splitlines(), delimiter=";")),
    "thousands points": GERMAN.replace("1450", "1.450").replace("12000", "12.000"),
    "thousands spaces": GERMAN.replace("1450", "1\u00a0450").replace("12000", "12\u202f000"),
    "thousands commas": CLEAN.replace("1450.25", '"1,450.25"').replace("12000", '"12,000"'),
    "other minus signs": CLEAN.replace("-3.25", "\u22123.25"),
    "accountants' negatives": CLEAN.replace("-3.25", "(3.25)"),
    "exponents": CLEAN.replace("12000", "1.2E+04"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Windows-1252": GERMAN.encode("cp1252"),
    "separate accents": CLEAN.replace("Kü", "Ku\u0308"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,,\n  \n"),
    "title": f"Workshop history; January, February\nExported,2027-03-01\n\n{CLEAN}",
    "separator line": f"sep=;\n{SEMICOLONS}",
    "repeated header": CLEAN.replace("0044", f"{HEADER}\n0044"),
    "repeated row": CLEAN + BODY.splitlines()[1],
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row numbers under no name": as_csv([number or "", *row] for number, row in enumerate(rows())),
    "all quoted": as_csv(rows(), quoting=csv.QUOTE_ALL),
    "stray spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": as_csv(rows(), quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "headers in other case": CLEAN.replace("case_id,asset,time", "Case ID,ASSET,Time").replace(
        "faults", "Faults"
    ),
    "faults in other case": CLEAN.replace(",ok", ",OK").replace("Kühler+oil_pump", " OIL_PUMP + Kühler"),
    "TRUE": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "yes": CLEAN.replace("true", "yes").replace("false", "No"),
    "1": CLEAN.replace("true", "1").replace("false", "0"),
    **{
        blank: CLEAN.replace("340,", f"340,{blank}")
        for blank in ("na", "NA", "N/A", "?", "#VALUE!", "NaN", "inf", "1e999", "-")
    },
    "codes spelled otherwise": CLEAN.replace("P0087+SPN100-FMI1", '"p0087; SPN 100, FMI 1, P0087"'),
    "day first": with_times("%d/%m/%Y %H:%M"),
    "month first": with_times("%m/%d/%y %I:%M %p"),
    "dotted dates": with_times("%d.%m.%Y %H:%M:%S"),
    "year first": with_times("%Y/%m/%d %H:%M"),
    "month names": with_times("%d-%b-%Y %H:%M"),
    "other zone": CLEAN.replace("T10:00:00Z", " 15:30:00+05:30"),
    "Unix seconds": CLEAN.replace("2027-01-02T10:00:00Z", "1798884000"),
    "spreadsheet days": CLEAN.replace("2027-02-25T18:00:00Z", "46443.75"),
    "gzip": gzip.compress(GERMAN.encode("cp1252")),
    "workbook": as_workbook(notes=[["Read me"]], cases=[["Title"], [], *rows()]),
}


def cases_in(source, **options):
    return [case for batch in read_cases(source, Columns(**options)) for case in batch.cases()]


def column(saved, *cells, separator=",", name="x", **options):
    lines = [["case_id", name, "faults"], *([at, cell, "ok"] for at, cell in enumerate(cells))]
    history = read_history(saved(as_csv(lines, delimiter=separator)), Columns(**options))
    return [case.time or case.readings.get(name) for case in history.batch.cases()]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_file_reads_as_the_clean_one(saved, form):
    history = read_history(saved(FORMS[form]))
    assert (list(history.batch.cases()), history.faults) == (CASES, FAULTS)
    if form.lower() != "na":  # which only a model can tell from a label
        assert cases_in(saved(FORMS[form]))[:4] == CASES


@pytest.mark.parametrize("form", ["CRLF", "UTF-16", "Windows-1252", "title", "month first", "na", "gzip"])
def test_where_the_chunks_end_does_not_matter(saved, small_chunks, form):
    history = read_history(saved(FORMS[form]))
    assert (list(history.batch.cases()), history.faults) == (CASES, FAULTS)


def test_a_messy_export_trains_the_same_model_as_the_clean_file(saved):
    rng = np.random.default_rng(0)
    clean, messy = "case_id,model,oil,smoke,faults\n", "Trucks\r\n\r\nCase ID;model ;oil;smoke;FAULTS\r\n"
    for row in range(120):
        oil, smoke, model = (
            round(rng.uniform(50, 400), 1),
            int(rng.random() < 0.3),
            rng.choice(["Größe", "FH16"]),
        )
        fault, blank = "pump" if oil < 140 else "turbo" if smoke else "ok", row % 11 == 0
        clean += f"{row},{model},{'' if blank else oil},{smoke},{fault}\n"
        label, found = (model.lower(), fault.upper()) if row % 9 == 8 else (model, fault)
        spelled = "#VALUE!" if blank else str(oil).replace(".", ",")
        messy += f"{row}; {label};{spelled};{['no', 'TRUE'][smoke]};{found}\r\n"
    one, other = (train(read_history(saved(text))).model for text in (clean, messy.encode("cp1252")))
    assert dump_model(one) == dump_model(other)


def test_numbers_are_exactly_those_of_the_same_text_in_a_message(saved):
    rng = np.random.default_rng(0)
    numbers = rng.standard_normal(600) * 10.0 ** rng.integers(-12, 18, 600)
    texts = [f"{number:.{digits}g}" for number, digits in zip(numbers, rng.integers(1, 22, 600), strict=True)]
    sent = [
        decode_case(f'{{"case_id": 1, "readings": {{"x": {text}}}}}'.encode()).readings["x"] for text in texts
    ]
    assert column(saved, *texts) == sent
    assert column(saved, "0,5", *(text.replace(".", ",") for text in texts), separator=";")[1:] == sent


def test_one_bad_cell_leaves_the_others_numbers(saved):
    assert column(saved, "1.5", "about 2", "3") == [1.5, "about 2", 3.0]


def test_na_among_labels_is_a_label(saved):
    assert column(saved, "EU", "NA", "?", "none") == ["EU", "NA", None, "none"]


@pytest.mark.parametrize(
    ("text", "separator"), [("1,234", ","), ("1,234", ";"), ("1.234", ";"), ("1,234", "\t")]
)
def test_a_number_that_could_be_two_is_refused_until_the_mark_is_given(saved, text, separator):
    with pytest.raises(InputError, match=r"line 3: column 'x': .* could be .* give --decimal-point or"):
        column(saved, "7", text, separator=separator)
    for mark in ".,":
        assert column(saved, text, separator=separator, decimal=mark) == [1.234 if mark in text else 1234]


def test_a_file_with_both_marks_does_not_settle_an_ambiguous_number(saved):
    with pytest.raises(InputError, match="line 5"):
        column(saved, "1,5", "2000,5", "1.5", "1.234", separator=";")


def test_a_date_that_could_be_two_is_refused_until_the_order_is_given(saved):
    with pytest.raises(InputError, match=r"history.csv, line 3: time '01/02/2027' .* --day-first"):
        column(saved, "01/01/2027", "01/02/2027", name="time")
    assert column(saved, "01/02/2027", name="time", day_first=True) == [datetime(2027, 2, 1, tzinfo=UTC)]
    assert column(saved, "01/02/2027", name="time", day_first=False) == [datetime(2027, 1, 2, tzinfo=UTC)]


@pytest.mark.parametrize("time", ["soon", "12", "10:30", "March 2027", "31/31/2027", "2 Jan 2027 10:00 XYZ"])
def test_what_is_not_a_whole_date_is_refused(saved, time):
    with pytest.raises(InputError, match=r"line 2: time .* is not a date"):
        column(saved, time, name="time")


def test_a_time_column_can_be_a_reading(saved):
    assert column(saved, "12", name="time", time="") == [12.0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "history.csv: the file is empty"),
        ("case_id,faults\n", "there are no cases"),
        (
            "job,x,faults\n1,2,ok\n",
            "line 1: there is no 'case_id' column among 'job', 'x', 'faults'; name it with --id",
        ),
        ("case_id,x,fault\n1,2,ok\n", "line 1: there is no 'faults' column"),
        ("case_id,Oil,oil ,faults\n", "line 1: columns 2 and 3 are both 'oil'"),
        ("T\ncase_id,x,faults\n\n1,2,ok\n2,ok\n", "line 5: the row has 2 cells and the header has 3"),
        ("case_id,x,faults\n1,2,5,ok\n", "line 2: the row has 4 cells and the header has 3; quote"),
        ('case_id,x,faults\n1,"a\nb",ok\n2,ok\n', "line 4: the row has 2 cells"),
        ('case_id,x,faults\n1,2,"ok\n2,3,ok\n', "line 2: a quote is misplaced or never closed"),
        ("case_id,,faults\n1,2,ok\n", "line 2: column 2 has a value, but no name"),
        ("case_id,x,faults\n,kPa,\n1,2,ok\n", "line 2: case_id is empty"),
        ("case_id,x,faults\n1,2,ok\nTotal,2,\n", "line 3: 'Total' is a row of totals"),
        ("case_id,faults\n7,pump\n8,ok\n7,turbo\n", "line 4: case '7' is 'turbo' here but 'pump' on line 2"),
        ("case_id,faults\n7,ok+pump\n", "line 2: `ok` is listed together with a fault"),
        ("case_id,faults\n7\0x,ok\n", "line 2: case_id contains a NUL"),
        ("case_id,faults\n1,é\n".encode() + b"x" * 3_000_000 + b"\xff", "line 3: unreadable text"),
        ("case_id,faults\n1,é\n2,".encode() + "é\n".encode("cp1252"), "line 3: unreadable text"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "the gzip file is damaged"),
        (b"PAR1 and no more", "the Parquet file is unreadable"),
        (b"PK\x03\x04 and no more", "the workbook is unreadable"),
        (b"\xd0\xcf\x11\xe0", "it is an .xls or password-protected workbook"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_cannot_be_read_is_refused_with_its_place_and_cause(saved, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_history(saved(text))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_history(tmp_path / "absent.csv")


def test_a_blank_outcome_is_unconfirmed_and_not_ok(saved):
    history = read_history(saved("case_id,faults\n1,\n2,ok.\n3,N/A\n4, \n"))
    assert history.faults == [None, (), None, None]


def test_empty_codes_are_none_and_a_question_mark_is_unknown(saved):
    assert [case.codes for case in cases_in(saved("case_id,codes\n1,\n2,?\n3,SPN0-FMI0\n"))] == [[], None, []]


def test_options_name_other_columns(saved):
    path = saved("Job,VIN,Found,n,faults\nj1,v1,pump,2.5,3\nj2,v2,ok,,4\n")
    history = read_history(path, Columns(case_id="job", asset="vin", faults="found", weight="n"))
    assert (history.batch.ids, history.batch.assets, history.batch.names) == (
        ["j1", "j2"],
        ["v1", "v2"],
        ["faults"],
    )
    assert (history.faults, history.weights.tolist()) == ([("pump",), ()], [2.5, 1.0])
    with pytest.raises(InputError, match="no 'truck' column"):
        read_history(path, Columns(case_id="job", asset="truck"))


def test_another_encoding_can_be_named(saved):
    path = saved("case_id,faults\n1,насос\n".encode("cp1251"))
    assert read_history(path, Columns(encoding="windows-1251")).faults == [("насос",)]
    with pytest.raises(InputError, match="give --encoding"):
        read_history(path)
    with pytest.raises(InputError, match="not an encoding"):
        read_history(path, Columns(encoding="rot13"))


def test_a_quoted_cell_may_run_over_lines_and_chunks(saved, small_chunks):
    note = "line, one\n" * 30 + "end"
    assert column(saved, "a", note, "b") == ["a", note, "b"]


def test_a_long_file_comes_in_several_batches(saved):
    batches = list(read_cases(saved("case_id,x\n" + "".join(f"c{n:030},{n}\n" for n in range(120_000)))))
    assert len(batches) > 1
    assert Batch.join(batches).numbers[:, 0].tolist() == list(range(120_000))


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ",")])
def test_a_column_of_numbers_may_hold_anything_further_down(
    saved, both_parsers, small_chunks, separator, mark
):
    numbers = [n + 0.5 for n in range(30)]
    odd = {"N/A": None, " 7 ": 7, "yes": 1, "inf": None, "(3)": -3, "worn": "worn", "": None}
    for cell, meaning in odd.items():
        cells = [*(str(number).replace(".", mark) for number in numbers), cell, f"2{mark}25"]
        rows = [f"case_id{separator}oil_kpa", *(f"c{n}{separator}{cell}" for n, cell in enumerate(cells))]
        cases = [case for batch in read_cases(saved("\n".join(rows))) for case in batch.cases()]
        assert [case.readings.get("oil_kpa") for case in cases] == [*numbers, meaning, 2.25]


def test_a_list_in_another_column_does_not_settle_a_thousands_comma(saved):
    text = 'case_id,rpm,other,faults\n1,"1,400","{}",ok\n'
    with pytest.raises(InputError, match=r"could be 1400 or 1\.4"):
        read_history(saved(text.format("1,2")))
    assert read_history(saved(text.format("86.5"))).batch.numbers[0, 0] == 1400
    assert read_history(saved(text.format("120,5"))).batch.numbers[0, 0] == 1.4


@pytest.mark.parametrize("first", ["47529.7", "41529.7"])
def test_seconds_since_midnight_are_no_date(saved, first):
    with pytest.raises(InputError, match="--time-column"):
        column(saved, first, first.replace("29", "30"), name="time")


def test_a_time_that_cannot_be_read_does_not_stop_a_diagnosis(saved):
    cases = cases_in(saved("case_id,time\n1,soon\n2,01/02/2027\n3,2027-01-02 10:00\n"))
    assert [case.time for case in cases] == [None, None, datetime(2027, 1, 2, 10, tzinfo=UTC)]


def test_known_faults_in_a_list_are_taken_apart(saved):
    cells = ["oil_pump", "turbo", "Turbo, Oil Pump", "turbo and oil-pump", "Seal, front", "NFF", "TBD"]
    history = read_history(saved(as_csv([["case_id", "faults"], *enumerate(cells)])))
    assert [faults and tuple(map(key, faults)) for faults in history.faults] == [
        ("oilpump",),
        ("turbo",),
        *[("oilpump", "turbo")] * 2,
        ("seal,front",),
        (),
        None,
    ]


def test_codes_are_gathered_from_all_their_columns(saved):
    [batch] = read_cases(saved("case_id,SPN,FMI,DTC 1,DTC 2\n1,100,1,P0087,\n2,,,,\n3,110;190,0;2,,U0100\n"))
    assert batch.names == []
    assert batch.codes == [["P0087", "SPN100-FMI1"], [], ["SPN110-FMI0", "SPN190-FMI2", "U0100"]]


def test_an_exports_weights_are_no_readings(saved):
    history = read_history(saved("case_id,weight,case_weight,stands_for,faults\n1,900,2,,ok\n2,950,,40,ok\n"))
    assert history.batch.names == ["weight"]
    assert (history.weights.tolist(), history.stands_for.tolist()) == ([2, 1], [1, 40])


def test_a_number_that_could_be_two_is_the_one_like_the_rest_of_its_column(saved):
    assert column(saved, "950", "1,400") == [950, 1400]
    assert column(saved, "2", "1,400") == [2, 1.4]
    assert column(saved, "950", "1.400", separator=";") == [950, 1400]
