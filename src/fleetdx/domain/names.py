"""When two spellings are one name, one code, one number or one set of faults."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError

OK = "ok"
Faults = tuple[str, ...]
"""The faults of one outcome, sorted. Empty is `ok`."""

FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)
_J1939 = re.compile(r"SPN[\s:#_-]*(\d+)[\s,;/._-]*FMI[\s:#_-]*(\d+)", re.ASCII)


def key(name: str) -> str:
    """What readings, labels and faults are compared by: stray spaces and letter case do not count.

    >>> key("  Oil  Pump ")
    'oil pump'
    """
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """The most frequent spelling of each name, by its key.

    >>> usual_spellings(["Turbo", "TURBO ", "Turbo"])
    {'turbo': 'Turbo'}
    """
    usual: dict[str, str] = {}
    for name, _ in Counter(names).most_common():
        usual.setdefault(key(name), " ".join(name.split()))
    return usual


def checked(text: str, what: str, limit: int = limits.NAME_CHARACTERS) -> str:
    """`text`, if every ledger can store it."""
    if len(text) > limit:
        raise InputError(f"{what} has {len(text):,} characters; the limit is {limit:,}")
    if "\0" in text:
        raise InputError(f"{what} contains a NUL character")
    return text


def as_number(text: str) -> float | None:
    """The finite number or flag that `text` spells, if any.

    >>> as_number(" 1.5e2"), as_number("Yes"), as_number("1e999"), as_number("FH16")
    (150.0, 1.0, None, None)
    """
    spelled = key(text)
    if _NUMBER.fullmatch(spelled):
        return number if math.isfinite(number := float(spelled)) else None
    return FLAGS.get(spelled)


def spell_number(number: float) -> str:
    """The shortest text that reads back as `number`.

    >>> spell_number(140.0), spell_number(0.25)
    ('140', '0.25')
    """
    return repr(float(number) + 0.0).removesuffix(".0")


@lru_cache(maxsize=65_536)
def _code(spelling: str) -> str:
    code = " ".join(checked(spelling, "a code").split()).upper()
    if j1939 := _J1939.fullmatch(code):
        spn, fmi = map(int, j1939.groups())
        return f"SPN{spn}-FMI{fmi}" if spn or fmi else ""  # J1939 sends SPN 0 FMI 0 for "no active code"
    return code


def clean_codes(spellings: Iterable[str]) -> list[str]:
    """Each active code once, sorted, in its one spelling.

    >>> clean_codes(["p0087", "SPN 100 FMI 1", "P0087 ", "SPN0-FMI0"])
    ['P0087', 'SPN100-FMI1']
    """
    return sorted(set(map(_code, spellings)) - {""})


def clean_faults(spellings: Iterable[str]) -> Faults:
    """Each fault once, sorted. A name may join several with `+`, and `ok` names none.

    >>> clean_faults(["valve + cooler", "Valve"]), clean_faults(["OK"])
    (('cooler', 'valve'), ())
    """
    usual = usual_spellings(part for spelling in spellings for part in spelling.split("+"))
    if "" in usual:
        raise InputError("a fault has no name; write `ok` when nothing was wrong")
    if OK in usual and len(usual) > 1:
        raise InputError("`ok` is listed together with a fault; give one or the other")
    if len(usual) > limits.FAULTS_PER_OUTCOME:
        raise InputError(f"{len(usual):,} faults in one outcome; the limit is {limits.FAULTS_PER_OUTCOME}")
    return tuple(checked(usual[name], "a fault") for name in sorted(usual) if name != OK)


def spell_faults(faults: Iterable[str]) -> str:
    """
    >>> spell_faults(("cooler", "valve")), spell_faults(())
    ('cooler+valve', 'ok')
    """
    return "+".join(faults) or OK
