"""A Faust app that hands over whole fetches, and commits each only once it is handled.

Faust keeps the group membership, the rebalancing and the life cycle. Its streams are left out: they cost
more for each message than all of fleetdx, and acknowledge a batch whose handler failed. This is the one
file that uses Faust's private API, which is why its version is pinned.
"""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

import faust
from aiokafka import AIOKafkaConsumer
from aiokafka.errors import KafkaError
from faust.app import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode import Service, ServiceT

from fleetdx.domain.errors import UnavailableError
from fleetdx.stream.batches import KafkaRecord, unpack_gradually
from fleetdx.stream.connection import unavailable
from fleetdx.stream.health import Liveness
from fleetdx.stream.positions import PATIENCE_SECONDS, Positions, unread
from fleetdx.stream.settings import METADATA_SECONDS, WorkerSettings

Handler = Callable[[list[KafkaRecord]], None]

FETCH_WAIT_MS = 100
_COUNT_SECONDS = 1.0
_log = logging.getLogger(__name__)


async def consume(
    settings: WorkerSettings,
    topics: Sequence[str],
    handle: Handler,
    progress: Liveness,
    positions: Positions,
    stop: threading.Event,
) -> None:
    """Call `handle` on a thread with one fetch at a time. On `stop`, finish it and leave the group."""
    unpack_gradually()
    app = _App(settings.group, **_faust_settings(settings))
    consumer = app.consumer = _Consumer(app, handle, progress, positions)
    app.topics.add(app.topic(*topics))
    running = asyncio.create_task(_run(app))
    while not (stop.is_set() or running.done() or app.crashed or consumer.gave_up):
        await asyncio.sleep(0.1)
    async with consumer.busy:
        await app.stop()
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running
    if isinstance(app.crash_reason, KafkaError):
        raise unavailable(app.crash_reason, settings)
    if failure := app.crash_reason or consumer.gave_up:
        raise failure


async def _run(app: faust.App) -> None:
    await app.start()
    await app.wait_until_stopped()


def _faust_settings(settings: WorkerSettings) -> dict[str, Any]:
    client = settings.client_options()
    login = settings.kafka_username and faust.SASLCredentials(
        username=client["sasl_plain_username"],
        password=client["sasl_plain_password"],
        mechanism=client["sasl_mechanism"],
        ssl_context=client["ssl_context"],
    )
    session = settings.kafka_session_seconds
    return {
        "broker": [f"kafka://{broker}" for broker in client["bootstrap_servers"]],
        "broker_client_id": client["client_id"],
        "broker_credentials": login or client["ssl_context"],
        "broker_session_timeout": session,
        "broker_heartbeat_interval": session / 6,
        "broker_rebalance_timeout": session * 4 / 3,
        "broker_request_timeout": max(30, 2 * session),  # a join may take the whole rebalance timeout
        # aiokafka leaves the group after this long without a fetch, and rejoins only after the next; Faust
        # does not fetch until it has rejoined. A spare worker, or one in a long outage, would never return.
        "broker_max_poll_interval": 1e9,
        "consumer_auto_offset_reset": "none",  # `Positions` does it, and counts what was lost
        "consumer_metadata_max_age_ms": 1000 * METADATA_SECONDS,
        "table_standby_replicas": 0,  # no tables, so partitions are dealt round-robin
        "topic_disable_leader": True,
        "web_enabled": False,
    }


class _WithoutProducer(BootStrategy):
    enable_kafka_producer = False


class _App(faust.App):
    BootStrategy = _WithoutProducer
    logger = logging.getLogger("faust.app")

    async def on_first_start(self) -> None:
        """Make no folders: there are no tables, and the file system may be read-only."""


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = logging.getLogger("faust.consumer")

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        """Faust has no setting for these. It reads aborted transactions, and lets a fetch wait 1.5 s.

        A broker gets one fetch at a time, so one that waits on idle partitions holds up the busy ones.
        """
        kafka = super()._create_worker_consumer(transport)
        kafka._fetch_max_wait_ms = FETCH_WAIT_MS
        kafka._isolation_level = "read_committed"
        return kafka

    async def _fetch_records(self, consumer: AIOKafkaConsumer, *_: Any, timeout: float, **__: Any) -> Any:  # type: ignore[override]
        assert isinstance(self.consumer, _Consumer)
        if not self.consumer.flow_active:
            return []
        return await self.consumer.positions.next_records(consumer, timeout)

    async def on_thread_stop(self) -> None:
        """If the broker is away, aiokafka waits for it or lets a cancellation out, and Faust would hang."""
        with suppress(asyncio.CancelledError, TimeoutError):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await super().on_thread_stop()


class _Consumer(driver.Consumer):
    logger = logging.getLogger("faust.consumer")

    def __init__(self, app: faust.App, handle: Handler, progress: Liveness, positions: Positions) -> None:
        self.positions = positions
        self._handle = handle
        self._progress = progress
        self.busy = asyncio.Lock()
        self.gave_up: UnavailableError | None = None
        super().__init__(
            app.transport,
            callback=app.topics.on_message,
            on_partitions_revoked=app._on_partitions_revoked,
            on_partitions_assigned=app._on_partitions_assigned,
            beacon=app.beacon,
            loop=app.loop,
        )

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def close(self) -> None:
        """In a rebalance while stopping, Faust would close the client from the wrong thread."""

    async def _drain_messages(self, fetcher: ServiceT) -> None:
        """Every fetch is handled, even during a rebalance, so no position is ever past unhandled work.

        Seeking back in its place would lose messages: aiokafka does not seek a partition with no commit.
        """
        try:
            while not (self.should_stop or fetcher.should_stop):
                fetch, _ = await self._wait_next_records(timeout=0.5)
                await self._finish(cast(list[KafkaRecord], fetch))
                await self.sleep(0)
        except asyncio.CancelledError:
            pass  # this is how it is stopped, but in a rebalance Faust would call it a crash
        except UnavailableError as error:
            self.gave_up = error

    async def _finish(self, records: list[KafkaRecord]) -> None:
        """Positions move without any records too, as past a transaction's marker."""
        async with self.busy:
            if records:
                self._progress.took(len(records))
                await asyncio.to_thread(self._handle, records)
            await self._thread.call_thread(self.positions.commit, self._thread._ensure_consumer())
            if records:
                self._progress.finished()

    async def wait_empty(self) -> None:
        """Before a rebalance, give the fetch in hand a moment to be committed. It saves a replay."""
        if not self.app.should_stop:
            with suppress(TimeoutError):
                async with asyncio.timeout(self.app.conf.broker_session_timeout / 3), self.busy:
                    pass

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        _log.info("joined the group", extra={"group": self.app.conf.id, "partitions": len(assigned)})
        await super().on_partitions_assigned(assigned, generation_id)

    async def perform_seek(self) -> None:
        """aiokafka already starts each assignment from the commits, and Faust dies if this seek is slow."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would report that its streams, which are not used, are idle. `Liveness` does this job."""

    @Service.task
    async def _count_unread(self) -> None:
        while not self.should_stop:
            await self.sleep(_COUNT_SECONDS)
            kafka = self._thread._consumer
            if kafka is None or kafka._coordinator is None:
                continue  # still connecting
            # aiokafka halts on an error of the group, such as a denied name, until someone collects it.
            await self._thread.call_thread(kafka._coordinator.check_errors)
            if self._is_member() and (waiting := await self._thread.call_thread(unread, kafka)) is not None:
                self._progress.counted(waiting)

    def _is_member(self) -> bool:
        return bool(self.app.rebalancing_count) and not (self.app.rebalancing or self.app.should_stop)
