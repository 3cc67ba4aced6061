"""Fault codes as scan tools, telematics services and people write them."""

import re
from collections.abc import Collection
from itertools import zip_longest

_OBD = (  # perhaps with the byte that says how the thing failed
    r"\b(?P<obd>[PBCU][0-3][0-9A-F]{3})"
    r"(?:(?:[-:._(]?| \(?(?=\d\w\)? ?(?:$|[,;+|:-])))(?P<failure>[0-9A-F]{2})\b)?(?![A-Z0-9])"
)
_GAP = r"[\s:#=_-]*"
_J1939 = (
    rf"(?:FMI{_GAP}(?P<before>\d{{1,9}})[\s,;/]*)?(?<![A-Z])SPN{_GAP}(?P<spn>\d{{1,9}})(?!\d)"
    rf"(?(before)|(?:(?:(?!SPN)[^+|\n]){{0,80}}?FMI{_GAP}(?P<fmi>\d{{1,9}})|[-/:.](?P<short>\d\d?)\b)?)"
)
_STANDARD = re.compile(f"{_OBD}|{_J1939}", re.ASCII)
_BARE_J1939 = re.compile(r"([1-9]\d{1,5}) ?[-/:.] ?([012]?\d|3[01])", re.ASCII)
_PUNCTUATION = str.maketrans("[]{}'\"", "      ")
_BETWEEN = re.compile(r"[+|\n;]")
_MAKERS = re.compile(r"(?!OC|SA|CM)[A-Z]+-?\d[A-Z0-9-]*", re.ASCII)  # J1939's count and address are no codes
_DESCRIBED = re.compile(r"(\S{0,30}\d\S{0,30}?)(?: - |: | \(| \u2013 ).*")
_PAST = re.compile(r"\W*(INACTIVE|CLEARED|HISTORY|HISTORIC(AL)?|PREVIOUSLY ACTIVE)\W*")
_NO_CODE = re.compile(
    r"-*|0|NONE|NIL|OK|P0000|SPN0(-FMI0)?|NO (ACTIVE |STORED )?(FAULT |TROUBLE )?(CODE|DTC|FAULT)S?( \w+)?"
)
_FAMILY = re.compile(r"(SPN\d+)-FMI\d+|([PBCU][0-3][0-9A-F]{3})-[0-9A-F]{2}")
_FIELD = re.compile(r"(active)?(dtc(code)?s?|(fault|trouble)codes)\d{0,2}|activecodes|codes")


def codes_in(text: str) -> list[str]:
    """The codes that one cell lists, each in its one spelling, without their descriptions.

    >>> codes_in("P0087:00 - Rail pressure, too low; spn 100, fmi 1"), codes_in("['e12', '110/0']")
    (['P0087', 'SPN100-FMI1'], ['E12', 'SPN110-FMI0'])
    """
    marked = _STANDARD.sub(lambda found: f"\0{_spelled(found)}\0", text.upper().translate(_PUNCTUATION))
    codes = (code for entry in _BETWEEN.split(marked) for code in _between_commas(entry))
    return [code for code in codes if not _NO_CODE.fullmatch(code)]


def _between_commas(entry: str) -> list[str]:
    """Standard codes stand between NULs here. A description may go on after a comma."""
    codes: list[str] = []
    described = False
    for piece in entry.split(","):
        parts = " ".join(piece.split()).split("\0")
        standard, rest = parts[1::2], " ".join(parts[::2]).strip()
        words = re.sub(r"[/&]|\bAND\b", " ", rest).split() if standard else rest.split()
        if words and all(map(_MAKERS.fullmatch, words)):
            codes += standard + words
        elif standard:
            codes += [] if _PAST.fullmatch(rest) else standard
            described = bool(words)
        elif found := _DESCRIBED.fullmatch(rest):
            codes.append(_bare(found[1]))
            described = True
        elif not described or _BARE_J1939.fullmatch(rest) or rest.isdigit():
            codes.append(_bare(rest))
    return codes


def standard_codes_in(text: str) -> list[str]:
    """The OBD-II and J1939 codes anywhere in a text."""
    return [_spelled(found) for found in _STANDARD.finditer(text.upper().translate(_PUNCTUATION))]


def paired(spns: str, fmis: str) -> list[str]:
    """The codes of a cell of SPNs and a cell of their FMIs.

    >>> paired("100; 110", "1; 0"), paired("520,192", ""), paired("", "")
    (['SPN100-FMI1', 'SPN110-FMI0'], ['SPN520192'], [])
    """
    modes = re.findall(r"(\d{1,9})(?:\.0+\b)?", fmis)
    whole = spns if len(modes) > 1 else re.sub(r"(?<=\d)[,. '](?=\d{3}$)", "", spns)
    pairs = zip_longest(re.findall(r"(\d{1,9})(?:\.0+\b)?", whole), modes)
    return [f"SPN{int(spn)}-FMI{int(fmi)}" if fmi else f"SPN{int(spn)}" for spn, fmi in pairs if spn]


def family(code: str) -> str:
    """The code without the part that says how the thing failed.

    >>> family("SPN100-FMI1"), family("P0087-16"), family("E12")
    ('SPN100', 'P0087', 'E12')
    """
    found = _FAMILY.fullmatch(code)
    return (found[1] or found[2]) if found else code


def is_among(code: str, listed: Collection[str]) -> bool:
    """`SPN100` in a list covers all its FMIs."""
    return code in listed or (bool(listed) and family(code) in listed)


def names_codes(name_key: str) -> bool:
    """Whether a field or column of this `key` holds the active codes."""
    return bool(_FIELD.fullmatch(name_key))


def _spelled(found: re.Match[str]) -> str:
    if found["obd"]:
        return found["obd"] if found["failure"] in (None, "00") else f"{found['obd']}-{found['failure']}"
    fmi = found["before"] or found["fmi"] or found["short"]
    return f"SPN{int(found['spn'])}-FMI{int(fmi)}" if fmi else f"SPN{int(found['spn'])}"


def _bare(code: str) -> str:
    found = _BARE_J1939.fullmatch(code)
    return f"SPN{found[1]}-FMI{int(found[2])}" if found else code
