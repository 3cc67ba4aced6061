"""The fleet's list of assets."""

from math import isnan
from typing import Any

import numpy as np

from fleetdx.domain.names import folded
from fleetdx.domain.signals import Asset, Measured
from fleetdx.formats.fleet.asset_names import asset_name, identifier
from fleetdx.formats.fleet.reading_columns import ReadingColumns, check_labels
from fleetdx.formats.fleet.source_rows import SourceReader
from fleetdx.formats.fleet.sources import AssetSource, listed


def read_assets(source: AssetSource, reader: SourceReader, assets: dict[int, Asset]) -> None:
    """Adds to `assets`. A later row of one asset adds its aliases and readings to the earlier one's."""
    columns, names = ReadingColumns(reader.summary.columns), reader.names
    for run in reader.runs():
        indices, spelled = run.asset_names()
        alias_cells = [run.each(run.column("aliases", name), _alias) for name in listed(source.aliases)]
        numbers, batch = columns.read(run)
        summaries = [columns.summaries[number] for number in numbers]
        check_labels(run, batch)
        for row in np.flatnonzero(run.good).tolist():
            name = spelled[indices[row]] or ""
            aliases = [alias for cells in alias_cells if (alias := cells[row])]
            owners = {alias: owner for alias in aliases if (owner := names.find(alias)) is not None}
            if taken := [alias for alias, owner in owners.items() if owner != names.find(name)]:
                run.reject(row, f"the alias {taken[0]!r} already names {names.main[owners[taken[0]]]!r}")
                continue
            reader.assets.add(number := names.number(name))
            earlier = assets.get(number, Asset(names.main[number]))
            fresh = {folded(alias): alias for alias in aliases if names.find(alias) is None}
            for alias in fresh.values():
                names.add_alias(alias, number)
            readings: dict[str, Measured] = dict(earlier.readings)
            for column, (summary, value) in enumerate(
                zip(summaries, batch.numbers[row].tolist(), strict=True)
            ):
                if not isnan(value):
                    readings[summary.name] = value
                    summary.numbers += 1
                elif (texts := batch.texts.get(column)) and texts.indices[row] >= 0:
                    readings[summary.name] = texts.spellings[texts.indices[row]]
                    summary.labels += 1
            assets[number] = Asset(earlier.name, (*earlier.aliases, *fresh.values()), readings)


def _alias(cell: Any) -> str | None:
    return identifier(cell) and asset_name(cell)
