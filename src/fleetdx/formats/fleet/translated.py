"""The sources that have a `format`. Their files become signal messages, and those go to the spill."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from math import nan
from pathlib import Path

import msgspec
import numpy as np

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import checked, key
from fleetdx.domain.signals import Asset, Signal, decode_signal
from fleetdx.domain.values import number_or_label
from fleetdx.formats.fleet.asset_names import asset_name
from fleetdx.formats.fleet.reading_columns import ReadingColumns
from fleetdx.formats.fleet.signal_kinds import CodeRows, LongRows, SignalKind
from fleetdx.formats.fleet.source_rows import KEPT_BAD_ROWS, SourceReader
from fleetdx.formats.fleet.sources import SourceFile, listed, zone_of
from fleetdx.formats.fleet.spill import Spill
from fleetdx.formats.fleet.summary import BadRow, FileSummary
from fleetdx.formats.fleet.tables import TableReader
from fleetdx.formats.tabular.blocks import Origin
from fleetdx.formats.tabular.roles import written
from fleetdx.formats.vendors import car_scanner
from fleetdx.formats.vendors.records import SignalFields
from fleetdx.formats.vendors.replies import Translator, saved_replies

_RUN_SIGNALS = 20_000


class TranslatedSources:
    """A file is read whole, whichever kind of source names it, and only once."""

    def __init__(self, spill: Spill[SignalKind], latest: float) -> None:
        self._spill, self._latest, self._translator = spill, latest, Translator()
        self._codes, self._done = CodeRows(), set[Path]()
        self.definitions = self._translator.definitions

    def read_vehicles(self, reader: SourceReader, assets: dict[int, Asset]) -> None:
        """A vehicle's names become aliases of the asset that has one of them already, or of a new one."""
        source, names = reader.entry.source, reader.names
        for file in reader.entry.files if source.format and source.format != "carscanner" else ():
            replies = saved_replies(file.path)
            with Origin(file.path).at(None):
                learned = self._translator.learn(source.format or "", replies)
                vehicles = [list(map(asset_name, vehicle)) for vehicle in learned]
            for vehicle in vehicles:
                number = names.number(next((n for n in vehicle if names.find(n) is not None), vehicle[0]))
                earlier, fresh = assets.get(number, Asset(names.main[number])), []
                for alias in vehicle:
                    if names.find(alias) is None:
                        names.add_alias(alias, number)
                        fresh.append(alias)
                assets[number] = Asset(earlier.name, (*earlier.aliases, *fresh), earlier.readings)
                if source.kind == "assets":
                    reader.assets.add(number)
            if source.kind == "assets":
                reader.summary.files.append(FileSummary(file.shown, len(vehicles)))

    def read_signals(self, reader: SourceReader) -> None:
        summary = reader.summary
        columns = ReadingColumns(summary.columns)
        for file in reader.entry.files:
            if file.path in self._done:
                continue
            self._done.add(file.path)
            summary.files.append(FileSummary(file.shown))
            signals = self._checked(reader, file)
            while run := list(islice(signals, _RUN_SIGNALS)):
                self._keep(run, reader, columns)
                summary.files[-1].rows += len(run)
                if len(columns.summaries) > limits.READINGS_PER_CASE:
                    cause = f"over the limit of {limits.READINGS_PER_CASE:,} different readings"
                    raise InputError.at(file.path, None, cause)
        if summary.bad_rows and not summary.rows:
            bad = summary.first_bad_rows[0]
            raise reader.entry.section.error(
                None, f"nothing can be read; {bad.file}, {bad.place}: {bad.cause}"
            )

    def _checked(self, reader: SourceReader, file: SourceFile) -> Iterator[Signal]:
        for place, fields in self._messages(reader, file):
            try:
                signal = decode_signal(msgspec.json.encode(fields))
                if signal.time > self._latest:
                    raise InputError("the time is more than a day in the future")
                for label in signal.readings.values():
                    if isinstance(label, str):
                        checked(label, "a label")
            except InputError as error:
                _reject(reader, place, str(error))
            else:
                yield signal

    def _messages(self, reader: SourceReader, file: SourceFile) -> Iterator[tuple[str, SignalFields]]:
        if (vendor := reader.entry.source.format or "") == "carscanner":
            yield from _car_scanner_messages(reader, file)
            return
        replies = saved_replies(file.path)
        with Origin(file.path).at(None):
            messages = self._translator.signals(vendor, replies)
        for fields in messages:
            yield f"{str(fields['asset'])[:40]} at {str(fields['time'])[:40]}", fields

    def _keep(self, run: Sequence[Signal], reader: SourceReader, columns: ReadingColumns) -> None:
        ignored = set(map(key, listed(reader.entry.source.ignore)))
        readings: list[tuple[float, ...]] = []
        codes: list[tuple[float, ...]] = []
        for signal in run:
            reader.assets.add(asset := reader.names.number(signal.asset))
            for name, sent in signal.readings.items():
                summary = columns.summaries[reading := columns.number(name)]
                value = number_or_label(sent, name) if isinstance(sent, str) else sent
                if key(name) in ignored:
                    summary.left_out = "ignored"
                elif isinstance(value, str):
                    label = columns.label_numbers(reading, [value])[0]
                    readings.append((signal.time, asset, reading, nan, label))
                elif value is not None:
                    summary.numbers += 1
                    readings.append((signal.time, asset, reading, value, nan))
            for state, some in enumerate((signal.cleared or None, signal.raised or None, signal.codes)):
                if some is not None:
                    number = self._codes.numbers.setdefault(tuple(some), len(self._codes.numbers))
                    codes.append((signal.time, asset, number, state))
        kinds: tuple[SignalKind, ...] = (LongRows(columns), self._codes)
        for kind, rows in zip(kinds, map(np.array, (readings, codes)), strict=True):
            if len(rows):
                self._spill.add(kind, rows[:, 0], rows[:, 1].astype(np.int32), rows[:, 2:])
        ends = [reader.summary.first, reader.summary.last]
        times = [*(signal.time for signal in run), *(time for time in ends if time is not None)]
        reader.summary.first, reader.summary.last = min(times), max(times)


def _car_scanner_messages(reader: SourceReader, file: SourceFile) -> Iterator[tuple[str, SignalFields]]:
    source, start = reader.entry.source, car_scanner.trip_start(file.path)
    if file.asset is None:
        cause = 'a log does not name its vehicle; take that from the path, as in "logs/{asset}/*.csv"'
        raise reader.entry.section.error("file", cause)
    reader.summary.assets_from_paths = True
    for rows in TableReader(source, car_scanner.COLUMNS, [file.path]).rows(
        file.path, partial(_reject, reader)
    ):
        columns = []
        for name in car_scanner.COLUMNS:
            if (column := rows.find(name)) is None:
                raise reader.missing("format", name, file.shown, rows.header)
            columns.append(map(written, rows.block.cells(column)))
        messages = car_scanner.signals(zip(*columns, strict=True), file.asset, start, zone_of(source.zone))
        yield from ((rows.place(row), fields) for row, fields in enumerate(messages))


def _reject(reader: SourceReader, place: str, cause: str) -> None:
    summary = reader.summary
    summary.files[-1].bad_rows += 1
    if len(summary.first_bad_rows) < KEPT_BAD_ROWS:
        summary.first_bad_rows.append(BadRow(summary.files[-1].file, place, cause))
