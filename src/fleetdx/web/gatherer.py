"""Gathers the messages of concurrent requests, so that they share one ledger transaction."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import filterfalse
from math import inf
from typing import Generic, TypeVar

from fleetdx.domain.errors import UnavailableError

BATCH_MESSAGES = 2_000
_RETRY_SECONDS = 30  # for this long after a failure, its senders are taken to hold a backlog

_Result = TypeVar("_Result")


class UnpublishedError(UnavailableError):
    """The messages are stored, but Kafka has not got their answers. The server itself is well."""


class Gatherer(Generic[_Result]):
    """Stores one batch at a time, in a thread. Whatever arrives meanwhile makes the next batch.

    Nothing waits on a timer: a lone request is stored at once, and batches grow with the load.
    """

    def __init__(
        self, store: Callable[[Sequence[bytes]], Sequence[_Result]], clock: Callable[[], float]
    ) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1)  # always the same one, whose caches are warm
        self._clock = clock
        self._stuck_since = clock()
        self._failed_at = -inf
        self._waiting: deque[tuple[Sequence[bytes], asyncio.Future[Sequence[_Result]]]] = deque()
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, messages: Sequence[bytes]) -> Sequence[_Result]:
        """A result for each message, once they are stored."""
        results: asyncio.Future[Sequence[_Result]] = asyncio.get_running_loop().create_future()
        self._waiting.append((messages, results))
        if self._draining is None:
            if not self.stalled_for():
                self._stuck_since = self._clock()
            self._draining = asyncio.create_task(self._drain())
        return await results

    def stalled_for(self) -> float:
        """Seconds for which messages have waited or been turned away, with none stored. 0 when idle."""
        now = self._clock()
        wanted = self._draining or now - self._failed_at < _RETRY_SECONDS
        return now - self._stuck_since if wanted else 0.0

    async def _drain(self) -> None:
        while self._waiting:
            batch: list[bytes] = []
            shares = {}
            while self._waiting and len(batch) < BATCH_MESSAGES:
                messages, results = self._waiting.popleft()
                shares[results] = slice(len(batch), len(batch) + len(messages))
                batch += messages
            try:
                stored = await asyncio.get_running_loop().run_in_executor(self._thread, self._store, batch)
            except Exception as error:
                self._failed_at = self._clock()
                if isinstance(error, UnpublishedError):
                    self._stuck_since = self._failed_at
                for results in filterfalse(asyncio.Future.cancelled, shares):
                    results.set_exception(error)
            else:
                self._stuck_since, self._failed_at = self._clock(), -inf
                for results in filterfalse(asyncio.Future.cancelled, shares):
                    results.set_result(stored[shares[results]])
        self._draining = None
