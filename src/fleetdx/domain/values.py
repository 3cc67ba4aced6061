"""What a reading's text means: a blank, a flag, or a number with or without a unit."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from unicodedata import category, normalize

from fleetdx.domain.names import as_number, folded, key
from fleetdx.domain.units import converted, is_unit, unit_in_name

_BLANKS = frozenset(
    {"n/a", "n.a.", "n.a", "null", "(null)", "<null>", "<na>", "\\n", "nat", "(blank)", "(empty)"}
    | {"no data", "no_data", "nodata", "not available", "not_available", "no value", "no reading"}
    | {"#n/a", "#value!", "#div/0!", "#ref!", "#name?", "#num!", "#null!", "#nv", "#wert!"}
)
_ONLY_MARKS = re.compile(r"[-\u2013\u2014]*|\?+|#{3,}|\*{4,}|-+[.,]-+")
_NO_DATA = re.compile(
    r"na|nv|n/v|nd|ka|sna|missing|unknown|unk|undefined|unavailable|invalid|no(signal|response|sensor|result)"
    r"|not(supported|connected|fitted|measured|installed)"
)
_TRUE = "true yes y t on active x \u2713 \u2714 ja j wahr oui vrai si sí sim"
_FALSE = "false no n f off inactive \u2717 \u2718 nein nee falsch non faux não"
_FLAG_WORDS = dict.fromkeys(_TRUE.split(), 1.0) | dict.fromkeys(_FALSE.split(), 0.0)

_NUMERALS = {  # by decimal mark
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '\u2019])\d{3}(\1\d{3})*(\.\d+)?|[+-]?\d*\.\d+([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '\u2019])\d{3}(\1\d{3})*(,\d+)?|[+-]?\d*,\d+([eE][+-]?\d+)?"),
}
_PLAIN = {".": str.maketrans("", "", ", '\u2019"), ",": str.maketrans(",", ".", ". '\u2019")}
_ONLY_A_POINT = re.compile(r"-?\d{1,20}\.(\d\d?|\d{4,20})", re.ASCII)  # the usual number, found sooner
_NEGATIVE = re.compile(r"\((\d[\d., ]*)\)|(\d[\d., ]*)-", re.ASCII)
_WITH_UNIT = re.compile(
    r"(?P<numeral>[+-]?[.,]?\d(?:[\d., '\u2019]{0,30}\d)?(?:[eE][+-]?\d+)?)(?P<gap> ?)"
    r"[(\[]?(?P<unit>(?:° ?|deg )?(?:[^\W\d_]|[%°])(?:[^\W\d_]|[/.·*^-]|/100 ?){0,12}[23]?|1/min)[)\]]?"
)


def is_blank(text: str) -> bool:
    """Whether the text says that there is no value, whatever the reading."""
    try:
        return not math.isfinite(float(text))
    except ValueError:
        return (plain := folded(text)) in _BLANKS or bool(_ONLY_MARKS.fullmatch(plain))


def means_no_data(text: str) -> bool:
    """Whether it says so where a number or a flag belongs. `NA` and `missing` can also be labels."""
    return is_blank(text) or bool(_NO_DATA.fullmatch(key(text)))


def as_flag(text: str) -> float | None:
    """1 or 0, where a flag belongs. Elsewhere `N` and `off` can be labels.

    >>> as_flag("Y"), as_flag("Off"), as_flag("1,0"), as_flag("3")
    (1.0, 0.0, 1.0, None)
    """
    number = _FLAG_WORDS.get(folded(text), plain_number(text))
    return number if number in (0, 1) else None


def are_flags(texts: Iterable[str]) -> bool:
    """Whether these are ways to say yes and no. The gears `F` and `N` are not, since both would be no."""
    flags = {folded(text): as_flag(text) for text in texts}
    return None not in flags.values() and len(set(flags.values())) == min(len(flags), 2)


def ways_to_read(text: str) -> dict[str, float]:
    """The number under each decimal mark that the text fits.

    >>> ways_to_read("1.234,5"), ways_to_read("1,400"), ways_to_read("(3)"), ways_to_read("FH16")
    ({',': 1234.5}, {'.': 1400.0, ',': 1.4}, {'.': -3.0, ',': -3.0}, {})
    """
    if _ONLY_A_POINT.fullmatch(text):
        return {".": float(text)}
    text = _tidy(text)
    if fits := [mark for mark, pattern in _NUMERALS.items() if pattern.fullmatch(text)]:
        numbers = {mark: as_number(text.translate(_PLAIN[mark])) for mark in fits}
    else:
        numbers = dict.fromkeys(_NUMERALS, as_number(text))
    return {mark: number for mark, number in numbers.items() if number is not None}


def plain_number(text: str) -> float | None:
    """The number, if it has no unit and can be read in one way. A lone point is a decimal point."""
    numbers = _candidates(text)
    return numbers[0] if len(numbers) == 1 else None


def split_unit(text: str) -> tuple[str, str]:
    """The numeral and its unit, or the text and no unit. Only a known unit may follow without a gap.

    >>> split_unit("120,3 kPa"), split_unit("86°C"), split_unit("6x4"), split_unit("2nd")
    (('120,3', 'kPa'), ('86', '°C'), ('6x4', ''), ('2nd', ''))
    """
    found = _WITH_UNIT.fullmatch(_tidy(text)) if len(text) < 80 else None
    if found and (found["gap"] or is_unit(found["unit"])) and ways_to_read(found["numeral"]):
        return found["numeral"], found["unit"]
    return text, ""


def measurement(text: str, name: str, unit: str = "", usual: Sequence[float] = ()) -> float | None:
    """What the text measures for a reading, in its `unit` or else the one in its name.

    Where a comma leaves two numbers, it is the one like the `usual` values, if the other is far from them.

    >>> measurement("1,2 bar", "oil_kpa"), measurement("86 °C", "oil", "kPa")
    (120.0, None)
    >>> measurement("1,400", "rpm", usual=[600, 2000]), measurement("1,400", "rpm")
    (1400.0, None)
    """
    numeral, written_unit = split_unit(text)
    unit = unit or (written_unit and unit_in_name(name, written_unit))
    numbers = [converted(number, written_unit, unit) for number in _candidates(numeral)]
    if len(numbers) > 1 and (sizes := magnitudes(usual)):
        low, high = sizes
        near = [number for number in numbers if number and low / 10 <= abs(number) <= high * 10]
        numbers = [number for number in near if low / 2 <= abs(number) <= high * 2 and len(near) == 1]
    return numbers[0] if len(numbers) == 1 else None


def magnitudes(values: Iterable[float]) -> tuple[float, ...]:
    """The least and the greatest size, apart from 0, or nothing."""
    sizes = [abs(value) for value in values if abs(value) > 0]
    return (min(sizes), max(sizes)) if sizes else ()


@lru_cache(maxsize=16_384)
def number_or_label(text: str, name: str) -> float | str | None:
    """What a text is where no model knows the reading, as in a feed.

    >>> [number_or_label(text, "oil_kpa") for text in ("120,5 kPa", "No data", "low", "1,400")]
    [120.5, None, 'low', None]
    """
    if is_unit(split_unit(text)[1]) or ways_to_read(text):
        return measurement(text, name)
    return None if is_blank(text) else " ".join(text.replace("\0", "").split()) or None


def _candidates(text: str) -> list[float]:
    ways = ways_to_read(text)
    return [ways["."]] if "." in ways and "," not in text else list(set(ways.values()))


def _tidy(text: str) -> str:
    if not text.isascii():
        text = text.replace("\u00ba", "°").replace("\u2212", "-")
        # Normalising would turn ten squared into 102.
        text = "".join(c if category(c) == "No" else normalize("NFKC", c) for c in text)
    text = text.strip()
    if text.endswith((")", "-")) and (negative := _NEGATIVE.fullmatch(text)):
        return f"-{negative[1] or negative[2]}"
    return text
