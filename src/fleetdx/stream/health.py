"""Whether the worker is keeping up, and the port that says so."""

import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from wsgiref.simple_server import WSGIRequestHandler
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app, start_http_server

from fleetdx.domain.errors import InputError


class Liveness:
    """A worker is well if it has lately finished a fetch, or heard from the broker that nothing waits."""

    def __init__(self, stall_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._stall_seconds = stall_seconds
        self._clock = clock
        self._well_at = clock()
        self._unread = 0
        self._in_hand = 0

    def took(self, messages: int) -> None:
        self._in_hand = messages
        self._unread = max(0, self._unread - messages)

    def finished(self) -> None:
        self._in_hand = 0
        self._well_at = self._clock()

    def counted(self, unread: int) -> None:
        """The broker holds this many messages that the worker has yet to take."""
        self._unread = unread
        if not self.lag():
            self._well_at = self._clock()

    def lag(self) -> int:
        return self._unread + self._in_hand

    def trouble(self) -> str | None:
        seconds = self._clock() - self._well_at
        if seconds <= self._stall_seconds:
            return None
        if self.lag():
            return f"no progress for {seconds:.0f} s, with {self.lag():,} messages waiting"
        return f"out of touch with the consumer group for {seconds:.0f} s"


@contextmanager
def serving_health(host: str, port: int, registry: CollectorRegistry, progress: Liveness) -> Iterator[None]:
    """Answer `/metrics`, `/healthz` and `/livez` on threads of their own, however busy the worker is."""
    try:
        address = host if ":" in host else socket.gethostbyname(host)  # a name means its IPv4 address
        server, _ = start_http_server(port, address, registry)
    except OSError as error:
        raise InputError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    with server:
        server.set_app(_with_probes(make_wsgi_app(registry), progress))
        server.RequestHandlerClass = _ImpatientHandler
        try:
            yield
        finally:
            server.shutdown()


def _with_probes(metrics: WSGIApplication, progress: Liveness) -> WSGIApplication:
    def answer(request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        match request["PATH_INFO"]:
            case "/metrics":
                return metrics(request, start_response)
            case "/healthz" if trouble := progress.trouble():
                status, text = "503 Service Unavailable", trouble
            case "/healthz" | "/livez":
                status, text = "200 OK", "ok"
            case _:
                status, text = "404 Not Found", "try /metrics, /healthz or /livez"
        start_response(status, [("Content-Type", "text/plain")])
        return [f"{text}\n".encode()]

    return answer


class _ImpatientHandler(WSGIRequestHandler):
    """Hangs up on a silent client, which would otherwise hold a thread for ever."""

    timeout = 10

    def handle(self) -> None:
        with suppress(TimeoutError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """A probe every few seconds is not news."""
