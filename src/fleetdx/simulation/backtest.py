"""The real loop on a throwaway ledger and a history's own clock."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec import Struct

from fleetdx.accounting.report import Report
from fleetdx.domain.batch import Batch, Floats, History
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, Diagnosis, Outcome, encode
from fleetdx.domain.progress import Progress
from fleetdx.evaluation.difference import FEWEST_CASES
from fleetdx.feeds.rebuilding import rebuild
from fleetdx.ledger import column_choices
from fleetdx.ledger.rebuilds import Rebuild
from fleetdx.pipeline.imports import import_history
from fleetdx.pipeline.results import Result
from fleetdx.rebuilds.releases import Releases
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.playback import (
    Labelled,
    Playback,
    PlayedPeriod,
    TrueCost,
    has_times,
    in_time_order,
    labelled,
    seed_audits,
    sizes,
)

_PERIODS = 12
_WORTH_A_REBUILD = 2 * FEWEST_CASES  # new outcomes; training takes nearly all of a backtest's time


class BacktestPlan(Struct, frozen=True):
    imported: float = 0.2  # the share of the history, oldest first, that the first model is trained on
    periods: int | None = None  # a rebuild comes between two; with None, only once there is enough to learn
    delay_days: float = 7
    comebacks: float = 0.0
    seed: int = 0
    choices: dict[str, bool] = {}  # whether each of these columns is kept or ignored


class Backtest(Struct, frozen=True):
    """`tally` is the truth. `report` is what fleetdx would have shown, from the outcomes that it got."""

    imported: int
    first: Rebuild | None
    periods: list[PlayedPeriod]
    tally: TrueCost
    report: Report


class Sandbox:
    """An `Entrance` in this process, whose clock stands at its latest case."""

    def __init__(self, service: Service, set_clock: Callable[[float], None]) -> None:
        self.service, self._set_clock = service, set_clock
        self.releases = Releases(service.ledger, service.costs, clock=service.clock)

    @classmethod
    @contextmanager
    def open(
        cls, settings: ServiceSettings, costs: Costs, seed: int = 0, *, live_clock: bool = False
    ) -> Iterator["Sandbox"]:
        """It takes the settings' rules, and none of their servers.

        A feed keeps its own time: `live_clock`.
        """
        times = [0.0]
        with TemporaryDirectory(prefix="fleetdx-") as folder:
            url = f"sqlite:///{Path(folder, 'ledger.db')}"
            seed_audits(url, seed)
            apart = {"database_url": url, "redis_url": None, "webhook_url": None, "shadow": False}
            with Service.open(
                settings.model_copy(update=apart), time.time if live_clock else lambda: times[-1], costs
            ) as service:
                yield cls(service, times.append)

    def load(self, cases: Sequence[Labelled], weights: Floats | None = None) -> None:
        """Import these cases as history."""
        sent, faults = zip(*cases, strict=True)
        self._move_clock(sent)
        import_history(self.service.recorder, History(Batch.of(sent), faults, weights))

    def diagnose(self, cases: Sequence[Case]) -> list[Diagnosis]:
        self._move_clock(cases)
        results = self.service.pipeline.cases(list(map(encode, cases)))
        return [msgspec.json.decode(answer, type=Diagnosis) for answer in _accepted(cases, results)]

    def confirm(self, outcomes: Sequence[Outcome]) -> None:
        _accepted(outcomes, self.service.pipeline.outcomes(list(map(encode, outcomes))))

    def rebuild(self, progress: Progress | None = None) -> Rebuild:
        done = rebuild(self.releases, progress=progress)
        self.service.models.refresh()
        return done

    def _move_clock(self, cases: Sequence[Case]) -> None:
        if latest := cases[-1].time:
            self._set_clock(latest.timestamp())


def backtest(
    history: History,
    costs: Costs,
    settings: ServiceSettings,
    plan: BacktestPlan,
    progress: Callable[[float, str], None],
) -> Backtest:
    history = in_time_order(history)
    imported = int(len(history) * plan.imported)
    if imported == len(history):
        raise InputError("no confirmed case is left to play back")
    if not has_times(history):  # invented times cannot say that an asset is back soon after a repair
        settings = settings.model_copy(update={"repeat_days": 0})
    cases, first = labelled(history), None
    with Sandbox.open(settings, costs, plan.seed) as sandbox:
        sandbox.service.ledger.transact(lambda db: column_choices.save(db, plan.choices))
        if imported:
            progress(0, "Training the first model")
            weights = None if history.weights is None else history.weights[:imported]
            sandbox.load(list(islice(cases, imported)), weights)
            first = sandbox.rebuild()
        playback = Playback(sandbox, costs, timedelta(plan.delay_days), plan.comebacks, plan.seed)
        played = imported
        for size in sizes(len(history) - imported, plan.periods or _PERIODS):
            if playback.periods and (plan.periods or playback.unlearned >= _WORTH_A_REBUILD):
                progress(played / len(history), "Rebuilding")
                playback.rebuild()
            for step in playback.period(islice(cases, size)):
                played += len(step)
                progress(played / len(history), "Playing back")
        return Backtest(imported, first, playback.periods, playback.tally, sandbox.service.reports.overall())


def _accepted(sent: Iterable[Case | Outcome], results: Sequence[Result]) -> list[bytes]:
    for message, result in zip(sent, results, strict=True):
        if result.error:
            raise InputError(f"case {message.case_id!r}: {result.error}")
    return [result.json or b"" for result in results]
