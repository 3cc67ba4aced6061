"""Everything that an entrance needs, wired together from the settings."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Self

from prometheus_client import CollectorRegistry
from sqlalchemy import select

from fleetdx.costs import Costs
from fleetdx.formats.costs_file import read_costs
from fleetdx.ledger import Ledger, prices, retention, schema
from fleetdx.ledger.outbox import Outbox
from fleetdx.ledger.totals import DAY
from fleetdx.loop.audits import Audits
from fleetdx.loop.chores import repeating
from fleetdx.loop.desk import Priorities
from fleetdx.loop.metrics import Metrics
from fleetdx.loop.model_cache import ModelCache
from fleetdx.loop.naming import Naming
from fleetdx.loop.pipeline import Pipeline
from fleetdx.loop.queue import Queue
from fleetdx.loop.recording import Rules
from fleetdx.loop.rediagnosis import rediagnose
from fleetdx.loop.repeats import Repeats
from fleetdx.loop.report import Reports
from fleetdx.loop.settings import LoopSettings
from fleetdx.loop.webhook import Webhook

_SWEEP_AGAIN_SECONDS = (5, 600)  # for batches in flight at a change of model, and then for lapsed claims
_EFFORT = 0.1


class Service:
    def __init__(
        self,
        settings: LoopSettings,
        ledger: Ledger,
        costs: Costs,
        models: ModelCache,
        clock: Callable[[], float],
    ) -> None:
        self.settings = settings
        self.ledger = ledger
        self.costs = costs
        self.models = models
        self.clock = clock
        self.registry = CollectorRegistry()
        self.metrics = Metrics(self.registry)
        self.metrics.watch_model(lambda: int(current.name or 0) if (current := models.current) else 0)
        self.outbox = Outbox(ledger, clock)
        self.pipeline = self._pipeline()
        self.queue = Queue(self.pipeline, settings.claim_minutes * 60)
        self.reports = Reports(ledger, costs, clock)
        self.faults = Naming(self.pipeline)
        self._sweeps: dict[str | None, float] = {}

    @classmethod
    @contextmanager
    def open(
        cls, settings: LoopSettings, clock: Callable[[], float] = time.time, costs: Costs | None = None
    ) -> Iterator[Self]:
        """Open the ledger, and follow the model in service. `costs` stands in for the settings' file."""
        costs = costs or read_costs(settings.costs)
        with (
            Ledger.open(settings.database_url) as ledger,
            ModelCache(ledger, costs, settings.redis_url) as models,
        ):
            yield cls(settings, ledger, costs, models, clock)

    @contextmanager
    def background(self) -> Iterator[None]:
        """The chores of `serve` and `worker`: the webhook, re-diagnosis after a new model, and pruning."""
        if self.settings.kafka_url:  # before pruning can take a channel for lapsed
            self.outbox.subscribe("escalations")
            self.outbox.subscribe("diagnoses")
        with ExitStack() as stack:
            if (url := self.settings.webhook_url) and (secret := self.settings.webhook_secret):
                webhook = Webhook(self.outbox, url.get_secret_value(), secret.get_secret_value(), self.clock)
                stack.enter_context(closing(webhook))
                self.outbox.subscribe("webhook")
                stack.enter_context(repeating("the webhook", lambda: iter(webhook.deliver, False), 0.5))
            stack.enter_context(repeating("re-diagnosis", self._sweep, 0.5, _EFFORT))
            stack.enter_context(repeating("pruning", self.prune, DAY / 4, _EFFORT))
            yield

    def rediagnose(self) -> int:
        """Let the model in service look at the unclaimed escalations now. Returns how many it settled."""
        return sum(rediagnose(self.pipeline, page_size=200))

    def prune(self) -> Iterator[int]:
        """Prune the cases that are past the horizon, yielding how many each page held."""
        if self.settings.retention_days:
            yield from retention.prune(self.ledger, self.clock() - self.settings.retention_days * DAY)
        self.outbox.drop_lapsed()

    def _sweep(self) -> Iterator[int]:
        name = current.name if (current := self.models.current) else None
        if time.monotonic() >= self._sweeps.get(name, 0):
            yield from rediagnose(self.pipeline, page_size=25)  # requests wait for the page in hand
            self._sweeps = {name: time.monotonic() + _SWEEP_AGAIN_SECONDS[name in self._sweeps]}

    def _pipeline(self) -> Pipeline:
        settings, costs = self.settings, self.costs
        prices_id = self.ledger.transact(lambda db: prices.save(db, costs))
        with self.ledger.read() as db:
            salt = db.execute(select(schema.identity.c.salt)).scalar_one()
        audits = Audits(salt, 0.0 if settings.shadow else settings.audit_rate, settings.audit_budget)
        rules = Rules(Priorities(costs), Repeats(costs, settings.repeat_days), self.outbox, settings.shadow)
        return Pipeline(
            self.ledger,
            lambda: self.models.current,
            lambda: self.models.decoder,
            self.models.await_first,
            costs,
            prices_id,
            audits,
            rules,
            self.metrics,
            self.clock,
        )
