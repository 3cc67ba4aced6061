"""Finding the asset and the time under other headers, such as `equipment_id` and `start_time`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TypeVar

from fleetdx.domain.batch import Batch
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import checked, key
from fleetdx.domain.times import AmbiguousDateError, day_comes_first, read_time
from fleetdx.training.leaks import headers
from fleetdx.training.leaks.identifiers import is_a_time, is_an_asset
from fleetdx.training.leaks.values import ColumnValues, columns_of

_Cell = TypeVar("_Cell")


def with_asset_and_time(
    batch: Batch, keep: Collection[str] = (), day_first: bool | None = None
) -> tuple[Batch, dict[str, str]]:
    """The batch with the assets and times that its columns clearly hold, and a note on each such column.

    The columns stay in it. One that is called `asset` or `time` is here because the user made it a reading.
    """
    kept, notes = {"asset", "time", *map(key, keep)}, {}
    assets, times = [], []
    advice = "" if batch.times else "; if they are the cases' times, give --time-column"
    for column in columns_of(batch):
        if key(column.name) in kept:
            continue
        if is_a_time(column):
            times.append(column)
            notes[column.name] = f"set aside: it holds dates{advice}"
        elif is_an_asset(column, has_assets=bool(batch.assets)):
            assets.append(column)
            notes[column.name] = "set aside: it only names the machine"
    if asset := max(assets, key=lambda column: column.distinct, default=None):
        names = [name and checked(name, f"the asset in `{asset.name}`") for name in asset.spelled()]
        if merged := _merged(batch.assets, names):
            batch, notes[asset.name] = replace(batch, assets=merged), "taken as the asset"
    if (time := _time_of_the_case(times)) and (merged_times := _merged(batch.times, _read(time, day_first))):
        batch, notes[time.name] = replace(batch, times=merged_times), "taken as the time"
    return batch, notes


def _time_of_the_case(columns: list[ColumnValues]) -> ColumnValues | None:
    """The one column of dates that is not of the repair or the machine's past, if there is just one."""
    possible = [c for c in columns if not c.is_named(headers.OTHER_MOMENT, headers.WORKSHOP, headers.PAST)]
    likely = [column for column in possible if column.is_named(headers.START)] or possible
    return likely[0] if len(likely) == 1 else None


def _read(column: ColumnValues, day_first: bool | None) -> list[datetime | None]:
    """A cell that cannot be read gives no time, and none does if the day or the month could come first."""
    cells, times = column.spelled(), dict[str | None, datetime | None]()
    day_first = day_comes_first(cells) if day_first is None else day_first
    for cell in set(cells):
        try:
            times[cell] = read_time(cell, day_first)
        except AmbiguousDateError:
            return [None] * len(cells)
        except InputError:
            times[cell] = None
    return [times[cell] for cell in cells]


def _merged(given: Sequence[_Cell | None] | None, found: list[_Cell | None]) -> list[_Cell | None] | None:
    """What was given, with its gaps filled, if that is what was found for most of the cases."""
    merged = [one or other for one, other in zip(given or found, found, strict=True)]
    agreeing = sum(one is not None and one == other for one, other in zip(merged, found, strict=True))
    return merged if agreeing > len(found) / 2 else None
