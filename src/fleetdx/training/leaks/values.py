"""One column's values, and how much of the outcomes they tell."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fleetdx.domain.batch import Batch, Floats, History
from fleetdx.domain.names import Faults, key, spell_number, usual_spellings
from fleetdx.domain.values import is_blank, split_unit, ways_to_read
from fleetdx.engine.compiled import Flags, Ints
from fleetdx.training.leaks.headers import words

ENOUGH_CASES = 20  # before a pattern in the values alone means anything
FEWEST_OF_AN_OUTCOME = 5
NEARLY_ALL = 0.9  # a pattern may have this many flaws
_RANGES = 16


@dataclass(frozen=True)
class ColumnValues:
    """A cell is a number, a text that is no number, or blank."""

    name: str
    numbers: Floats  # NaN where the cell is not one
    text_of: Ints  # an index into `texts`, or -1
    texts: Sequence[str]

    def take(self, rows: slice) -> "ColumnValues":
        return ColumnValues(self.name, self.numbers[rows], self.text_of[rows], self.texts)

    @cached_property
    def _words(self) -> str:
        return words(self.name)

    def is_named(self, *patterns: re.Pattern[str]) -> bool:
        return any(pattern.search(self._words) for pattern in patterns)

    @cached_property
    def filled(self) -> Flags:
        return np.isfinite(self.numbers) | (self.text_of >= 0)

    @cached_property
    def known_numbers(self) -> Floats:
        """In the order of the rows."""
        return self.numbers[np.isfinite(self.numbers)]

    @property
    def is_numeric(self) -> bool:
        return bool(len(self.known_numbers) > np.count_nonzero(self.text_of >= 0))

    @cached_property
    def is_whole(self) -> bool:
        return self.is_numeric and bool(np.mean(self.known_numbers % 1 == 0) >= NEARLY_ALL)

    @cached_property
    def groups(self) -> Ints:
        """By case, a number that equal cells share. It is 0 for a blank."""
        return self._grouped(np.unique(self.known_numbers))

    @cached_property
    def ranges(self) -> Ints:
        """The same, with numbers that are many put into a few ranges."""
        most = max(min(_RANGES, len(self.known_numbers) // FEWEST_OF_AN_OUTCOME), 2)
        if self.distinct <= most or not self.is_numeric:
            return self.groups
        return self._grouped(np.quantile(self.known_numbers, np.arange(most) / most, method="lower"))

    @cached_property
    def distinct(self) -> int:
        return len(np.unique(self.known_numbers)) + len(np.unique(self.text_of[self.text_of >= 0]))

    def share_like(self, pattern: re.Pattern[str]) -> float:
        """The share of the filled cells that are texts which start like this."""
        alike = np.array([*(bool(pattern.match(text)) for text in self.texts), False])
        return float(alike[self.text_of].sum() / self.filled.sum())

    def spelled(self) -> list[str | None]:
        cells = zip(self.text_of.tolist(), self.numbers.tolist(), self.filled.tolist(), strict=True)
        return [self.texts[at] if at >= 0 else spell_number(n) if filled else None for at, n, filled in cells]

    def _grouped(self, edges: Floats) -> Ints:
        of_numbers = 1 + len(self.texts) + np.searchsorted(edges, self.numbers)
        return np.where(np.isfinite(self.numbers), of_numbers, 1 + self.text_of)


def columns_of(batch: Batch) -> Iterator[ColumnValues]:
    """Each column that is not wholly blank, with the spellings of its name taken together."""
    alike: dict[str, list[int]] = {}
    for at, name in enumerate(batch.names):
        alike.setdefault(key(name), []).append(at)
    for name_key, name in usual_spellings(sorted(batch.names)).items():
        numbers, text_of = np.full(len(batch), np.nan), np.full(len(batch), -1)
        texts: dict[str, int] = {}
        for at in alike[name_key]:
            numbers = np.fmax(numbers, batch.numbers[:, at])
            if at in batch.texts:
                indices, spellings = batch.texts[at]
                read = [next(iter(ways_to_read(split_unit(text)[0]).values()), None) for text in spellings]
                positions = [
                    texts.setdefault(text.strip(), len(texts))
                    if number is None and not is_blank(text)
                    else -1
                    for text, number in zip(spellings, read, strict=True)
                ]
                numbers = np.fmax(numbers, np.array([*read, None], float)[indices])
                text_of = np.maximum(text_of, np.array([*positions, -1])[indices])
        column = ColumnValues(name, numbers, text_of, list(texts))
        if column.filled.any():
            yield column


class KnownFaults:
    """What people found for each case, and whether it had an active code."""

    def __init__(self, faults: Sequence[Faults | None], coded: Flags) -> None:
        self._faults, self.coded = faults, coded
        position: dict[Faults, int] = {}
        self.of_case = np.array([position.setdefault(found or (), len(position)) for found in faults])
        self.outcomes = list(position)
        self.faulty = np.array(list(map(bool, self.outcomes)))[self.of_case]
        self.common = np.bincount(self.of_case) >= FEWEST_OF_AN_OUTCOME

    @classmethod
    def of(cls, history: History) -> "KnownFaults":
        return cls(history.faults, np.array(list(map(bool, history.batch.codes or [None] * len(history)))))

    def take(self, rows: slice) -> "KnownFaults":
        return KnownFaults(self._faults[rows], self.coded[rows])

    def told_by(self, groups: Ints) -> float:
        """The share of all the outcomes' variance that these groups of cases account for."""
        left, whole = _variances(groups, self.of_case)
        return float(1 - left.sum() / whole.sum())

    def most_told_by(self, groups: Ints) -> float:
        """The same for the one common outcome that they tell best, less what chance would give."""
        left, whole = _variances(groups, self.of_case)
        best = np.max(1 - left / whole, where=self.common, initial=self.told_by(groups))
        standard_error = np.sqrt(2 * np.count_nonzero(np.bincount(groups) > 1)) / len(groups)
        return float(best - 2 * standard_error)

    def health_told_by(self, groups: Ints) -> float:
        """The same for whether anything was wrong."""
        if self.faulty.all():
            return 0.0
        left, whole = _variances(groups, self.faulty.astype(np.int64))
        return float(1 - left.sum() / whole.sum())

    def faults_among(self, cases: Flags) -> int:
        """How many common outcomes, other than `ok`, have most of their cases among these."""
        among = np.bincount(self.of_case, cases & self.faulty) > np.bincount(self.of_case) / 2
        return int(np.count_nonzero(among & self.common))


def _variances(groups: Ints, outcomes: Ints) -> tuple[Floats, Floats]:
    """For each outcome, its variance within the groups and over all, as in an adjusted R squared.

    A value that never repeats predicts nothing, so all such values are one group.
    """
    groups = np.where(np.bincount(groups)[groups] > 1, groups + 1, 0)
    sizes, totals, cases = np.bincount(groups), np.bincount(outcomes), len(groups)
    pairs, counts = np.unique(groups * len(totals) + outcomes, return_counts=True)
    agreeing = np.bincount(pairs % len(totals), counts**2 / sizes[pairs // len(totals)])
    return (totals - agreeing) / (cases - np.count_nonzero(sizes)), (totals - totals**2 / cases) / (cases - 1)
