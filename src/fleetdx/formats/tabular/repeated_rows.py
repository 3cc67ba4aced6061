"""Finds the rows of a history that repeat an earlier one, without keeping any row's readings."""

from array import array
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Batch, Floats, History
from fleetdx.domain.names import Faults, spell_faults
from fleetdx.formats.tabular.blocks import Origin

_Hashes = NDArray[np.int64]


class RepeatedRows:
    """A row that repeats an earlier one is read once. An id cannot have two outcomes."""

    def __init__(self) -> None:
        self.count = 0
        self._firsts: dict[str, int] = {}  # by id: the position of its first row
        self._lines, self._contents = array("q"), array("q")
        self._outcomes: list[Faults | None] = []
        self._seen: set[tuple[str, int, Faults | None]] = set()  # this and the next hold repeated ids alone
        self._confirmed: dict[str, int] = {}

    def fresh(self, part: History, origin: Origin, lines: Sequence[int], times: Sequence[Any]) -> list[int]:
        """The rows that are new in the next part of the history. `times` are its cells, as written."""
        ids, start = part.batch.ids, len(self._lines)
        self._lines.extend(lines)
        self._contents.frombytes(_contents(part.batch, times).tobytes())
        self._outcomes += part.faults
        fresh = []
        for row, first in enumerate(map(self._firsts.setdefault, ids, count(start))):
            if first != start + row:
                self._is_new(ids[row], first, origin)
            if first == start + row or self._is_new(ids[row], start + row, origin):
                fresh.append(row)
        self.count += len(ids) - len(fresh)
        return fresh

    def _is_new(self, case_id: str, at: int, origin: Origin) -> bool:
        if (faults := self._outcomes[at]) is not None:
            first = self._confirmed.setdefault(case_id, at)
            if self._outcomes[first] != faults:
                here, there = spell_faults(faults), spell_faults(self._outcomes[first] or ())
                cause = f"is {here!r} here but {there!r} on {origin.unit} {self._lines[first]}; keep one"
                raise origin.error(self._lines[at], f"case {case_id!r} {cause}")
        new = (row := (case_id, self._contents[at], faults)) not in self._seen
        self._seen.add(row)
        return new


def _contents(batch: Batch, times: Sequence[Any]) -> _Hashes:
    """A hash of each case. It is a sum over the known cells, so the order of the columns does not count."""
    hashes = _of_numbers(batch.numbers, batch.names)
    for column, confidences in batch.confidences.items():
        hashes += _of_numbers(confidences[:, None], [(batch.names[column], "confidence")])
    for column, (indices, spellings) in batch.texts.items():
        hashes += np.take([*(hash((batch.names[column], text)) for text in spellings), 0], indices)
    for role, cells in enumerate((batch.codes, batch.assets, times)):
        if cells and cells.count(None) < len(cells):
            hashes += [0 if cell is None else hash(f"{role} {cell}") for cell in cells]
    return hashes


def _of_numbers(numbers: Floats, names: Sequence[object]) -> _Hashes:
    hashes = np.zeros(len(numbers), np.int64)
    step = max(50_000 // max(len(numbers), 1), 1)  # columns that stay in the processor's cache
    for start in range(0, len(names), step):
        some = numbers[:, start : start + step]
        bits = some.view(np.int64) ^ np.array([hash(name) for name in names[start : start + step]])
        bits ^= bits >> 32
        bits *= 0x2545F4914F6CDD1D
        bits ^= bits >> 29
        bits *= some == some
        hashes += bits.sum(axis=1)
    return hashes
