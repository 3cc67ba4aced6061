"""Telemetry, wide or long, from its files to the spill."""

from typing import Any

import numpy as np

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import checked
from fleetdx.formats.fleet.reading_columns import ReadingColumns, check_labels, take_measurements
from fleetdx.formats.fleet.signal_kinds import LongRows, SignalKind, WideRows
from fleetdx.formats.fleet.source_rows import SourceReader, SourceRows
from fleetdx.formats.fleet.sources import TelemetrySource
from fleetdx.formats.fleet.spill import Spill
from fleetdx.formats.tabular.roles import written


def read_telemetry(
    source: TelemetrySource, reader: SourceReader, spill: Spill[SignalKind], latest: float
) -> None:
    columns = ReadingColumns(reader.summary.columns)
    for run in reader.runs():
        (_read_wide if source.name is None else _read_long)(run, columns, spill, latest)


def _read_wide(run: SourceRows, columns: ReadingColumns, spill: Spill[SignalKind], latest: float) -> None:
    names, times = run.asset_names(), run.times("time", latest=latest)
    readings, batch = columns.read(run)
    check_labels(run, batch)
    assets, values = run.accept(names, times), [batch.numbers[run.good]]
    for reading, count in zip(readings, np.isfinite(values[0]).sum(axis=0).tolist(), strict=True):
        columns.summaries[reading].numbers += count
    for column, (indices, spellings) in batch.texts.items():
        values.append(labels := np.full((len(assets), 1), np.nan))
        filled = (kept := indices[run.good]) >= 0
        labels[filled, 0] = columns.label_numbers(
            readings[column], [spellings[i] for i in kept[filled].tolist()]
        )
    kind = WideRows(columns, tuple(readings), tuple(readings[column] for column in batch.texts))
    spill.add(kind, times[run.good], assets, np.hstack(values))


def _read_long(run: SourceRows, columns: ReadingColumns, spill: Spill[SignalKind], latest: float) -> None:
    names, times = run.asset_names(), run.times("time", latest=latest)
    indices, spelled = run.distinct(run.rows.cells(run.column("name")), _reading_name)
    batch = run.rows.readings([run.column("value")], run.reject)
    if batch.texts:
        take_measurements(batch, 0, indices, spelled)
    check_labels(run, batch)
    assets, indices = run.accept(names, times), indices[run.good]
    reading_of = np.zeros(len(spelled), int)
    for index in np.unique(indices).tolist():
        reading_of[index] = columns.number(spelled[index] or "")
    if len(columns.summaries) > limits.READINGS_PER_CASE:
        cause = f"over the limit of {limits.READINGS_PER_CASE:,} different readings; check `name`"
        raise run.rows.origin.error(None, cause)
    readings, numbers, labels = reading_of[indices], batch.numbers[run.good, 0], np.full(len(assets), np.nan)
    for reading, count in enumerate(np.bincount(readings[~np.isnan(numbers)]).tolist()):
        columns.summaries[reading].numbers += count
    for label_of, spellings in batch.texts.values():
        kept = label_of[run.good]
        for reading in np.unique(readings[kept >= 0]).tolist():
            rows = (readings == reading) & (kept >= 0)
            labels[rows] = columns.label_numbers(reading, [spellings[i] for i in kept[rows].tolist()])
    wanted = ~np.isin(readings, columns.ignore(run.ignored_names))
    values = np.column_stack([readings, numbers, labels])
    spill.add(LongRows(columns), times[run.good][wanted], assets[wanted], values[wanted])


def _reading_name(cell: Any) -> str:
    if not (name := " ".join(written(cell).split())):
        raise InputError("the reading's name is blank")
    return checked(name, "a reading's name")
