"""The servers that `benchmarks serve` times beside fleetdx's: FastAPI with XGBoost, on the same uvicorn."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from fastapi import FastAPI, Request, Response

from benchmarks.stream_peers import Boosted
from fleetdx.runtime.service import Service
from fleetdx.web import server
from fleetdx.web.gatherer import Gatherer
from fleetdx.web.settings import ServeSettings

Store = Callable[[list[bytes]], list[bytes]]
Submit = Callable[[list[bytes]], Awaitable[list[bytes]]]


def fastapi(peer_file: str) -> None:
    """The same job: each request is stored, by fleetdx's own ledger code, before it is answered."""
    _serve(lambda service: _in_a_thread(_same_job(service, Boosted(peer_file))))


def fastapi_gathered(peer_file: str) -> None:
    """The same job, and lent fleetdx's gatherer too, so that only the model differs."""
    _serve(lambda service: Gatherer(_same_job(service, Boosted(peer_file)), time.monotonic).submit)


def _same_job(service: Service, boosted: Boosted) -> Store:
    pipeline = boosted.in_pipeline(service)
    return lambda messages: [result.json for result in pipeline.cases(messages)]


def _in_a_thread(store: Store) -> Submit:
    return lambda messages: asyncio.to_thread(store, messages)


def _serve(submitter: Callable[[Service], Submit]) -> None:
    settings, app = ServeSettings.load(), FastAPI()
    with Service.open(settings) as service, server.listen("127.0.0.1", settings.port) as listener:
        submit = submitter(service)

        @app.post("/v1/cases")
        async def cases(request: Request) -> Response:
            return Response(b"\n".join([*await submit((await request.body()).splitlines()), b""]))

        server.run(app, listener)
