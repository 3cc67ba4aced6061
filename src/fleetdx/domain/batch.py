"""Many cases in columns: the form in which files, frames and messages reach training and diagnosis."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import repeat
from math import isnan, nan
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.messages import Case, Confidence, Value
from fleetdx.domain.names import Faults
from fleetdx.domain.values import is_blank

Floats = NDArray[np.float64]
Indices = Sequence[int] | NDArray[np.integer[Any]]
_Item = TypeVar("_Item")


class Texts(NamedTuple):
    """The text cells of one column: for each case an index into `spellings`, or -1."""

    indices: NDArray[np.int32]
    spellings: Sequence[str]


@dataclass(frozen=True)
class Batch:
    """A cell is a number, a text or unknown, and may carry a confidence.

    A batch does not decide what a reading is: training does, and a model remembers it.
    A cell such as "1,400" may be both a text and the number that the rest of its file suggests.
    `codes`, `assets` and `times` are None when no case has any.
    """

    ids: Sequence[str]
    names: Sequence[str]
    numbers: Floats  # cases by readings; NaN where the cell is not a number
    texts: dict[int, Texts] = field(default_factory=dict)  # by column
    confidences: dict[int, Floats] = field(default_factory=dict)  # by column; NaN where there is none
    codes: Sequence[Sequence[str] | None] | None = None  # each as `clean_codes` gives them
    assets: Sequence[str | None] | None = None
    times: Sequence[datetime | None] | None = None  # in UTC
    left_out: dict[int, dict[str, Value]] = field(default_factory=dict)  # by case: what `keep` refused

    def __len__(self) -> int:
        return len(self.ids)

    @classmethod
    def of(cls, cases: Sequence[Case], keep: Callable[[str], bool] | None = None) -> "Batch":
        """These cases in columns. `keep` bounds the width, however many names the cases bring."""
        seen: dict[str, Value] = {}
        for case in cases:
            seen.update(case.readings)
        names = list(filter(keep, seen) if keep else seen)
        numbers, texts, confidences = _columns(cases, names)
        left_out = {}
        if refused := seen.keys() - names:
            for row, case in enumerate(cases):
                if strangers := {n: v for n, v in case.readings.items() if n in refused and _is_given(v)}:
                    left_out[row] = strangers
        return cls(
            [case.case_id for case in cases],
            names,
            numbers,
            texts,
            confidences,
            _unless_empty([case.codes for case in cases]),
            _unless_empty([case.asset for case in cases]),
            _unless_empty([case.time for case in cases]),
            left_out,
        )

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        """One batch after another, with columns matched by name."""
        names = list(dict.fromkeys(name for batch in batches for name in batch.names))
        column_of = {name: column for column, name in enumerate(names)}
        ids = [case_id for batch in batches for case_id in batch.ids]
        cells = _Cells(len(ids))
        numbers = np.full((len(ids), len(names)), nan)
        start = 0
        for batch in batches:
            rows = slice(start, start := start + len(batch))
            columns = [column_of[name] for name in batch.names]
            numbers[rows, columns] = batch.numbers
            for column, (indices, spellings) in batch.texts.items():
                merged = [cells.spelling(columns[column], text) for text in spellings]
                cells.indices[columns[column]][rows] = np.array([*merged, -1])[indices]
            for column, confidences in batch.confidences.items():
                cells.confidences[columns[column]][rows] = confidences

        def joined(part: str) -> list[Any] | None:
            return _unless_empty([item for b in batches for item in getattr(b, part) or [None] * len(b)])

        parts = joined("codes"), joined("assets"), joined("times")
        return cls(ids, names, numbers, cells.texts(), dict(cells.confidences), *parts)

    def take(self, rows: Indices) -> "Batch":
        """The cases at these positions."""
        at = np.asarray(rows, dtype=np.intp)
        return Batch(
            _take(self.ids, at),
            self.names,
            self.numbers[at],
            {column: Texts(texts.indices[at], texts.spellings) for column, texts in self.texts.items()},
            {column: confidences[at] for column, confidences in self.confidences.items()},
            self.codes and _take(self.codes, at),
            self.assets and _take(self.assets, at),
            self.times and _take(self.times, at),
            {new: self.left_out[old] for new, old in enumerate(at.tolist()) if old in self.left_out},
        )

    def cases(self) -> Iterator[Case]:
        """Each case as a message, without its unknown readings."""
        for row, case_id in enumerate(self.ids):
            cells = zip(self.names, self.numbers[row].tolist(), strict=True)
            readings: dict[str, Value] = {name: number for name, number in cells if not isnan(number)}
            for column, (indices, spellings) in self.texts.items():
                if indices[row] >= 0:
                    readings.setdefault(self.names[column], spellings[indices[row]])
            for column, confidences in self.confidences.items():
                if not isnan(confidence := float(confidences[row])):
                    value: Any = readings.get(self.names[column])
                    readings[self.names[column]] = Confidence(confidence, value)
            codes = self.codes[row] if self.codes else None
            yield Case(
                case_id,
                readings,
                None if codes is None else list(codes),
                self.assets[row] if self.assets else None,
                self.times[row] if self.times else None,
            )


@dataclass(frozen=True)
class History:
    """Cases with what people found. `faults` is None for a case that nobody confirmed."""

    batch: Batch
    faults: Sequence[Faults | None]
    weights: Floats | None = None  # how much each case counts in training
    notes: dict[str, str] = field(default_factory=dict)  # by column: how the file's reader took it
    stands_for: Floats | None = None  # how many of the fleet's cases each one speaks for

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, rows: Indices) -> "History":
        at = np.asarray(rows, dtype=np.intp)
        weights = None if self.weights is None else self.weights[at]
        stands_for = None if self.stands_for is None else self.stands_for[at]
        return History(self.batch.take(at), _take(self.faults, at), weights, self.notes, stands_for)

    def confirmed(self) -> "History":
        rows = [row for row, faults in enumerate(self.faults) if faults is not None]
        return self if len(rows) == len(self) else self.take(rows)


class _Cells:
    """Collects the cells that are more than a number."""

    def __init__(self, size: int) -> None:
        self.indices: dict[int, NDArray[np.int32]] = defaultdict(lambda: np.full(size, -1, np.int32))
        self.confidences: dict[int, Floats] = defaultdict(lambda: np.full(size, nan))
        self._spellings: dict[int, dict[str, int]] = defaultdict(dict)

    def spelling(self, column: int, text: str) -> int:
        spellings = self._spellings[column]
        return spellings.setdefault(text, len(spellings))

    def number(self, row: int, column: int, value: Value) -> float:
        """Keep what else `value` holds, and return its number."""
        if isinstance(value, Confidence):
            self.confidences[column][row] = value.confidence
            value = value.value
        if isinstance(value, str):
            self.indices[column][row] = self.spelling(column, value)
            return nan
        return nan if value is None else value

    def texts(self) -> dict[int, Texts]:
        return {column: Texts(at, list(self._spellings[column])) for column, at in self.indices.items()}


def _columns(cases: Sequence[Case], names: list[str]) -> tuple[Floats, dict[int, Texts], dict[int, Floats]]:
    cells = _Cells(len(cases))
    layout = struct.Struct(f"{len(names)}d")
    packed = bytearray()
    for row, case in enumerate(cases):
        values: list[Any] = list(map(case.readings.get, names, repeat(nan)))
        try:
            packed += layout.pack(*values)
        except struct.error:
            numbers = [v if type(v) is float else cells.number(row, c, v) for c, v in enumerate(values)]
            packed += layout.pack(*numbers)
    return np.frombuffer(packed).reshape(len(cases), len(names)), cells.texts(), dict(cells.confidences)


def _is_given(value: Value) -> bool:
    return not is_blank(value) if isinstance(value, str) else value is not None


def _unless_empty(items: list[_Item | None]) -> list[_Item | None] | None:
    return None if items.count(None) == len(items) else items


def _take(items: Sequence[_Item], rows: NDArray[np.intp]) -> list[_Item]:
    return [items[row] for row in rows.tolist()]
