"""The folds that keep held-out cost honest.

Telemetry is autocorrelated, and a machine resembles itself, so shuffled folds would make a model sure and
wrong.
"""

import numpy as np

from fleetdx.domain.batch import Batch, History
from fleetdx.engine.compiled import Ints


def folds(history: History, count: int, eras: Ints | None = None) -> Ints:
    """Each case's fold: contiguous in time within each outcome and era, and with an asset on one side."""
    order = _in_time_order(history.batch)
    by_outcome: dict[object, list[int]] = {}
    for row in order:
        by_outcome.setdefault((history.faults[row], 0 if eras is None else eras[row]), []).append(row)
    fold = np.empty(len(history), np.int64)
    for turn, rows in enumerate(by_outcome.values()):  # rare outcomes start in different folds
        fold[rows] = (
            np.arange(len(rows)) * min(count, len(rows)) // len(rows) + turn * (len(rows) < count)
        ) % count
    whole, _ = _assets(history.batch, order, count)
    _keep_whole(list(whole.values()), fold, count)
    return fold


def spell_folds(batch: Batch, count: int) -> str:
    """How `folds` cuts these cases, and so what held-out cost is guarded against."""
    timed = sum(time is not None for time in batch.times or ())
    order = "in order of time" if timed else "in the order of the rows, as no case has a time"
    if 0 < timed < len(batch):
        order += f" ({len(batch) - timed:,} without one follow the row before)"
    whole, cut = _assets(batch, list(range(len(batch))), count)
    if not whole:
        why = f"{len(cut)} are too few for {count} folds" if cut else "no case names one"
        return f"{order}; assets are not kept apart, as {why}"
    assets = f"each of {len(whole):,} assets stays in one fold"
    if cut:
        assets += f", but {cut[0]!r} has most of the cases and is in all"
    if nameless := sum(not asset for asset in batch.assets or ()):
        assets += f" ({nameless:,} cases name none)"
    return f"{order}; {assets}"


def _in_time_order(batch: Batch) -> list[int]:
    """A case without a time follows the row before it."""
    seconds, latest = [], -np.inf
    for time in batch.times or [None] * len(batch):
        seconds.append(latest := time.timestamp() if time else latest)
    return sorted(range(len(batch)), key=seconds.__getitem__)


def _assets(batch: Batch, order: list[int], count: int) -> tuple[dict[str, list[int]], list[str]]:
    """The rows of each asset that stays in one fold, and the assets that cannot.

    Those are all of them if they cannot fill the folds, or else one that has most of the cases: held out, it
    would be diagnosed by a model much worse than the final one.
    """
    rows_of: dict[str, list[int]] = {}
    for row in order:
        if batch.assets and (asset := batch.assets[row]):
            rows_of.setdefault(asset, []).append(row)
    if len(rows_of) < count and sum(map(len, rows_of.values())) > len(batch) / 2:
        return {}, list(rows_of)
    whole = {asset: rows for asset, rows in rows_of.items() if len(rows) <= len(batch) / 2}
    return whole, [asset for asset in rows_of if asset not in whole]


def _keep_whole(assets: list[list[int]], fold: Ints, count: int) -> None:
    """Move each asset to the fold that holds most of its cases, among those that still have room.

    One that overfills a fold has it to itself, and the others share the rest.
    """
    left, shared = sum(map(len, assets)), count
    room = np.full(count, left / count)
    for rows in sorted(assets, key=len, reverse=True):
        chosen = np.where(room > 0, np.bincount(fold[rows], minlength=count), -1).argmax()
        fold[rows] = chosen
        room[chosen] -= len(rows)
        if len(rows) > left / shared:
            left, shared = left - len(rows), shared - 1
            room[room > 0] = left / shared
