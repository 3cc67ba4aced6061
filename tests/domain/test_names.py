import pytest

from fleetdx.domain.messages import decode_case, decode_outcome
from fleetdx.domain.names import found_faults, key


@pytest.mark.parametrize(
    "spellings",
    [
        ["oil_pump", "Oil Pump", "oil-pump", "OilPump", "oil - pump", "OIL.PUMP"],
        ["oil_kpa", "Oil kPa", "Oil (kPa)", "oil [kPa]", "oilKpa"],
        ["coolant_c", "Coolant (°C)"],
        ["FH16", "fh 16", "FH-16"],
    ],
)
def test_the_way_words_are_joined_does_not_count(spellings):
    assert len(set(map(key, spellings))) == 1


def test_signs_and_gaps_between_digits_keep_names_apart():
    names = ["5", "-5", "A", "A+", "A-", "1-2", "12", "1.2", "t1_11", "t11_1", "x_1", "x_-1", "1e-5", "1e5"]
    assert len(set(map(key, names))) == len(names)


@pytest.mark.parametrize(
    "text",
    ["No fault found", "NFF", "N.T.F.", "Normal", "healthy", "None", "Could not duplicate", "tested OK",
     "No problem found - road tested", "NFF (cleared codes)", "no_failure", "Nothing found", "i.O."],
)  # fmt: skip
def test_words_for_nothing_found_are_ok(text):
    assert found_faults([text]) == ()


@pytest.mark.parametrize("text", ["Unknown", "TBD", "pending", "Not yet diagnosed", "???", "turbo + TBC"])
def test_words_for_not_known_confirm_nothing(text):
    assert found_faults([text]) is None
    assert decode_outcome(b'{"case_id": 1, "faults": ["%s"]}' % text.encode()).faults is None


@pytest.mark.parametrize("text", ["No start", "no_power", "NOx sensor", "open circuit", "Normal (wear)"])
def test_a_fault_may_begin_like_those_words(text):
    assert found_faults([text]) == (text,)


def test_a_line_that_found_nothing_leaves_the_fault_of_another():
    assert found_faults(["NFF", "turbo"]) == ("turbo",)


def test_a_message_takes_a_time_as_a_history_writes_it():
    case = decode_case(b'{"case_id": 1, "time": "2027-01-02 10:00"}')
    assert case.time.isoformat() == "2027-01-02T10:00:00+00:00"
