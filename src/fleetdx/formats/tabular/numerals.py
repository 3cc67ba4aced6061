"""Numbers and blanks as people and spreadsheets spell them."""

import math
import re
import unicodedata
from collections.abc import Iterable

from fleetdx.domain.errors import InputError
from fleetdx.domain.names import as_number, folded, spell_number

_BLANKS = frozenset(
    {"", "?", "-", "--", "\u2013", "\u2014", "n/a", "n.a.", "null", "<na>", "\\n"}
    | {"#n/a", "#value!", "#div/0!", "#ref!", "#name?", "#num!", "#null!", "#nv", "#wert!"}
)
_GROUPED = {  # by decimal mark
    ".": re.compile(
        r"[+-]?[1-9]\d{0,2}([, '\u2019])\d{3}(\1\d{3})*(\.\d+)?|[+-]?\d*\.\d+([eE][+-]?\d+)?", re.ASCII
    ),
    ",": re.compile(
        r"[+-]?[1-9]\d{0,2}([. '\u2019])\d{3}(\1\d{3})*(,\d+)?|[+-]?\d*,\d+([eE][+-]?\d+)?", re.ASCII
    ),
}
_PLAIN = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}
_ONLY_A_POINT = re.compile(r"-?\d{1,20}\.(\d\d?|\d{4,20})", re.ASCII)  # the usual number, found sooner
_NEGATIVE = re.compile(r"\((\d[\d., ]*)\)|(\d[\d., ]*)-", re.ASCII)


def is_blank(text: str) -> bool:
    """`na` is not among these, since it can be a label."""
    try:
        return not math.isfinite(float(text))
    except ValueError:
        return folded(text) in _BLANKS


class Numerals:
    """Reads the numbers of one file. Only one like `1,234` or `1.234` needs to know the decimal mark.

    That is the mark given, or the only one that the file's other numbers use.

    >>> numerals = Numerals()
    >>> numerals.learn(["12,5"])
    >>> numerals.read("1.234,5"), numerals.read("1,234"), numerals.read("yes"), numerals.read("FH16")
    (1234.5, 1.234, 1.0, None)
    """

    def __init__(self, mark: str | None = None) -> None:
        self._given = mark
        self._seen: set[str] = set()
        self.points_are_usual = True  # not so between semicolons

    def learn(self, texts: Iterable[str]) -> None:
        marked = (text for text in texts if "." in text or "," in text)
        self._seen.update(*(ways for text in marked if len(ways := _ways(_tidy(text))) == 1))

    def mark_for(self, separator: str) -> str | None:
        """The decimal mark of an ambiguous number that has this separator, if that is settled."""
        learned = next(iter(self._seen)) if len(self._seen) == 1 else None
        if separator == "." and self.points_are_usual:
            learned = None if learned == "," else "."
        return self._given or learned

    def read(self, text: str) -> float | None:
        ways = _ways(text := _tidy(text))
        if len(set(ways.values())) < 2:
            return next(iter(ways.values())) if ways else as_number(text)
        if mark := self.mark_for("," if "," in text else "."):
            return ways[mark]
        either = " or ".join(map(spell_number, ways.values()))
        raise InputError(f"{text!r} could be {either}; give --decimal-point or --decimal-comma")


def hand_written(text: str) -> float | None:
    """A number in a small file that a person typed, where a comma can only be a decimal mark."""
    return as_number(_tidy(text).replace(",", "."))


def fraction(text: str, what: str) -> float:
    number = hand_written(text)
    if number is None or not 0 <= number <= 1:
        raise InputError(f"{what} is a number from 0 to 1, not {text[:40]!r}")
    return number


def _tidy(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text) if not _has_powers(text) else text
        text = text.replace("\u2212", "-")
    text = text.strip()
    if text.endswith((")", "-")) and (negative := _NEGATIVE.fullmatch(text)):
        return f"-{negative[1] or negative[2]}"
    return text


def _has_powers(text: str) -> bool:
    """Normalising would turn ten squared into 102."""
    return any(unicodedata.category(character) == "No" for character in text)


def _ways(text: str) -> dict[str, float]:
    """What `text` is under each decimal mark that it fits. A plain whole number needs none."""
    if _ONLY_A_POINT.fullmatch(text):
        return {".": float(text)}
    fits = (mark for mark, pattern in _GROUPED.items() if pattern.fullmatch(text))
    return {mark: number for mark in fits if (number := as_number(text.translate(_PLAIN[mark]))) is not None}
