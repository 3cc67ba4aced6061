"""Everything that an entrance needs, wired together from the settings."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Self

from prometheus_client import CollectorRegistry
from sqlalchemy import select

from fleetdx.accounting.fault_names import FaultRegister, repricing_handler
from fleetdx.accounting.job_runner import ABANDONED_SECONDS, Handlers, JobRunner
from fleetdx.accounting.recount import keep_time_zone, recount_handler
from fleetdx.accounting.report import Reports
from fleetdx.accounting.transaction import Transactions
from fleetdx.accounting.upgrades import finish_upgrade
from fleetdx.domain.costs import Costs
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.escalations.audits import Audits
from fleetdx.escalations.desk import Priorities
from fleetdx.escalations.dispatch import Dispatcher
from fleetdx.escalations.queue import Queue
from fleetdx.escalations.queue_jobs import announcement_handler, rejoining_handler
from fleetdx.escalations.reranking import rerank
from fleetdx.escalations.webhook import Webhook
from fleetdx.feeds.intake import FeedIntake
from fleetdx.formats.costs_file import read_costs, unmatched_prices
from fleetdx.ledger import Ledger, jobs, prices, retention, schema
from fleetdx.ledger.outbox import TOPICS, Outbox
from fleetdx.ledger.totals import DAY
from fleetdx.monitoring.ledger_metrics import LedgerCollector
from fleetdx.monitoring.metrics import Metrics
from fleetdx.pipeline.import_steps import import_handler
from fleetdx.pipeline.pipeline import Pipeline
from fleetdx.pipeline.recording import Recorder
from fleetdx.pipeline.rediagnosis import rediagnose
from fleetdx.pipeline.repeat_faults import RepeatFaults
from fleetdx.pipeline.revisions import Reviser
from fleetdx.rebuilds.model_cache import ModelCache
from fleetdx.runtime.chores import repeating
from fleetdx.runtime.feed_metrics import FeedCollector
from fleetdx.runtime.service_settings import ServiceSettings

log = logging.getLogger(__name__)

_SWEEP_AGAIN_SECONDS = (5, 600)  # for batches in flight at a change of model, and then for lapsed claims
_EFFORT = 0.1


class Service:
    def __init__(
        self,
        settings: ServiceSettings,
        ledger: Ledger,
        costs: Costs,
        models: ModelCache,
        clock: Callable[[], float],
    ) -> None:
        transactions = Transactions(ledger, clock, models.faults)
        keep_time_zone(transactions, settings.time_zone)
        self.settings = settings
        self.ledger = ledger
        self.costs = costs
        self.models = models
        self.clock = clock
        self.registry = CollectorRegistry()
        self.metrics = Metrics(self.registry)
        self.metrics.watch_model(lambda: int(current.name or 0) if (current := models.current) else 0)
        self.outbox = Outbox(ledger, clock)
        dispatcher = Dispatcher(Priorities(models.costs), self.outbox, settings.shadow)
        self.recorder = Recorder(
            transactions, dispatcher, RepeatFaults(settings.repeat_days), self._diagnoser
        )
        prices_id = ledger.transact(lambda db: prices.save(db, costs))
        self.reviser = Reviser(self.recorder, self._audits(), costs, prices_id)
        self.pipeline = Pipeline(self.reviser, models, self.metrics)
        self.feed = FeedIntake(self.reviser, models, self.metrics, settings.patience)
        self.queue = Queue(transactions, dispatcher, self._diagnoser, settings.claim_minutes * 60)
        renaming: Handlers = {"repricing": repricing_handler(ledger), "rejoining": rejoining_handler(ledger)}
        others: Handlers = {"recount": recount_handler(ledger), "import": import_handler(self.recorder)}
        self.faults = FaultRegister(transactions, JobRunner(transactions, renaming))
        self.jobs = JobRunner(transactions, {**renaming, **others})
        self.announcements = JobRunner(
            transactions, {"announcement": announcement_handler(ledger, dispatcher, self._diagnoser)}
        )
        self.reports = Reports(ledger, clock)
        self.feed_figures: FeedCollector | None = None
        self._started = time.monotonic()
        self._sweeps: dict[str | None, float] = {}
        self.unused_prices: list[str] = []
        self._prices_checked: Diagnoser | None = None

    @classmethod
    @contextmanager
    def open(
        cls, settings: ServiceSettings, clock: Callable[[], float] = time.time, costs: Costs | None = None
    ) -> Iterator[Self]:
        """Open the ledger, and follow the model in service. `costs` stands in for the settings' file.

        Prices that are given are put in force. Without any, the ledger's are used.
        """
        given = costs or (read_costs(settings.costs) if settings.costs else None)
        with Ledger.open(settings.database_url) as ledger:
            finish_upgrade(ledger)
            if given:
                prices.put_in_force(ledger, given)
            costs = prices.given_or_in_force(ledger, given)
            with ModelCache(ledger, costs, settings.redis_url) as models:
                yield cls(settings, ledger, costs, models, clock)

    @contextmanager
    def background(self) -> Iterator[None]:
        """The chores of `serve` and `worker`: the webhook, jobs, re-diagnosis, silent assets, pruning."""
        if self.settings.kafka_url:  # messages are kept from now on, even while Kafka is out of reach
            for channel in TOPICS:
                self.outbox.subscribe(channel)
        with ExitStack() as stack:
            if (url := self.settings.webhook_url) and (secret := self.settings.webhook_secret):
                webhook = Webhook(self.outbox, url.get_secret_value(), secret.get_secret_value(), self.clock)
                stack.enter_context(closing(webhook))
                self.outbox.subscribe("webhook")
                stack.enter_context(repeating("the webhook", lambda: iter(webhook.deliver, False), 0.5))
            stack.enter_context(repeating("announcing the queue", self.announcements.steps, 1.0, 0.5))
            taking_over = partial(self.jobs.steps, ABANDONED_SECONDS)
            stack.enter_context(repeating("finishing an interrupted job", taking_over, 2.0, 0.5))
            stack.enter_context(repeating("checking the prices", self._check_prices, 1.0))
            stack.enter_context(repeating("re-diagnosis", self._sweep, 0.5, _EFFORT))
            stack.enter_context(repeating("looking at silent assets", self._wake, 1.0))
            stack.enter_context(repeating("ranking the queue", self._rerank, DAY, _EFFORT))
            stack.enter_context(repeating("pruning", self.prune, DAY / 4, _EFFORT))
            if self.feed_figures:
                stack.enter_context(repeating("measuring the feed", self.feed_figures.measure, 300, 0.02))
            yield

    def watch_ledger(self) -> None:
        """Add the ledger's figures to this process's metrics. A feed's are measured in the `background`."""
        self.feed_figures = FeedCollector(self.ledger, self.costs)
        self.registry.register(self.feed_figures)
        self.registry.register(
            LedgerCollector(
                self.ledger, self.costs, self.reports, self.queue, self.outbox, self._diagnoser, self.clock
            )
        )

    def rediagnose(self) -> int:
        """Let the model in service look at the unclaimed escalations now. Returns how many it settled."""
        return sum(rediagnose(self.reviser, self.metrics, page_size=200))

    def prune(self) -> Iterator[int]:
        """Prune the cases that are past the horizon, yielding how many each page held."""
        if self.settings.retention_days:
            yield from retention.prune(self.ledger, self.clock() - self.settings.retention_days * DAY)
        for _ in self.feed.prune(self.settings.retention_days * DAY):
            yield 0
        jobs.prune(self.ledger)

    def _check_prices(self) -> Iterator[None]:
        """Name the prices that reach nothing in the model in service, under any name that a fault has had."""
        if (current := self.models.current) and current is not self._prices_checked:
            model, names = current.model, self.faults.every()
            known = [*model.faults, *(key for key in names.by_key if names(key) in model.faults)]
            notices = list(unmatched_prices(self.costs, known[::-1], (r.name for r in model.readings)))
            for notice in notices:
                if notice not in self.unused_prices:
                    log.warning("%s", notice)
            self.unused_prices, self._prices_checked = notices, current
        yield

    def _rerank(self) -> Iterator[None]:
        return rerank(self.recorder.transactions, self.recorder.dispatcher.priorities, self.reviser.prices)

    def _wake(self) -> Iterator[None]:
        """Not at once after a start, when senders are only about to resume."""
        if time.monotonic() >= self._started + self.settings.patience:
            yield from self.feed.wake()

    def _sweep(self) -> Iterator[int]:
        name = current.name if (current := self.models.current) else None
        if time.monotonic() >= self._sweeps.get(name, 0):
            yield from rediagnose(
                self.reviser, self.metrics, page_size=25
            )  # requests wait for the page in hand
            self._sweeps = {name: time.monotonic() + _SWEEP_AGAIN_SECONDS[name in self._sweeps]}

    def _diagnoser(self) -> Diagnoser | None:
        return self.models.current

    def _audits(self) -> Audits:
        settings = self.settings
        with self.ledger.read() as db:
            salt = db.execute(select(schema.money.identity.c.salt)).scalar_one()
        return Audits(salt, 0.0 if settings.shadow else settings.audit_rate, settings.audit_budget)
