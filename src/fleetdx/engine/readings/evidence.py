"""From cases as they were sent to what a model's events can ask about."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from math import nan
from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Batch, Floats, Indices, Texts
from fleetdx.domain.codes import family, is_among, standard_codes_in
from fleetdx.domain.limits import NAME_CHARACTERS
from fleetdx.domain.messages import Case, Value
from fleetdx.domain.names import folded, key, spell_number
from fleetdx.domain.values import is_blank, means_no_data
from fleetdx.engine.compiled import Bins, Flags, Int32s, Ints, compiled
from fleetdx.engine.readings.binning import Cuts, find_bins
from fleetdx.engine.readings.no_readings import NoReadings, add_odd_cells
from fleetdx.engine.readings.packing import Packer
from fleetdx.engine.readings.reading import UNKNOWN, Reading
from fleetdx.engine.readings.relations import Relations

CERTAIN = np.empty((0, 0))  # in place of confidences that are all 1
_IGNORED, _STRANGER = -1, -2


class _ColumnLayout(NamedTuple):
    """How a batch's columns match a model's readings."""

    positions: list[int]  # by column: its reading
    copied_to: Ints  # the same where the column is copied as numbers, else negative
    special: list[int]  # the columns of labels and of strangers


@dataclass
class Evidence:
    """Cases by a model's readings. NaN is unknown, and a label is its position."""

    values: Floats
    confidences: Floats = field(default_factory=lambda: CERTAIN)
    ids: Sequence[str] = ()
    strangers: dict[int, list[str]] = field(default_factory=dict)  # by case: what the model cannot use
    unknown_code: set[int] = field(default_factory=set)  # the cases with an active code never seen
    critical_code: set[int] = field(default_factory=set)
    assets: Sequence[str | None] | None = None
    times: Sequence[datetime | None] | None = None
    no_reading: set[int] = field(default_factory=set)  # the cases with a value that no working sensor gives
    context: Floats | None = None  # cases by the readings of a feed that only its whys show

    @classmethod
    def of_values(cls, values: Floats) -> "Evidence":
        return cls(np.ascontiguousarray(values, np.float64))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Indices) -> "Evidence":
        """The cases at these positions."""
        at = np.asarray(rows, np.intp)
        old = at.tolist()
        return Evidence(
            self.values[at],
            self.confidences[at] if self.confidences.size else CERTAIN,
            [self.ids[row] for row in old] if self.ids else (),
            {new: self.strangers[row] for new, row in enumerate(old) if row in self.strangers},
            {new for new, row in enumerate(old) if row in self.unknown_code},
            {new for new, row in enumerate(old) if row in self.critical_code},
            self.assets and [self.assets[row] for row in old],
            self.times and [self.times[row] for row in old],
            {new for new, row in enumerate(old) if row in self.no_reading},
            None if self.context is None else self.context[at],
        )

    def list_unread(self, rows: Flags, reading: Reading) -> None:
        """A value was sent that says nothing of the machine, which rules out `ok` unless that is usual."""
        self.list_stranger(rows, reading.name)
        if not reading.often_unread:
            self.no_reading.update(np.flatnonzero(rows).tolist())

    def list_stranger(self, rows: Flags, name: str) -> None:
        for row in np.flatnonzero(rows).tolist():
            self.strangers.setdefault(row, []).append(name)

    def set_confidence(self, at: int, rows: Flags, confidences: Floats) -> None:
        if not self.confidences.size:
            self.confidences = np.ones(self.values.shape)
        self.confidences[rows, at] = confidences[rows]


class Answers(NamedTuple):
    """The bin of each reading and then of each relation, and the confidence that it lies there."""

    bins: Bins  # cases by readings and relations
    confidences: Floats = CERTAIN  # the same shape, or empty

    def take(self, rows: Ints | Flags | slice) -> "Answers":
        return Answers(self.bins[rows], self.confidences[rows] if self.confidences.size else CERTAIN)


class Reader:
    """Matches the columns, labels and codes of a batch to a model's readings.

    A trained model skips a label that it has not learned (`skip_other_labels`), so that the rest of
    the fleet diagnoses the case. In a table written by hand such a label is one mismatch.
    """

    def __init__(
        self,
        asked: Sequence[Reading],
        ignored: Sequence[str] = (),
        skip_other_labels: bool = True,
        relations: Relations | None = None,
        from_sensors: bool = True,
    ) -> None:
        """`relations` are those of `asked`, where the caller has them ready."""
        self._relations = relations or Relations(asked)
        readings = asked[: self._relations.first]
        self._readings, self._skip_other_labels = readings, skip_other_labels
        self.width = len(readings)  # of a case's evidence
        self._by_key = dict.fromkeys(map(key, ignored), _IGNORED)
        self._by_key |= {key(reading.name): at for at, reading in enumerate(readings)}
        # A model from an earlier version may hold two readings that now have one key.
        self._by_key |= {folded(reading.name): at for at, reading in enumerate(readings)}
        self._by_code: dict[str, list[int]] = {}
        for at, reading in enumerate(readings):
            if reading.is_yes_no:
                self._by_code.setdefault(key(reading.code or reading.name), []).append(at)
        self._answered_by = lru_cache(maxsize=65_536)(self._find_answered)
        self._critical_flags = lru_cache(maxsize=4)(self._find_critical)
        self._no_readings = NoReadings(readings, from_sensors)
        # What a case reads before any reading is copied: without a list of codes, and with one.
        self._blanks = np.array([[0.0 if r.code and listed else nan for r in readings] for listed in (0, 1)])
        self._labelled = {at for at, reading in enumerate(readings) if reading.kind == "label"}
        self._measured = {at for at, r in enumerate(readings) if r.kind == "number" and r.cuts}
        self._measured.update(self._relations.sources.ravel().tolist())
        self._plain = [at for at, reading in enumerate(readings) if reading.kind == "confidence"]
        self._cuts, self._relation_cuts = Cuts.of(readings), Cuts.of(asked[len(readings) :])
        self._yes_no = np.array([reading.is_yes_no for reading in asked])
        self._position = lru_cache(maxsize=65_536)(self._find_position)
        self._layout = lru_cache(maxsize=16)(self._find_layout)
        self.knows = lru_cache(maxsize=65_536)(lambda name: self._position(name) != _STRANGER)
        self._packer = Packer(readings, ignored)
        self._packed_layout = _ColumnLayout(self._packer.positions, np.array(self._packer.positions, int), [])

    def evidence(self, batch: Batch, critical_codes: Collection[str] = ()) -> Evidence:
        return self._evidence(batch, self._layout(tuple(batch.names)), critical_codes)

    def evidence_of(self, cases: Sequence[Case], critical_codes: Collection[str] = ()) -> Evidence:
        if (batch := self._packer.packed(cases)) is None:
            return self.evidence(Batch.of(cases, self.knows), critical_codes)
        return self._evidence(batch, self._packed_layout, critical_codes)

    def _evidence(self, batch: Batch, layout: _ColumnLayout, critical_codes: Collection[str]) -> Evidence:
        sheet = Evidence(np.empty((len(batch), self.width)), CERTAIN, batch.ids)
        sheet.assets, sheet.times, sheet.strangers = batch.assets, batch.times, defaultdict(list)
        sheet.strangers.update((row, list(names)) for row, names in batch.left_out.items())
        active = np.array(self._active_codes(batch, sheet, critical_codes), np.int64)
        limits, written = self._no_readings, sorted({*layout.special, *batch.texts, *batch.confidences})
        sent = batch.numbers, layout.copied_to, active
        odd = _fill(*sent, self._blanks, limits.ranges, limits.flags, sheet.values)
        for column in written:
            self._read_column(batch, column, layout.positions[column], sheet)
        for at in self._plain:
            self._read_as_confidence(at, sheet)
        unchecked = [at for column in written if (at := layout.positions[column]) >= 0]
        for at, rows in limits.among(sheet.values, odd, unchecked):
            sheet.values[rows, at] = nan
            sheet.list_unread(rows, self._readings[at])
        if critical_codes:
            sheet.critical_code.update(self._critical_outside_codes(batch, layout, sheet, critical_codes))
        sheet.strangers = {row: sorted(set(names)) for row, names in sheet.strangers.items()}
        return sheet

    def answers(self, evidence: Evidence) -> Answers:
        bins, relations = np.empty((len(evidence), len(self._yes_no)), np.uint16), self._relations
        find_bins(evidence.values, self._cuts, 0, bins)
        if len(relations.sources):
            find_bins(relations.values(evidence.values), self._relation_cuts, self.width, bins)
        confidences = evidence.confidences
        if confidences.size:  # 0.2 that a flag is true is 0.8 that it is false
            confidences = relations.confidences(confidences)
            doubted = self._yes_no & (confidences < 0.5) & (bins != UNKNOWN)
            bins[doubted] ^= 1
            confidences = np.where(doubted, 1 - confidences, confidences)
        return Answers(bins, confidences)

    def relation_bins(self, evidence: Evidence) -> Bins:
        """Cases by relations: the last columns of `answers`, without the work of the others."""
        bins = np.empty((len(evidence), len(self._relations.sources)), np.uint16)
        find_bins(self._relations.values(evidence.values), self._relation_cuts, 0, bins)
        return bins

    def _find_position(self, name: str) -> int:
        return self._by_key.get(folded(name), self._by_key.get(key(name), _STRANGER))

    def _find_layout(self, names: tuple[str, ...]) -> _ColumnLayout:
        positions = list(map(self._position, names))
        special = [c for c, at in enumerate(positions) if at == _STRANGER or at in self._labelled]
        copied_to = np.array(positions, np.int64)
        copied_to[special] = _IGNORED
        return _ColumnLayout(positions, copied_to, special)

    def _active_codes(self, batch: Batch, sheet: Evidence, critical_codes: Collection[str]) -> list[int]:
        """As `_fill` takes them. The sheet gains the cases with an unknown code or a critical one."""
        active: list[int] = []
        for row, codes in enumerate(batch.codes or ()):
            for code in codes or ():
                if critical_codes and is_among(code, critical_codes):
                    sheet.critical_code.add(row)
                active += (answered := self._answered_by(code))
                if not answered and self._position(code) != _IGNORED:
                    sheet.unknown_code.add(row)
                    sheet.strangers[row].append(code)
            active.append(-1 - (codes is not None))
        return active

    def _find_answered(self, code: str) -> list[int]:
        """`SPN100-FMI1` makes its own reading true, and that of `SPN100`."""
        return [at for name in {code, family(code)} for at in self._by_code.get(key(name), ())]

    def _find_critical(self, critical_codes: frozenset[str]) -> list[int]:
        names = ((at, r.code or r.name.upper()) for at, r in enumerate(self._readings) if r.is_yes_no)
        return [at for at, name in names if is_among(name, critical_codes)]

    def _critical_outside_codes(
        self, batch: Batch, layout: _ColumnLayout, sheet: Evidence, critical_codes: Collection[str]
    ) -> Iterator[int]:
        """The cases that have a critical code as a flag, or under a name that the model does not know."""

        def is_critical(value: Value) -> bool:
            found = standard_codes_in(value) if isinstance(value, str) else ()
            return any(is_among(code, critical_codes) for code in found)

        for at in self._critical_flags(frozenset(critical_codes)):
            sure = sheet.confidences[:, at] >= 0.5 if sheet.confidences.size else True
            yield from np.flatnonzero((sheet.values[:, at] > 0.5) & sure).tolist()
        yield from (row for row, values in batch.left_out.items() if any(map(is_critical, values.values())))
        for column, (indices, spellings) in batch.texts.items():
            if layout.positions[column] != _IGNORED:
                yield from np.flatnonzero(np.take([*map(is_critical, spellings), False], indices)).tolist()

    def _read_column(self, batch: Batch, column: int, at: int, sheet: Evidence) -> None:
        if at == _IGNORED:
            return
        name, numbers = batch.names[column], batch.numbers[:, column]
        texts, confidences = batch.texts.get(column), batch.confidences.get(column)
        given = ~np.isnan(numbers) if texts is None else ~np.isnan(numbers) | (texts.indices >= 0)
        if confidences is not None:  # a confidence without a value is the confidence in "true"
            bare = ~given & ~np.isnan(confidences)
            if at in self._measured:
                sheet.list_stranger(bare, name)  # it is no measurement
            else:
                numbers, given = np.where(bare, 1.0, numbers), given | bare
        if at == _STRANGER:
            if texts is not None:
                given &= ~np.take([*map(is_blank, texts.spellings), False], texts.indices)
            sheet.list_stranger(given, name)
            return
        values, unnumbered = numbers, np.isnan(numbers)
        if at in self._labelled and not unnumbered.all():
            distinct, which = np.unique(numbers, return_inverse=True)
            values = self._label_values(at, distinct.tolist(), which, sheet)
        if texts is not None and at in self._labelled:
            indices = texts.indices if unnumbered.all() else np.where(unnumbered, texts.indices, -1)
            labels = self._label_values(at, texts.spellings, indices, sheet)
            values = labels if unnumbered.all() else np.where(unnumbered, labels, values)
        elif texts is not None:
            values = self._measurements(at, texts, numbers, sheet)
        np.copyto(sheet.values[:, at], values, where=given)
        if confidences is not None:
            sheet.set_confidence(at, ~np.isnan(confidences), confidences)

    def _label_values(
        self, at: int, distinct: Sequence[str | float], which: Ints | Int32s, sheet: Evidence
    ) -> Floats:
        """The position of each case's label, which is one of `distinct` or -1."""
        reading, values = self._readings[at], np.full(len(distinct) + 1, nan)
        others = np.zeros(len(values), bool)
        for index, cell in enumerate(distinct):
            if (position := reading.label_bin(cell)) < len(reading.labels):
                values[index] = position
            elif not (means_no_data(cell) if isinstance(cell, str) else cell != cell):
                others[index], values[index] = True, nan if self._skip_other_labels else position
        for row in np.flatnonzero(others[which]).tolist() if others.any() else ():
            cell = distinct[which[row]]
            spelled = cell[:NAME_CHARACTERS] if isinstance(cell, str) else spell_number(cell)
            sheet.strangers[row].append(f"{reading.name} = {spelled}")
        return values.take(which)

    def _measurements(self, at: int, texts: Texts, numbers: Floats, sheet: Evidence) -> Floats:
        """The number in each case's text, else the one in `numbers`."""
        reading, (indices, spellings) = self._readings[at], texts
        read = [reading.number_in(text) for text in spellings]
        spelled = np.array([*read, None], np.float64)[indices]
        values = np.where(np.isnan(spelled), numbers, spelled)
        if None in read:
            unread = np.isnan(values) & np.take([*(not means_no_data(t) for t in spellings), False], indices)
            if not reading.cuts and at not in self._measured:  # all that is asked is whether it is blank
                return np.where(unread, 0.0, values)
            has_digits = np.take([*(any(map(str.isdigit, text)) for text in spellings), False], indices)
            sheet.list_stranger(unread, reading.name)
            sheet.list_unread(unread & has_digits, reading)
        return values

    def _read_as_confidence(self, at: int, sheet: Evidence) -> None:
        values = sheet.values[:, at]
        impossible = (values < 0) | (values > 1)
        sheet.list_stranger(impossible, self._readings[at].name)
        values[impossible] = nan
        if (fuzzy := (values > 0) & (values < 1)).any():
            sheet.set_confidence(at, fuzzy, values)
            values[fuzzy] = 1.0


@compiled
def _fill(
    numbers: Floats, places: Ints, active: Ints, blanks: Floats, ranges: Floats, flags: Flags, values: Floats
) -> list[int]:
    """`active` has each case's active readings in turn, and then -1 if it lists no codes, else -2.

    Returns the odd cells, which are found while each case is still in the cache.
    """
    at, odd, row = 0, [0][:0], np.empty(1 + values.shape[1])  # its first cell takes what is not copied
    cells = np.maximum(places + 1, 0)
    for case in range(len(values)):
        first = at
        while at < len(active) and active[at] >= 0:
            at += 1
        listed = np.uint64(len(active) > 0 and active[at] == -2)
        for reading in range(values.shape[1]):
            row[1 + reading] = blanks[listed, reading]
        for reading in active[first:at]:
            row[1 + reading] = 1.0
        for column in range(len(cells)):  # with no branch, as blanks fall at random
            number = numbers[case, column]
            row[np.uint64(cells[column] * (number - number == 0))] = number
        for reading in range(values.shape[1]):
            values[case, reading] = row[1 + reading]
        add_odd_cells(values, case, ranges, flags, odd)
        at += 1
    return odd
