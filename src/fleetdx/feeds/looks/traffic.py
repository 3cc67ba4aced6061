"""Signals of any form, gathered by asset into columns."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from math import isnan, nan
from typing import Any

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.domain.fillers import are_unmistakable
from fleetdx.domain.limits import NAME_CHARACTERS, READINGS_PER_ASSET
from fleetdx.domain.names import key
from fleetdx.domain.signals import Measured, Signal, SignalBatch
from fleetdx.domain.values import number_or_label

_LARGEST = 1e18  # past this, a number is no measurement, and its square would overflow a look's cell


@dataclass
class Traffic:
    """One asset's signals that no look has taken yet, in any order, and with any duplicates."""

    blocks: list[tuple[Sequence[str], Floats, Floats]] = field(default_factory=list)  # names, times, values
    signals: list[Signal] = field(default_factory=list)

    def columns(self, known: Sequence[str]) -> tuple[list[str], Floats, Floats, list[Signal]]:
        """The numbers' names, distinct times in order, and values; and the signals that hold anything else.

        A reading keeps the spelling that it has in `known`. Of two values for one time, the larger counts.
        """
        numeric, events = _split(self.signals)
        blocks = self.blocks + numeric
        spelled = {key(name): name for name in known}
        for name in sorted({name for names, _, _ in blocks for name in names}.difference(known)):
            if len(spelled) < READINGS_PER_ASSET:
                spelled.setdefault(key(name), name)
        names = sorted(spelled.values())
        column_of = {name: column for column, name in enumerate(names)}
        times = np.concatenate([np.empty(0), *(block_times for _, block_times, _ in blocks)])
        values, start = np.full((len(times), len(names) + 1), nan), 0  # the last takes those past the limit
        for block_names, _, block in blocks:
            columns = [
                column_of.get(n if n in column_of else spelled.get(key(n), ""), -1) for n in block_names
            ]
            values[start : (start := start + len(block)), columns] = block
        order = np.argsort(times, kind="stable")
        times, values = times[order], values[order, :-1]
        values[(np.abs(values) > _LARGEST) | are_unmistakable(values)] = nan
        if len(firsts := np.flatnonzero(np.diff(times, prepend=-np.inf))) < len(times):
            times, values = times[firsts], np.fmax.reduceat(values, firsts, axis=0)
        return names, times, values, events


def by_asset(batch: SignalBatch, asset_of: Callable[[str], str]) -> dict[str, Traffic]:
    """`asset_of` gives the one key for all of an asset's names."""
    traffic: dict[str, Traffic] = defaultdict(Traffic)
    for samples in batch.samples:
        order = np.argsort(samples.asset_of, kind="stable")
        ends = np.bincount(samples.asset_of, minlength=len(samples.assets)).cumsum()
        for asset, rows in zip(samples.assets, np.split(order, ends[:-1]), strict=True):
            if len(rows):
                traffic[asset_of(asset)].blocks.append(
                    (samples.names, samples.times[rows], samples.values[rows])
                )
    for signal in batch.signals:
        traffic[asset_of(signal.asset)].signals.append(signal)
    return traffic


def as_signals(names: Sequence[str], times: Floats, values: Floats) -> Iterator[Signal]:
    for time, row in zip(times.tolist(), values.tolist(), strict=True):
        yield Signal("", time, {name: v for name, v in zip(names, row, strict=True) if not isnan(v)})


def _split(signals: Sequence[Signal]) -> tuple[list[tuple[Sequence[str], Floats, Floats]], list[Signal]]:
    """The signals' numbers, in a block for each set of names, and what is left of the signals."""
    rows: dict[tuple[str, ...], list[tuple[Any, ...]]] = defaultdict(list)
    events = []
    for signal in signals:
        readings, labels = signal.readings, dict[str, Measured]()
        if any(map(isinstance, readings.values(), repeat(str))):
            readings, labels = _numbers_and_labels(readings)
        if readings:
            rows[tuple(readings)].append((signal.time, *readings.values()))
        if labels or signal.raised or signal.cleared or signal.codes is not None:
            events.append(Signal("", signal.time, labels, signal.raised, signal.cleared, signal.codes))
    tables = {names: np.array(table, np.float64) for names, table in rows.items()}
    return [(names, table[:, 0], table[:, 1:]) for names, table in tables.items()], events


def _numbers_and_labels(readings: dict[str, Measured]) -> tuple[dict[str, Measured], dict[str, Measured]]:
    numbers: dict[str, Measured] = {}
    labels: dict[str, Measured] = {}
    for name, value in readings.items():
        meant = number_or_label(value[:NAME_CHARACTERS], name) if isinstance(value, str) else value
        (labels if isinstance(meant, str) else numbers)[name] = meant
    return numbers, labels
