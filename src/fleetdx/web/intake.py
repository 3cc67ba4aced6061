"""The way from a request's messages into the pipeline, with bounded memory."""

import time
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Protocol

from fastapi import HTTPException, Request

from fleetdx.domain import limits
from fleetdx.domain.errors import UnavailableError
from fleetdx.pipeline.results import Result
from fleetdx.web.bodies import messages_in, within
from fleetdx.web.gatherer import Gatherer, UnpublishedError

Store = Callable[[Sequence[bytes]], Sequence[Result]]
Splitter = Callable[[bytes], list[bytes] | Awaitable[list[bytes]]]

HELD_BYTES = 4 * limits.REQUEST_BYTES  # with this much of others' in hand, a large request must come again
_SMALL_BYTES = 64 * 1024
_ANSWER_BYTES = 600  # a usual diagnosis
STALL_SECONDS = 60


class ResultPublisher(Protocol):
    """Step 4 of the pipeline. Each call returns after delivery, or raises `UnavailableError`."""

    def cases(self, messages: Sequence[bytes], results: Sequence[Result]) -> None: ...

    def rejects(self, messages: Sequence[bytes], results: Sequence[Result]) -> None: ...


def published(store: Store, publish: Callable[[Sequence[bytes], Sequence[Result]], None]) -> Store:
    def store_and_publish(messages: Sequence[bytes]) -> Sequence[Result]:
        results = store(messages)
        try:
            publish(messages, results)
        except UnavailableError as error:
            raise UnpublishedError(str(error)) from None
        return results

    return store_and_publish


class Intake:
    """Each gatherer returns once its messages are stored, and published if there is a broker."""

    def __init__(
        self,
        cases: Store,
        outcomes: Store,
        signals: Store,
        orders: Store,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.cases = Gatherer(cases, clock)
        self.outcomes = Gatherer(outcomes, clock)
        self.signals = Gatherer(signals, clock)
        self.orders = Gatherer(orders, clock)
        self._held = 0

    def trouble(self) -> str | None:
        """Messages are waiting or being turned away, and none has been stored for a while."""
        seconds = max(one.stalled_for() for one in (self.cases, self.outcomes, self.signals, self.orders))
        return f"nothing could be stored for {seconds:.0f} s" if seconds > STALL_SECONDS else None

    @asynccontextmanager
    async def lines(self, request: Request, split: Splitter = messages_in) -> AsyncIterator[list[bytes]]:
        """The body's messages. They and their answers count against `HELD_BYTES` until the block ends."""
        if request.headers.get("content-encoding", "identity") != "identity":
            raise HTTPException(415, "send the lines uncompressed")
        within(int(request.headers.get("content-length", 0)), limits.REQUEST_BYTES, "bytes")
        chunks: list[bytes] = []
        held = 0

        def hold(amount: int) -> None:
            nonlocal held
            if held + amount > _SMALL_BYTES and self._held - held > HELD_BYTES:
                raise UnavailableError("too many large requests are in hand; send this one again")
            held += amount
            self._held += amount

        try:
            async for chunk in request.stream():
                within(held + len(chunk), limits.REQUEST_BYTES, "bytes")
                hold(len(chunk))
                chunks.append(chunk)
            lines = await _lines(chunks, split)
            hold(len(lines) * _ANSWER_BYTES)
            yield lines
        finally:
            chunks.clear()  # a refusal's traceback would keep them until the next collection
            self._held -= held


async def _lines(chunks: list[bytes], split: Splitter) -> list[bytes]:
    """Empties `chunks`, so that no more than two copies of the body are held."""
    body = b"".join(chunks)
    chunks.clear()
    body = body.removeprefix(BOM_UTF8)
    body = body.rstrip()
    lines = split(body)
    return lines if isinstance(lines, list) else await lines
