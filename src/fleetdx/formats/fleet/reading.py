"""A fleet's files, read once and then given back in order of time."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile

from fleetdx.domain.errors import InputError
from fleetdx.domain.progress import OpenEndedProgress
from fleetdx.domain.signals import AHEAD, Asset, Order, SignalBatch
from fleetdx.formats.fleet.asset_list import read_assets
from fleetdx.formats.fleet.asset_names import AssetNames
from fleetdx.formats.fleet.codes import read_code_records
from fleetdx.formats.fleet.durations import parse_duration
from fleetdx.formats.fleet.fleet_file import FleetFile, read_fleet_file
from fleetdx.formats.fleet.orders import read_orders, with_distinct_ids
from fleetdx.formats.fleet.signal_kinds import SignalKind
from fleetdx.formats.fleet.source_rows import SourceReader
from fleetdx.formats.fleet.sources import AssetSource, CodeSource, OrderSource, TelemetrySource
from fleetdx.formats.fleet.spill import Spill
from fleetdx.formats.fleet.summary import FleetSummary, OrderSummary, summary_lines
from fleetdx.formats.fleet.tables import in_fleet_terms
from fleetdx.formats.fleet.telemetry import read_telemetry
from fleetdx.formats.fleet.translated import TranslatedSources
from fleetdx.formats.text_map import read_text_map

__all__ = ["FleetExport", "FleetSummary", "open_fleet", "parse_duration", "summary_lines"]

BATCH_ROWS = 200_000
BATCH_CELLS = 4_000_000
_EXAMPLES = 5


class FleetExport:
    """All that a fleet file names. Without any signal, `first`, `last` and `time_at` are NaN."""

    def __init__(
        self, file: FleetFile, folder: Path, spill: Spill[SignalKind], progress: OpenEndedProgress | None
    ) -> None:
        self.horizon, self.lateness = file.horizon, file.lateness
        maps = (entry.source.map for entry in file.entries if isinstance(entry.source, OrderSource))
        self.text_map = {t: m for name in maps if name for t, m in read_text_map(folder / name).items()}
        self._spill, self._names = spill, AssetNames()
        assets: dict[int, Asset] = {}
        orders: list[Order] = []
        readers = [SourceReader(entry, self._names, progress) for entry in file.entries]
        latest = time.time() + AHEAD
        translated = TranslatedSources(spill, latest)
        for reader in readers:  # every alias is known before any signal is read
            if isinstance(source := reader.entry.source, AssetSource) and not source.format:
                read_assets(source, reader, assets)
            translated.read_vehicles(reader, assets)
        for reader in readers:
            match source := reader.entry.source:
                case TelemetrySource() | CodeSource() if source.format:
                    translated.read_signals(reader)
                case TelemetrySource():
                    read_telemetry(source, reader, spill, latest)
                case CodeSource():
                    read_code_records(source, reader, spill, latest)
                case OrderSource():
                    orders += read_orders(source, reader)
        spill.flush()
        _match_assets(readers, self._names)
        self.assets, self.orders = list(assets.values()), with_distinct_ids(orders)
        self.definitions = translated.definitions  # of a vendor's ids for codes
        self.first, self.last = self.time_at(0), self.time_at(1)
        self.summary = FleetSummary(
            [reader.summary for reader in readers],
            len(set[int]().union(*(reader.assets for reader in readers))),
            len(spill),
            self.first if len(spill) else None,
            self.last if len(spill) else None,
            OrderSummary.of(self.orders),
        )

    def time_at(self, share: float) -> float:
        """The time by which this share of the signals has come."""
        if not (count := len(self._spill)):
            return math.nan
        return self._spill.time_of(min(max(math.ceil(share * count), 1), count))

    def signals(self, start: float = -math.inf, end: float = math.inf) -> Iterator[SignalBatch]:
        """The signals with start <= time < end. All of a batch are earlier than all of the next."""
        for span in self._spill.spans(start, end, lambda kind: max(1 / BATCH_ROWS, kind.width / BATCH_CELLS)):
            parts = [kind.batch(rows, self._names.main) for kind, rows in self._spill.between(*span).items()]
            if parts:
                yield SignalBatch(
                    [samples for part in parts for samples in part.samples],
                    [signal for part in parts for signal in part.signals],
                )


@contextmanager
def open_fleet(path: str | PathLike[str], progress: OpenEndedProgress | None = None) -> Iterator[FleetExport]:
    """Read every source. The signals wait in a temporary file until the block ends."""
    file = read_fleet_file(Path(path))
    with TemporaryFile(prefix="fleetdx-") as scratch:
        try:
            export = FleetExport(file, Path(path).parent, Spill(scratch), progress)
        except InputError as error:
            raise in_fleet_terms(error) from None
        yield export


def _match_assets(readers: Sequence[SourceReader], names: AssetNames) -> None:
    for reader in readers:
        summary = reader.summary
        summary.assets = len(reader.assets)
        if others := [
            other.assets for other in readers if other.summary.kind != summary.kind and other.assets
        ]:
            alone = sorted(reader.assets.difference(*others))
            summary.unmatched = len(alone)
            summary.unmatched_examples = [names.main[number] for number in alone[:_EXAMPLES]]
