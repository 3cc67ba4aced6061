"""The kinds of row that wait in the spill, and how each becomes signals again."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats
from fleetdx.domain.signals import Measured, Samples, Signal, SignalBatch
from fleetdx.formats.fleet.reading_columns import ReadingColumns
from fleetdx.formats.fleet.spill import SpilledRows


@dataclass(frozen=True)
class WideRows:
    """A number for each of `readings`, and then the number of a label for each of `labelled`."""

    columns: ReadingColumns
    readings: tuple[int, ...]
    labelled: tuple[int, ...]

    @property
    def width(self) -> int:
        return len(self.readings) + len(self.labelled)

    def batch(self, records: SpilledRows, assets: Sequence[str]) -> SignalBatch:
        numbers, labels = np.hsplit(records["values"], [len(self.readings)])
        times, asset_of = records["time"], records["asset"]
        return _batch(
            self.columns, assets, asset_of, times, (self.readings, numbers), (self.labelled, labels)
        )


@dataclass(frozen=True)
class LongRows:
    """A reading, its number and the number of its label. Rows of one asset and time become one signal."""

    columns: ReadingColumns

    @property
    def width(self) -> int:
        return len(self.columns.summaries)

    def batch(self, records: SpilledRows, assets: Sequence[str]) -> SignalBatch:
        order = np.lexsort((*records["values"].T[::-1], records["asset"], records["time"]))
        times, asset_of, (reading, number, label) = (records[f][order].T for f in ("time", "asset", "values"))
        new_signal = np.append(True, (np.diff(times) != 0) | (np.diff(asset_of) != 0))
        new_reading = new_signal | np.append(True, np.diff(reading) != 0)
        # A reading that comes twice at one time goes into a second signal, so that neither value is lost.
        at = np.arange(len(times))
        repeat = at - np.maximum.accumulate(np.where(new_reading, at, 0))
        _, first, row = np.unique(np.cumsum(new_signal) * len(at) + repeat, True, True)

        def spread(cells: Floats) -> tuple[list[int], Floats]:
            known = ~np.isnan(cells)
            readings, column = np.unique(reading[known].astype(int), return_inverse=True)
            table = np.full((len(first), len(readings)), np.nan)
            table[row[known], column] = cells[known]
            return readings.tolist(), table

        return _batch(self.columns, assets, asset_of[first], times[first], spread(number), spread(label))


class CodeRows:
    """The number of a set of codes, and whether they are cleared (0), raised (1) or all now active (2)."""

    width = 2

    def __init__(self) -> None:
        self.numbers: dict[tuple[str, ...], int] = {}

    def batch(self, records: SpilledRows, assets: Sequence[str]) -> SignalBatch:
        codes = list(self.numbers)
        numbers, states = records["values"].astype(int).T.tolist()
        rows = zip(records["asset"].tolist(), records["time"].tolist(), numbers, states, strict=True)
        return SignalBatch(
            signals=[
                Signal(assets[asset], time, raised=[*codes[number]] or ())
                if state == 1
                else Signal(assets[asset], time, codes=[*codes[number]])
                if state
                else Signal(assets[asset], time, cleared=[*codes[number]] or ())
                for asset, time, number, state in rows
            ]
        )


SignalKind = WideRows | LongRows | CodeRows


def _batch(
    columns: ReadingColumns,
    assets: Sequence[str],
    asset_of: NDArray[np.int64],
    times: Floats,
    numbers: tuple[Sequence[int], Floats],
    labels: tuple[Sequence[int], Floats],
) -> SignalBatch:
    """A row's numbers go as a sample and its labels as a signal. One with neither is an empty signal."""
    known = ~np.isnan(numbers[1])
    rows, filled = known.any(axis=1), np.flatnonzero(known.any(axis=0))
    samples = []
    if len(filled):
        present, positions = np.unique(asset_of[rows], return_inverse=True)
        samples.append(
            Samples(
                [assets[asset] for asset in present.tolist()],
                positions.astype(np.int32),
                times[rows],
                [columns.summaries[numbers[0][column]].name for column in filled.tolist()],
                numbers[1][rows].take(filled, axis=1),
            )
        )
    kept = [at for at, reading in enumerate(labels[0]) if not columns.summaries[reading].left_out]
    named = [(columns.summaries[labels[0][at]].name, list(columns.labels[labels[0][at]])) for at in kept]
    cells = labels[1][:, kept]
    rest = ~rows | ~np.isnan(cells).all(axis=1)
    signals = []
    for asset, time, row in zip(
        asset_of[rest].tolist(), times[rest].tolist(), cells[rest].tolist(), strict=True
    ):
        readings: dict[str, Measured] = {
            name: spellings[int(cell)]
            for (name, spellings), cell in zip(named, row, strict=True)
            if not isnan(cell)
        }
        signals.append(Signal(assets[asset], time, readings))
    return SignalBatch(samples, signals)
