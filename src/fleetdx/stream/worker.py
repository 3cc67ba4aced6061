"""The worker: topics in, through the pipeline, topics out."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import TypeVar

import uvloop

from fleetdx.domain.errors import UnavailableError
from fleetdx.ledger import Ledger, backup
from fleetdx.monitoring.metrics import MessageKind
from fleetdx.pipeline.results import Result
from fleetdx.runtime.chores import repeating
from fleetdx.runtime.garbage_collection import collect_seldom
from fleetdx.runtime.service import Service
from fleetdx.stream.batches import KafkaRecord
from fleetdx.stream.fetches import consume
from fleetdx.stream.health import Liveness, serving_health
from fleetdx.stream.orders_ahead import OrdersAhead
from fleetdx.stream.positions import Positions
from fleetdx.stream.publishing import Messages, Publisher, Whence, publishing
from fleetdx.stream.recovery import rewind_group
from fleetdx.stream.rejects import MessageOrigin
from fleetdx.stream.settings import WorkerSettings

log = logging.getLogger(__name__)
_Answer = TypeVar("_Answer")
_Storing = Callable[[Messages], list[Result]]
_Announcing = Callable[[Messages, list[Result], Whence], None]

DRAIN_SECONDS = 25  # within the 30 that Kubernetes allows by default
_RETRY_SECONDS = (0.1, 5.0)  # the first wait, and the longest
_NOTING_SECONDS = 2  # between two notes of the positions, from which a restored ledger reads on


def run_worker(settings: WorkerSettings) -> None:
    """Work until SIGTERM or SIGINT, then finish the fetch in hand and leave the group."""
    settings.client_options()  # refuse bad settings before a ledger is made
    stopping = _stop_on_signals()
    progress = Liveness(settings.stall_seconds)
    with ExitStack() as stack:
        service = stack.enter_context(Service.open(settings))
        publisher = stack.enter_context(publishing(service))
        service.metrics.watch_lag(progress.lag)
        service.metrics.watch_stall(lambda: progress.trouble() is not None)
        if port := settings.metrics_port:
            stack.enter_context(serving_health(settings.metrics_host, port, service.registry, progress))
        ahead = stack.enter_context(OrdersAhead.open(settings, publisher.topics.orders))
        _patiently(partial(rewind_group, service.ledger, settings), stopping)
        stack.enter_context(service.background())
        positions = Positions(partial(service.metrics.lost, "retention"))
        noting = partial(_note_positions, service.ledger, positions, {})
        stack.enter_context(repeating("noting the positions", noting, _NOTING_SECONDS))
        collect_seldom()
        handle = Worker(service, publisher, ahead, stopping).handle
        uvloop.run(consume(settings, publisher.topics.inputs, handle, progress, positions, stopping))
        with suppress(UnavailableError):
            list(noting())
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

    def handle(self, records: Sequence[KafkaRecord]) -> None:
        pipeline, feed, publisher = self._service.pipeline, self._service.feed, self._publisher
        routes: dict[MessageKind, tuple[str, _Storing, _Announcing]] = {
            "case": (publisher.topics.cases, pipeline.cases, publisher.cases),
            "outcome": (publisher.topics.outcomes, pipeline.outcomes, publisher.rejects),
            "order": (publisher.topics.orders, feed.orders, publisher.rejects),
            "signal": (publisher.topics.signals, feed.signals, publisher.rejects),
        }
        for kind, (topic, store, publish) in routes.items():
            if fetched := [record for record in records if record.topic == topic and not record.refusal]:
                if kind == "signal":
                    self._catch_up_on_orders()
                self._through(store, publish, fetched)
            if unreadable := [record for record in records if record.refusal and record.topic == topic]:
                self._through(partial(self._refuse, kind, unreadable), publisher.rejects, unreadable)
        if sent_at := [record.timestamp for record in records if (record.timestamp or 0) > 0]:
            self._service.metrics.answered(time.time() - min(sent_at) / 1000)

    def _catch_up_on_orders(self) -> None:
        ends = self._patiently(self._ahead.ends)
        while (messages := self._patiently(partial(self._ahead.next_before, ends))) is not None:
            self._patiently(partial(self._service.feed.orders_read_ahead, messages))

    def _refuse(self, kind: MessageKind, records: Sequence[KafkaRecord], _: Messages) -> list[Result]:
        self._service.metrics.rejected(kind, [record.refusal or "" for record in records])
        return [Result(None, None, record.refusal) for record in records]

    def _through(self, store: _Storing, publish: _Announcing, records: Sequence[KafkaRecord]) -> None:
        def whence(at: int) -> tuple[bytes | None, int, MessageOrigin]:
            record = records[at]
            return record.key, record.size, MessageOrigin(record.topic, record.partition, record.offset)

        messages = [record.value for record in records]
        results = self._patiently(lambda: store(messages))
        self._patiently(lambda: publish(messages, results, whence))

    def _patiently(self, step: Callable[[], _Answer]) -> _Answer:
        return _patiently(step, self._stopping)


def _patiently(step: Callable[[], _Answer], stopping: threading.Event) -> _Answer:
    seconds, longest = _RETRY_SECONDS
    while not stopping.is_set():
        try:
            return step()
        except UnavailableError as error:
            log.warning("waiting: %s", error)
            stopping.wait(seconds)
            seconds = min(2 * seconds, longest)
    return step()  # one last try


def _note_positions(
    ledger: Ledger, positions: Positions, noted: dict[tuple[str, int], int]
) -> Iterator[None]:
    if moved := dict(positions.committed.items() - noted.items()):
        ledger.transact(partial(backup.note_positions, reached=moved))
        noted.update(moved)
    yield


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
