import pytest

from fleetdx.domain.code_words import CodeWords

WORDS = CodeWords({"P0087": "Rail pressure is low", "SPN110": "Coolant.", "SPN110-FMI0": "Stop the engine"})


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("SPN110-FMI0", "Stop the engine"),
        ("SPN110-FMI16", "Coolant: the value is real, and clearly high"),
        ("SPN110-FMI25", "Coolant."),
        ("SPN97-FMI13", "It needs calibrating"),
        ("P0087-16", "Rail pressure is low"),
        ("P0A80", "Hybrid or electric drive"),
        ("P1300", "Engine or transmission: a code of the maker's own"),
        ("U0100", "A controller has fallen silent on the network"),
        ("C0035", "Brakes, steering or suspension"),
        ("oil_kpa", None),
    ],
)
def test_the_user_s_description_comes_before_the_standard_s(code, words):
    assert WORDS.get(code) == words
    assert (code in WORDS) == (words is not None)
