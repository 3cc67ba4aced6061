"""A fleet's own exports played through the real loop, on a throwaway ledger."""

from collections.abc import Callable
from datetime import datetime
from itertools import pairwise
from math import inf, isnan
from typing import Any

import numpy as np
from msgspec import Struct, to_builtins

from fleetdx.domain.costs import DEFAULT_COSTS, Costs
from fleetdx.domain.errors import InputError
from fleetdx.domain.progress import Progress
from fleetdx.feeds.exports import ExportLoader, FleetReading
from fleetdx.feeds.history import LookHistory
from fleetdx.feeds.learning.fleet_past import read_past
from fleetdx.feeds.looks.cases import moment
from fleetdx.feeds.looks.pace import DAY
from fleetdx.feeds.report import FeedReport, feed_report
from fleetdx.formats.fleet.reading import FleetExport
from fleetdx.ledger import diagnoses
from fleetdx.ledger.rebuilds import Rebuild
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.backtest import Sandbox

_MONTH, _MOST_PERIODS = 30.4 * DAY, 12


class FeedPeriod(Struct):
    """`rebuild` came before it."""

    start: datetime
    rebuild: Rebuild
    report: FeedReport


class FeedBacktest(Struct):
    read: FleetReading
    start: datetime
    end: datetime
    horizon: float
    costs: Costs
    periods: list[FeedPeriod]
    report: FeedReport

    def to_dict(self) -> dict[str, Any]:
        """What `fleetdx backtest --json` prints."""
        periods = [{"start": p.start, **p.report.figures(), "rebuild": p.rebuild} for p in self.periods]
        prices = {"currency": self.costs.currency, "placeholder_costs": self.costs.placeholder}
        whole = {"start": self.start, "end": self.end, **self.report.figures(), **prices}
        plain: dict[str, Any] = to_builtins(
            whole | {"periods": periods, "read": self.read, "read_in_words": self.read.lines()}
        )
        return plain


def backtest_feed(
    export: FleetExport,
    costs: Costs,
    settings: ServiceSettings,
    progress: Progress,
    *,
    start: float | None = None,
    periods: int | None = None,
    seed: int = 0,
    each_diagnosis: Callable[[bytes], object] | None = None,
) -> FeedBacktest:
    """Learn from what was known before `start`, by default half of the signals, and play the rest.

    A rebuild comes before each period, by default a month. The only outcomes are the recorded orders.
    """
    if isnan(export.last):
        raise InputError("the fleet file's sources hold no signal, so there is nothing to play")
    start, end = export.time_at(0.5) // DAY * DAY if start is None else start, export.time_at(0.9999)
    if start > export.last:
        raise InputError(
            f"there is nothing to play from that date: the last signal is of {moment(export.last).date()}"
        )
    count = periods or int(np.clip(round((end - start) / _MONTH), 1, _MOST_PERIODS))
    edges = [
        start,
        *sorted(
            {e // DAY * DAY for e in np.linspace(start, end, count + 1)[1:-1].tolist() if e - DAY > start}
        ),
        inf,
    ]

    with Sandbox.open(settings, costs, seed, live_clock=True) as sandbox:
        ledger = sandbox.service.ledger
        loader, steps = ExportLoader(export, ledger, sandbox.service.feed), 2 * len(edges) - 1

        def step(number: int) -> Progress:
            return lambda share, doing: progress((number + share) / steps, doing)

        loader.load(-inf, start, step(0), verdicts=False)
        rebuilt = []
        for number, (first, last) in enumerate(pairwise(edges)):
            rebuilt.append(sandbox.rebuild(step(2 * number + 1)))
            loader.load(first, last, step(2 * number + 2), verdicts=True, finish=last == inf)
        with ledger.read() as db:
            played = [
                FeedPeriod(moment(first), rebuild, feed_report(db, costs, first, last))
                for (first, last), rebuild in zip(pairwise(edges), rebuilt, strict=True)
            ]
            whole = feed_report(db, costs, start)
            if each_diagnosis:
                for diagnosis in diagnoses.every(db):
                    each_diagnosis(diagnosis)
        return FeedBacktest(
            loader.reading(),
            moment(start),
            moment(max(start, end)),
            loader.pace.horizon,
            costs,
            played,
            whole,
        )


def look_history(export: FleetExport, progress: Progress) -> tuple[FleetReading, LookHistory]:
    """The files' looks with what the orders say of them."""
    with Sandbox.open(ServiceSettings.load(), DEFAULT_COSTS, live_clock=True) as sandbox:
        loader = ExportLoader(export, sandbox.service.ledger, sandbox.service.feed)
        loader.load(-inf, inf, progress, verdicts=False)
        return loader.reading(), LookHistory(read_past(sandbox.service.ledger, most_cells=inf))
