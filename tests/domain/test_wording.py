import pytest

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Change, Confidence, Diagnosis, Why
from fleetdx.domain.wording import main_reason, spell_line, summary
from fleetdx.formats.glossary_file import read_glossary

OIL = Change("oil_kpa", "oil_kpa <= 330", 297.0, 0.3, (330, 380), ("load_pct",))


def test_a_glossary_gives_plain_names_and_units():
    rows = [
        {"reading": "Oil kPa", "name": "oil pressure", "unit": "kPa"},
        {"reading": "load_pct", "name": "load"},
    ]
    assert (
        spell_line(OIL, read_glossary(rows))
        == "oil pressure is 297 kPa, low for this load (usually 330 to 380)"
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sensor,name\noil,oil pressure\n", "no 'reading' column"),
        ("reading,note\noil,x\n", "`name` or `unit`"),
        ("reading,unit\noil,kPa\nOIL,bar\n", "line 3: OIL has another unit"),
        ("reading,unit\n,kPa\n", "line 2: the row names no reading"),
    ],
)
def test_a_bad_glossary_is_refused_with_its_place_and_cause(tmp_path, text, cause):
    (path := tmp_path / "glossary.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_glossary(path)


@pytest.mark.parametrize(
    ("event", "value", "line"),
    [
        ("oil > 330", 350.0, "oil is 350, normal (usually 330 to 380)"),
        ("oil > 330", 333.0, "oil is 333, at the low end of normal (usually 330 to 380)"),
        ("oil <= 380", 380.0, "oil is 380, at the high end of normal (usually 330 to 380)"),
        ("oil <= 380", 333.0, "oil is 333, normal (usually 330 to 380)"),
        ("oil <= 353.88", 353.87, "oil is 353.87, at most 353.88 (usually 330 to 380)"),
        ("oil > 380", 380.04, "oil is 380.04, high (usually 330 to 380)"),
        ("oil > 360", 370.123456, "oil is 370.1, over 360 (usually 330 to 380)"),
        ("oil > 380", Confidence(0.7, 400.0), "oil is 400 (70% sure), high (usually 330 to 380)"),
        ("oil is blank", None, "oil is blank"),
    ],
)
def test_a_line_sets_a_number_against_its_range(event, value, line):
    assert spell_line(Change("oil", event, value, 0.1, (330, 380))) == line


@pytest.mark.parametrize(
    ("event", "value", "line"),
    [
        ("not knock", Confidence(0.25), "knock is 25% likely"),
        ("knock", Confidence(0.7), "knock is 70% likely"),
        ("not knock", Confidence(0.9, False), "knock is 10% likely"),
        ("knock = loud", Confidence(0.7, "loud"), "knock = loud (70% sure)"),
        ("knock is put down to another fault", Confidence(0.7), "knock is put down to another fault"),
    ],
)
def test_a_doubtful_flag_or_label_is_said_once(event, value, line):
    assert spell_line(Change("knock", event, value, 0.1)) == line


def test_the_main_reason_of_a_repair_is_not_a_larger_change_against_it():
    whys = {"oil_pump": Why(0.9, 0, [Change("smoke", "not smoke", False, -0.4), OIL])}
    diagnosis = Diagnosis("c", 1, "1", "repair", ["oil_pump"], None, 1.0, {"oil_pump": 0.8}, False, whys, [])
    assert main_reason(diagnosis).startswith("+0.300 oil_kpa is 297")


def test_an_escalation_with_one_sure_fault_asks_about_the_other():
    whys = {"turbo": Why(0.1, 0, [Change("smoke", "smoke", True, 0.87)]), "oil_pump": Why(0.1, 0, [OIL])}
    chances = {"turbo": 0.97, "oil_pump": 0.4, "ok": 0.01}
    assert summary(Diagnosis("c", 1, "1", "escalate", [], "unsure", 1.0, chances, False, whys, [])) == (
        "Sure of turbo (97%); in doubt whether oil_pump (40%) is there too. "
        "Inspect: oil_pump, since oil_kpa is 297, low for this load_pct (usually 330 to 380)."
    )
