"""Runs the application until it is told to stop, and then finishes the requests that it has."""

import logging
import signal
import socket
import sys

import uvicorn
from starlette.types import ASGIApp

from fleetdx.domain.errors import InputError
from fleetdx.runtime.garbage_collection import collect_seldom

log = logging.getLogger(__name__)

DRAIN_SECONDS = 25  # within the 30 that Kubernetes allows by default


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = error.strerror.partition(" (while")[0] if error.strerror else error
        raise InputError(f"cannot listen on {host}, port {port}: {cause}; see --host and --port") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than clients and proxies keep theirs, so that they close first
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    return uvicorn.Server(config)


def run(app: ASGIApp, listener: socket.socket) -> None:
    collect_seldom()
    sys.setswitchinterval(0.001)  # so that a request does not wait long behind a page or a chore
    server_for(app).run([listener])


def exit_on_signals() -> None:
    """uvicorn drains and then raises the signal again; unwinding from there stops everything else."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
