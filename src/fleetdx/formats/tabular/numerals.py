"""Which decimal mark a file uses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from fleetdx.domain.errors import InputError
from fleetdx.domain.names import spell_number
from fleetdx.domain.values import plain_number, split_unit, ways_to_read
from fleetdx.formats.tabular.blocks import Dialect

_SURE = 8  # cells that show a mark, before it is the custom of their column
_MAY_SHOW_A_MARK = re.compile(r"[.,](?!\d{3}$)|(?:\d{4}|\b0|[.,]\d{3}|^-?)[.,]")
_PERHAPS_A_LIST = re.compile(r"[1-9]\d?,[1-9]\d?")  # such as the cylinders that misfire


class Numerals:
    """Reads the numbers of one file. Only one like `1,234` or `1.234` needs to know the decimal mark.

    That is the mark given, or the only one that the column's other numbers use, or else the file's.
    With `for_a_model`, the model chooses by the reading's range, unless decimal commas are the custom.

    >>> numerals = Numerals()
    >>> numerals.learn("oil", ["12,5"])
    >>> numerals.read("1.234,5"), numerals.read("1,234", "oil"), numerals.read("yes"), numerals.read("FH16")
    (1234.5, 1.234, 1.0, None)
    """

    def __init__(self, mark: str | None = None, for_a_model: bool = False) -> None:
        self._given, self.for_a_model = mark, for_a_model
        self._in_column: dict[str, Counter[str]] = defaultdict(Counter)
        self._in_file = Counter[str]()
        self.dialect: Dialect = "table"

    def learn(self, column: str, cells: Iterable[object]) -> None:
        if self.for_a_model and self.dialect == "records":  # each stands alone, as a message does
            return
        marked = (cell for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell))
        for text in filter(_MAY_SHOW_A_MARK.search, marked):
            if len(marks := ways_to_read(text) or ways_to_read(split_unit(text)[0])) == 1:
                self._in_column[column].update(marks.keys())
                if self.dialect == "semicolons" or not _PERHAPS_A_LIST.fullmatch(text.strip()):
                    self._in_file.update(marks.keys())
                if self._in_column[column].total() == _SURE:
                    return

    def is_sure_of(self, column: str) -> bool:
        return self._in_column[column].total() >= _SURE

    def mark_for(self, separator: str, column: str) -> str | None:
        """The decimal mark of an ambiguous number that has this separator, if that is settled."""
        in_column, in_file = _only(self._in_column[column]), _only(self._in_file)
        if self.dialect == "semicolons":
            return self._given or in_column or in_file
        if separator == ".":
            return self._given or (None if (in_column or in_file) == "," else ".")
        if self.for_a_model:
            return self._given or ("," if in_column == "," and self.is_sure_of(column) else None)
        return self._given or in_column or in_file

    def read(self, text: str, column: str = "") -> float | None:
        ways = ways_to_read(text)
        if len(set(ways.values())) < 2:
            return next(iter(ways.values()), None)
        if mark := self.mark_for("," if "," in text else ".", column):
            return ways[mark]
        either = " or ".join(map(spell_number, ways.values()))
        raise InputError(f"{text!r} could be {either}; give --decimal-point or --decimal-comma")

    def suggested(self, text: str, column: str) -> float | None:
        """An ambiguous number under the mark of its neighbours, in case the model cannot tell."""
        return ways_to_read(text).get(_only(self._in_column[column]) or _only(self._in_file) or "")


def _only(marks: Counter[str]) -> str | None:
    return next(iter(marks)) if len(marks) == 1 else None


def hand_written(text: str) -> float | None:
    """A number in a small file that a person typed, where a comma can only be a decimal mark."""
    return plain_number(text.replace(",", "."))


def fraction(text: str, what: str) -> float:
    number = hand_written(text)
    if number is None or not 0 <= number <= 1:
        raise InputError(f"{what} is a number from 0 to 1, not {text[:40]!r}")
    return number
