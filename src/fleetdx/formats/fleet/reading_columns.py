"""The readings of one source: their names, their labels, and how their cells were taken."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain import limits
from fleetdx.domain.batch import Batch, Floats
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import checked, key
from fleetdx.domain.values import number_or_label, split_unit
from fleetdx.formats.fleet.source_rows import SourceRows
from fleetdx.formats.fleet.summary import ColumnSummary


class ReadingColumns:
    """Numbers the readings, and the labels of each. A reading keeps the spelling that came first."""

    def __init__(self, summaries: list[ColumnSummary]) -> None:
        self.summaries = summaries
        self.labels: list[dict[str, int]] = []
        self._numbers: dict[str, int] = {}

    def number(self, name: str) -> int:
        number = self._numbers.setdefault(key(name), len(self.summaries))
        if number == len(self.summaries):
            self.summaries.append(ColumnSummary(name))
            self.labels.append({})
        return number

    def read(self, run: SourceRows) -> tuple[list[int], Batch]:
        """Every column that no key names, with its number."""
        rows = run.rows
        others, ignored = run.other_columns()
        for column in ignored:
            self.summaries[self.number(rows.header[column] or "no name")].left_out = "ignored"
        for column in others:
            if column and not rows.header[column] and any(rows.cells(column)[1]):
                self.summaries[self.number(f"column {column + 1}")].left_out = "it has no name"
        named = [column for column in others if rows.header[column]]
        names = [rows.header[column] for column in named]
        with rows.origin.at(None):
            if len(named) > limits.READINGS_PER_ASSET:
                raise InputError(
                    f"{len(named):,} readings; the limit is {limits.READINGS_PER_ASSET}, so `ignore` some"
                )
            numbers = [self.number(checked(name, "a column's name")) for name in names]
            if len(set(numbers)) < len(numbers):
                twice = next(name for name, n in zip(names, numbers, strict=True) if numbers.count(n) > 1)
                raise InputError(f"two columns are both {twice!r}; rename or remove one")
        batch = rows.readings(named, run.reject)
        for column in list(batch.texts):
            take_measurements(batch, column, np.zeros(len(rows.lines), np.int32), [names[column]])
        return numbers, batch

    def ignore(self, names: list[str]) -> list[int]:
        """Leave out those of these readings that have come, and give their numbers."""
        numbers = [self._numbers[key(name)] for name in names if key(name) in self._numbers]
        for number in numbers:
            self.summaries[number].left_out = "ignored"
        return numbers

    def label_numbers(self, reading: int, labels: list[str]) -> Floats:
        """A column with too many labels is an id or a note, so its labels are left out."""
        known, summary = self.labels[reading], self.summaries[reading]
        summary.labels += len(labels)
        if not summary.left_out:
            numbers = [known.setdefault(label, len(known)) for label in labels]
            if len(known) > limits.LABELS_PER_READING:
                summary.left_out = f"its labels, since it has over {limits.LABELS_PER_READING:,}"
            else:
                return np.array(numbers, float)
            known.clear()
        return np.full(len(labels), np.nan)


def take_measurements(batch: Batch, column: int, name_of: NDArray[Any], names: Sequence[str | None]) -> None:
    """Move the texts that are numbers with a unit among the numbers. `name_of` says each row's reading."""
    indices, spellings = batch.texts[column]
    if not any(split_unit(text)[1] for text in spellings):
        return
    for row in np.flatnonzero(indices >= 0).tolist():
        value = number_or_label(spellings[indices[row]], names[name_of[row]] or "")
        if not isinstance(value, str):
            batch.numbers[row, column], indices[row] = np.nan if value is None else value, -1
    if indices.max() < 0:
        del batch.texts[column]


def check_labels(run: SourceRows, batch: Batch) -> None:
    """A row is bad if no ledger could store one of its labels."""
    for column, (indices, spellings) in batch.texts.items():
        what = f"a label of {batch.names[column]!r}"
        run.distinct((indices, spellings), partial(checked, what=what))
