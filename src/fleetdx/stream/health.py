"""Whether the worker is keeping up, and the port that says so."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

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

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    self._reply(HTTPStatus.OK, generate_latest(registry), CONTENT_TYPE_LATEST)
                case "/healthz" if trouble := progress.trouble():
                    self._reply(HTTPStatus.SERVICE_UNAVAILABLE, f"{trouble}\n".encode())
                case "/healthz" | "/livez":
                    self._reply(HTTPStatus.OK, b"ok\n")
                case _:
                    self._reply(HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /livez\n")

        def _reply(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """A probe every few seconds is not news."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise InputError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, name="metrics", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
