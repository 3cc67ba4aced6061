"""The worker: topics in, through the pipeline, topics out."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

import uvloop
from aiokafka import ConsumerRecord

from fleetdx.domain.errors import UnavailableError
from fleetdx.pipeline.results import Result
from fleetdx.runtime.garbage_collection import collect_seldom
from fleetdx.runtime.service import Service
from fleetdx.stream.fetches import consume
from fleetdx.stream.health import Liveness, serving_health
from fleetdx.stream.orders_ahead import OrdersAhead
from fleetdx.stream.publishing import Messages, Publisher, Whence, publishing
from fleetdx.stream.rejects import MessageOrigin
from fleetdx.stream.settings import WorkerSettings

log = logging.getLogger(__name__)
_Answer = TypeVar("_Answer")

DRAIN_SECONDS = 25  # within the 30 that Kubernetes allows by default
_RETRY_SECONDS = (0.1, 5.0)  # the first wait, and the longest


def run_worker(settings: WorkerSettings) -> None:
    """Work until SIGTERM or SIGINT, then finish the fetch in hand and leave the group."""
    settings.client_options()  # refuse bad settings before a ledger is made
    stopping = _stop_on_signals()
    progress = Liveness(settings.stall_seconds)
    with ExitStack() as stack:
        service = stack.enter_context(Service.open(settings))
        publisher = stack.enter_context(publishing(service))
        stack.enter_context(service.background())
        service.metrics.watch_lag(progress.lag)
        service.metrics.watch_stall(lambda: progress.trouble() is not None)
        if port := settings.metrics_port:
            stack.enter_context(serving_health(settings.metrics_host, port, service.registry, progress))
        ahead = stack.enter_context(OrdersAhead.open(settings, publisher.topics.orders))
        collect_seldom()
        topics = list(publisher.topics.inputs)
        uvloop.run(
            consume(settings, topics, Worker(service, publisher, ahead, stopping).handle, progress, stopping)
        )
    log.info("stopped")


class Worker:
    """Takes a fetch through steps 1 to 4 of the pipeline's order. In an outage it waits, holding that one."""

    def __init__(
        self, service: Service, publisher: Publisher, ahead: OrdersAhead, stopping: threading.Event
    ) -> None:
        self._service = service
        self._publisher = publisher
        self._ahead = ahead
        self._stopping = stopping

    def handle(self, records: Sequence[ConsumerRecord]) -> None:
        pipeline, feed, publisher = self._service.pipeline, self._service.feed, self._publisher
        for topic, store, publish in (
            (publisher.topics.cases, pipeline.cases, publisher.cases),
            (publisher.topics.outcomes, pipeline.outcomes, publisher.rejects),
            (publisher.topics.orders, feed.orders, publisher.rejects),
            (publisher.topics.signals, feed.signals, publisher.rejects),
        ):
            if fetched := [record for record in records if record.topic == topic]:
                if topic == publisher.topics.signals:
                    self._catch_up_on_orders()
                self._through(store, publish, fetched)
        if sent_at := [record.timestamp for record in records if (record.timestamp or 0) > 0]:
            self._service.metrics.answered(time.time() - min(sent_at) / 1000)

    def _catch_up_on_orders(self) -> None:
        ends = self._patiently(self._ahead.ends)
        while (messages := self._patiently(partial(self._ahead.next_before, ends))) is not None:
            self._patiently(partial(self._service.feed.orders_read_ahead, messages))

    def _through(
        self,
        store: Callable[[Messages], list[Result]],
        publish: Callable[[Messages, list[Result], Whence], None],
        records: Sequence[ConsumerRecord],
    ) -> None:
        def whence(at: int) -> tuple[bytes | None, MessageOrigin]:
            return records[at].key, MessageOrigin(
                records[at].topic, records[at].partition, records[at].offset
            )

        messages = [record.value for record in records]
        results = self._patiently(lambda: store(messages))
        self._patiently(lambda: publish(messages, results, whence))

    def _patiently(self, step: Callable[[], _Answer]) -> _Answer:
        seconds, longest = _RETRY_SECONDS
        while not self._stopping.is_set():
            try:
                return step()
            except UnavailableError as error:
                log.warning("waiting: %s", error)
                self._stopping.wait(seconds)
                seconds = min(2 * seconds, longest)
        return step()  # one last try


def _stop_on_signals() -> threading.Event:
    """An event that the first signal sets. To end at once is always safe, so a second one or a hang does."""
    stopping = threading.Event()

    def give_up() -> None:
        log.error("stopped before the work in hand was done; it will be read again")
        os._exit(1)

    def stop(*_: object) -> None:
        if stopping.is_set():
            give_up()
        stopping.set()
        deadline = threading.Timer(DRAIN_SECONDS, give_up)
        deadline.daemon = True
        deadline.start()

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    return stopping
