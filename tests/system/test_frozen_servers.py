"""Prometheus and the probes get their answers while PostgreSQL and Redis give none."""

import socket
from contextlib import ExitStack

import httpx

from tests.system.talking import metric

SCRAPE_TIMEOUT = 10  # Prometheus's default
TOKEN = "a-secret-of-some-length"


def test_serve_and_a_worker_answer_and_serve_says_that_the_ledger_is_down(
    commands, kafka, private_postgres, redis_server
):
    commands.settings |= {"database_url": private_postgres.url, "redis_url": redis_server.url}
    server, worker = commands.serve(tokens=f"prometheus:read:{TOKEN}"), commands.worker()
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(timeout=SCRAPE_TIMEOUT, trust_env=False, headers=headers) as http:
        server.until(lambda: metric(http, server, "fleetdx_ledger_up"))
        with private_postgres.frozen(), ExitStack() as stack:
            redis_server.pause()
            stack.callback(redis_server.resume)
            kafka.send("cases", [{"case_id": "c1"}])
            for _ in range(60):  # more requests than the server has threads, all waiting for the ledger
                waiting = stack.enter_context(
                    socket.create_connection(("127.0.0.1", httpx.URL(server.url).port))
                )
                waiting.sendall(f"GET /v1/report HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode())
            for _ in range(2):
                assert "\nfleetdx_ledger_up 0.0\n" in http.get(f"{server.url}/metrics").text
            for url in (
                f"{server.url}/healthz",
                *(f"{worker.url}/{p}" for p in ("metrics", "healthz", "livez")),
            ):
                assert http.get(url).status_code == 200
        server.until(lambda: metric(http, server, "fleetdx_ledger_up"))
        worker.until(lambda: metric(http, worker, "fleetdx_cases_total"))
