"""The first rows of the exports, and what each column's cells look like."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from fleetdx.domain.codes import standard_codes_in
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import folded, key
from fleetdx.domain.times import read_time
from fleetdx.domain.values import as_flag, means_no_data, split_unit, ways_to_read
from fleetdx.formats.drafting import vocabulary
from fleetdx.formats.drafting.vocabulary import Words, says, says_only
from fleetdx.formats.fleet.sources import TelemetrySource
from fleetdx.formats.fleet.tables import Rows, TableReader
from fleetdx.formats.tabular.roles import text_of

SAMPLE_CELLS = 1_000_000  # of the files that share a header
_EXAMINED = 200  # cells of a column, evenly spread
_MOST = 0.8
_CLOCK = re.compile(r"\d\d?:\d\d(:[\d.]+)?( ?[AaPp][Mm])?")
_VIN = re.compile(r"(?=.*[A-Z])[A-HJ-NPR-Z0-9]{17}")


@dataclass(eq=False)
class SampledColumn:
    name: str
    cells: list[str] = field(default_factory=list)  # "" is a blank

    def says(self, words: Words) -> bool:
        return says(self.name, words)

    def says_only(self, words: Words) -> bool:
        return says_only(self.name, words)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(filter(None, self.cells))

    @cached_property
    def ids(self) -> set[str]:
        return set(map(folded, self.counts))

    @property
    def filled(self) -> float:
        return self.counts.total() / max(len(self.cells), 1)

    @property
    def variety(self) -> float:
        """1 if no cell repeats."""
        return len(self.counts) / max(self.counts.total(), 1)

    @cached_property
    def examined(self) -> list[str]:
        cells = list(filter(None, self.cells))
        return [cell for cell in cells[:: len(cells) // _EXAMINED + 1] if not means_no_data(cell)]

    def mostly(self, test: Callable[[str], object], share: float = _MOST) -> bool:
        return sum(bool(test(cell)) for cell in self.examined) >= share * len(self.examined) > 0

    @cached_property
    def has_numbers(self) -> bool:
        return self.mostly(_is_amount)

    @cached_property
    def has_whole_numbers(self) -> bool:
        return self.mostly(str.isdigit, 1)

    @cached_property
    def has_flags(self) -> bool:
        return len(self.ids) <= 2 and self.mostly(lambda cell: as_flag(cell) is not None or cell in "01", 1)

    @cached_property
    def has_times(self) -> bool:
        """A number could be an odometer's, so it is a time only under a header that says so."""
        if self.mostly(ways_to_read):
            worded = self.says(vocabulary.TIME) or self.says_only(vocabulary.OPENED | vocabulary.CLOSED)
            return worded and self.mostly(seconds_of)
        return self.mostly(seconds_of)

    @cached_property
    def has_clock_times(self) -> bool:
        return self.mostly(_CLOCK.fullmatch)

    @cached_property
    def has_codes(self) -> bool:
        """OBD-II's or J1939's."""
        return self.mostly(lambda cell: standard_codes_in(cell[:200]))

    @cached_property
    def has_vins(self) -> bool:
        return self.mostly(_VIN.fullmatch)

    @cached_property
    def has_prose(self) -> bool:
        return not self.has_times and self.mostly(lambda cell: len(vocabulary.words_in(cell)) >= 3, 0.3)

    @cached_property
    def has_labels(self) -> bool:
        return bool(self.counts) and not (self.has_numbers or self.has_times or self.has_clock_times)


@dataclass(eq=False)
class SampledTable:
    """Files with one header."""

    paths: list[Path]
    columns: list[SampledColumn]

    @property
    def rows(self) -> int:
        return len(self.columns[0].cells)

    def names_say(self, words: Words) -> bool:
        return says(self.paths[0].name, words)


def seconds_of(cell: str) -> float | None:
    for day_first in (True, False):
        with suppress(InputError):
            return time.timestamp() if (time := read_time(cell, day_first)) else None
    return None


def sampled_tables(paths: Sequence[Path]) -> list[SampledTable]:
    """Files are one table if their headers agree, unless their names say that they hold different things."""
    groups: dict[tuple[object, ...], list[Path]] = {}
    for path in paths:
        if not ((first := next(_runs(path), None)) and first.header):
            raise InputError.at(path, None, "it is empty")
        told = (says(path.name, words) for words in (vocabulary.BREAKDOWN, vocabulary.UPKEEP))
        groups.setdefault((frozenset(map(key, first.header)), *told), []).append(path)
    return list(map(_sampled, groups.values()))


def _sampled(paths: list[Path]) -> SampledTable:
    columns: dict[str, SampledColumn] = {}
    height = 0
    for path in paths:
        taken = 0
        for rows in _runs(path):
            room = max(SAMPLE_CELLS // len(paths) // max(len(rows.header), 1), 20) - taken
            count = min(room, len(rows.lines))
            some = rows._replace(block=rows.block.take(slice(count)))
            for at, name in enumerate(rows.header):
                column = columns.setdefault(key(name), SampledColumn(name, [""] * height))
                if len(column.cells) == height:  # else it is a second column of one name
                    indices, distinct = some.cells(at)
                    column.cells += map(list(map(_text, distinct)).__getitem__, indices.tolist())
            height, taken = height + count, taken + count
            for column in columns.values():
                column.cells += [""] * (height - len(column.cells))
            if count == room:
                break
    if not height:
        raise InputError.at(paths[0], None, "it has no rows under its header")
    return SampledTable(paths, list(columns.values()))


def _runs(path: Path) -> Iterator[Rows]:
    return TableReader(TelemetrySource(file=str(path)), [], [path]).rows(path, lambda place, cause: None)


def _text(cell: Any) -> str:
    return "" if isinstance(cell, list | dict) else text_of(cell) or ""


def _is_amount(cell: str) -> bool:
    return bool(ways_to_read(split_unit(cell.strip("$€£¥ "))[0]))
