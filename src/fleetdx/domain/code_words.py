"""What a fault code means, as far as its form says."""

import re
from collections.abc import Iterator, Mapping

from fleetdx.domain.codes import family

_FAILURE_MODES = {
    0: "the value is real, and dangerously high",
    1: "the value is real, and dangerously low",
    2: "the signal jumps, drops out or is implausible",
    3: "the circuit's voltage is too high, as from a short to the supply",
    4: "the circuit's voltage is too low, as from a short to ground",
    5: "too little current flows, as from a broken wire",
    6: "too much current flows, as from a short to ground",
    7: "the mechanism does not do as it is told, or needs adjusting",
    8: "the signal's frequency or pulses are wrong",
    9: "its messages come at the wrong rate, or not at all",
    10: "the value changes implausibly fast or slowly",
    11: "something failed, and the controller cannot tell what",
    12: "a controller or a smart part has failed inside",
    13: "it needs calibrating",
    14: "the maker's manual has instructions for this",
    15: "the value is real, and slightly high",
    16: "the value is real, and clearly high",
    17: "the value is real, and slightly low",
    18: "the value is real, and clearly low",
    19: "another controller sent this value marked as faulty",
    20: "the value has drifted up",
    21: "the value has drifted down",
    31: "the condition that the SPN names is present",
}
_SYSTEMS = {"P": "Engine or transmission", "C": "Brakes, steering or suspension", "B": "Body or cab"}
_AIR_AND_FUEL = "Fuel and air metering"
_FAMILIES = {
    "P00": f"{_AIR_AND_FUEL}, or emission controls",
    "P01": _AIR_AND_FUEL,
    "P02": "Injectors, fuel supply or boost",
    "P03": "Ignition or misfire",
    "P04": "Emission controls",
    "P05": "Road speed, idle control or other engine inputs",
    "P06": "The engine's controller or its outputs",
    **dict.fromkeys(("P07", "P08", "P09", "P27", "P28"), "Transmission"),
    **dict.fromkeys(("P0A", "P0B", "P0C", "P0D", "P0E"), "Hybrid or electric drive"),
    **dict.fromkeys(("P20", "P21", "P22"), f"{_AIR_AND_FUEL}, or emission controls"),
    "P23": "Ignition or misfire",
    "P24": "Emission controls",
    "P25": "Other engine inputs",
    "P26": "The engine's controller or its outputs",
    "P34": "Cylinder deactivation",
    "U00": "The wiring of the network between controllers",
    **dict.fromkeys(("U01", "U02"), "A controller has fallen silent on the network"),
    "U03": "Two controllers' software does not match",
    **dict.fromkeys(("U04", "U05"), "A controller is sending invalid data"),
}
_J1939 = re.compile(r"SPN\d+-FMI(\d{1,2})")
_OBD = re.compile(r"[PBCU][0-3][0-9A-F]{3}")
_MAKERS = re.compile(r"P1|P3[0-3]|[BCU][12]")


def code_in_words(code: str, described: Mapping[str, str]) -> str | None:
    """The user's description, or else what the standard's numbering says. `SPN100` describes all its FMIs.

    >>> code_in_words("SPN100-FMI1", {"SPN100": "Oil pressure"})
    'Oil pressure: the value is real, and dangerously low'
    >>> code_in_words("P0302", {}), code_in_words("E12", {})
    ('Ignition or misfire', None)
    """
    if code in described:
        return described[code]
    subject = described.get(general := family(code))
    if (j1939 := _J1939.fullmatch(code)) and (mode := _FAILURE_MODES.get(int(j1939[1]))):
        return f"{subject.rstrip('.')}: {mode}" if subject else mode[0].upper() + mode[1:]
    if subject or not _OBD.fullmatch(general):
        return subject
    system = _SYSTEMS.get(code[0], "The network between controllers")
    return f"{system}: a code of the maker's own" if _MAKERS.match(code) else _FAMILIES.get(code[:3], system)


class CodeWords(Mapping[str, str]):
    """Looks up any code by `code_in_words`, and lists only those that the user described."""

    def __init__(self, described: Mapping[str, str]) -> None:
        self._described = described

    def __getitem__(self, code: str) -> str:
        if (words := code_in_words(code, self._described)) is None:
            raise KeyError(code)
        return words

    def __iter__(self) -> Iterator[str]:
        return iter(self._described)

    def __len__(self) -> int:
        return len(self._described)
