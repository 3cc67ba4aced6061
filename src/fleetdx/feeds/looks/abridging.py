"""An asset's past, cut down to what its next few looks need of it.

A summary reads six horizons of looks, but takes only sums of those that are over a horizon old. An abridged
past has those sums in place of most of the looks. It is a cache: the looks and the orders can make it afresh.
"""

from collections.abc import Sequence
from math import inf

import msgspec
import numpy as np
from msgspec import Struct

from fleetdx.engine.model.looks import LookRecipe
from fleetdx.feeds.looks.log import LookLog, PackedLog
from fleetdx.feeds.looks.pace import Pace
from fleetdx.feeds.looks.pages import LATEST_LOOKS, settled
from fleetdx.feeds.looks.summaries import series_of
from fleetdx.feeds.looks.visits import Visit
from fleetdx.feeds.looks.windows import sum_left_out

EDITION = 1  # raise it with any change to what an abridged past holds, so that stored ones are made afresh


class AbridgedPast(Struct, array_like=True, gc=False):
    settled: int  # the asset's looks that it stands for
    until: float  # it serves for looks before this time
    visits: list[Visit]
    left_out: bytearray  # doubles, as `LookLog.left_out`
    page: PackedLog  # the looks that are soon too old for a summary, and then those of the last horizon


load_abridged = msgspec.msgpack.Decoder(AbridgedPast).decode


def abridge(
    recipe: LookRecipe, pace: Pace, log: LookLog, visits: Sequence[Visit], total: int
) -> AbridgedPast | None:
    """`log` has the last of the asset's `total` looks. None if no look of it is settled."""
    times, end = log.times, len(log) - (total - settled(total))
    if end <= 0:
        return None
    now = times.item(-1)
    lasting = max((LATEST_LOOKS + 1) * pace.slot, now - times.item(max(len(log) - LATEST_LOOKS - 2, 0)))
    # An order that opens marks the looks before it as not usual.
    until = min(now + lasting, min((visit.opened for visit in visits if visit.opened > now), default=inf))
    ages = [now - pace.memory, until - pace.memory, now - pace.horizon]
    oldest, start, recent = np.minimum(times.searchsorted(ages, "right"), end).tolist()
    # One look from before the last horizon shows the windows that a renewal came before them.
    stop = max(recent - 1, 0)
    start = min(start, stop)
    kept = log.take([*range(min(oldest, start), start), *range(stop, end)])
    sums = sum_left_out(series_of(recipe, log, visits), start, stop, kept.times[0] / pace.horizon)
    return AbridgedPast(settled(total), until, list(visits), bytearray(sums), kept.packed())
