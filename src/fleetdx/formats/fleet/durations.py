"""Lengths of time as people write them."""

import re

from fleetdx.domain.errors import InputError

_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3_600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
_TERM = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) *([A-Za-z]+) *", re.ASCII)


def parse_duration(text: str) -> float:
    """The seconds in a length of time. `M` is refused, since it may be meant as months.

    >>> parse_duration("7d"), parse_duration("90m"), parse_duration("1 day 12h")
    (604800.0, 5400.0, 129600.0)
    """
    spelled = " ".join(text.split())
    terms = _TERM.findall(spelled)
    known = all(unit != "M" and unit.lower() in _SECONDS for _, unit in terms)
    if not (terms and known) or _TERM.sub("", spelled):
        raise InputError(f'{text[:40]!r} is not a length of time; write it like "7d", "36h" or "90m"')
    return sum(float(count) * _SECONDS[unit.lower()] for count, unit in terms)
