"""The way from a request's messages into the pipeline, with bounded memory."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Protocol

from fastapi import HTTPException, Request

from fleetdx import limits
from fleetdx.errors import UnavailableError
from fleetdx.loop.pipeline import Result
from fleetdx.web.gatherer import Gatherer

Store = Callable[[Sequence[bytes]], Sequence[Result]]

HELD_BYTES = 4 * limits.REQUEST_BYTES  # of all the requests in hand
STALL_SECONDS = 60


class Publisher(Protocol):
    """Step 4 of the pipeline. Each call returns after delivery, or raises `UnavailableError`."""

    def cases(self, messages: Sequence[bytes], results: Sequence[Result]) -> None: ...

    def outcomes(self, messages: Sequence[bytes], results: Sequence[Result]) -> None: ...


def published(store: Store, publish: Callable[[Sequence[bytes], Sequence[Result]], None]) -> Store:
    def store_and_publish(messages: Sequence[bytes]) -> Sequence[Result]:
        results = store(messages)
        publish(messages, results)
        return results

    return store_and_publish


class Intake:
    """`cases` and `outcomes` return once their messages are stored, and published if there is a broker."""

    def __init__(self, cases: Store, outcomes: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self.cases = Gatherer(cases, clock)
        self.outcomes = Gatherer(outcomes, clock)
        self._held = 0

    def trouble(self) -> str | None:
        """Messages are waiting or being turned away, and none has been stored for a while."""
        seconds = max(self.cases.stalled_for(), self.outcomes.stalled_for())
        return f"nothing could be stored for {seconds:.0f} s" if seconds > STALL_SECONDS else None

    @asynccontextmanager
    async def lines(self, request: Request) -> AsyncIterator[list[bytes]]:
        """The body's lines, which count against the memory for all requests until the block ends."""
        if request.headers.get("content-encoding", "identity") != "identity":
            raise HTTPException(415, "send the lines uncompressed")
        _within(int(request.headers.get("content-length", 0)), limits.REQUEST_BYTES, "bytes")
        chunks, size = [], 0
        try:
            async for chunk in request.stream():
                chunks.append(chunk)
                size += len(chunk)
                self._held += len(chunk)
                _within(size, limits.REQUEST_BYTES, "bytes")
                if self._held > HELD_BYTES:
                    raise UnavailableError("too many large requests are in hand; send this one again")
            yield _lines(chunks)
        finally:
            self._held -= size


def _lines(chunks: list[bytes]) -> list[bytes]:
    body = b"".join(chunks).removeprefix(b"\xef\xbb\xbf").rstrip()
    chunks.clear()
    lines = body.split(b"\n", limits.LINES_PER_REQUEST) if body else []
    _within(len(lines), limits.LINES_PER_REQUEST, "lines")
    return lines


def _within(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise HTTPException(413, f"the limit is {limit:,} {unit} a request; send the lines in several")
