"""A feed's looks as an ordinary history, for the test bench or another tool."""

from collections.abc import Iterator

import numpy as np

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case
from fleetdx.domain.names import Faults
from fleetdx.feeds.learning.examples import full_recipe
from fleetdx.feeds.learning.fleet_past import FleetPast
from fleetdx.feeds.looks.cases import Looked, cases_of, new_code_times
from fleetdx.feeds.looks.pace import DAY
from fleetdx.feeds.looks.summaries import summaries_of


class LookHistory:
    """Each asset's last look of each day, and its looks at a new code, where it is known what was wrong."""

    def __init__(self, past: FleetPast) -> None:
        if not past.assets:
            raise InputError("the fleet has no signals to make cases of")
        self._past, self._recipe = past, full_recipe(past)
        sent = {name for asset in past.assets for name in (*asset.past.fixed, *asset.past.log.names)}
        self.names = [*sorted(sent), *(summary.name for summary in summaries_of(self._recipe))]
        self.cases = 0  # that have been given so far

    def __iter__(self) -> Iterator[tuple[Case, Faults]]:
        horizon = self._past.horizon
        for asset in sorted(self._past.assets, key=lambda asset: asset.past.name):
            (known, faulty), log = asset.labels(), asset.past.log
            daily = np.diff(log.times // min(DAY, horizon / 3), append=np.inf) > 0
            looks = np.flatnonzero(known & (daily | np.isin(log.times, new_code_times(log, horizon))))
            if len(looks):
                batch = cases_of([Looked.from_log(asset.past, looks)], self._recipe, horizon)
                self.cases += len(looks)
                yield from zip(batch.cases(), (faulty.get(look, ()) for look in looks.tolist()), strict=True)
