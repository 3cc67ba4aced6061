"""`fleetdx serve` and `fleetdx tokens`, as processes."""

import json
import re
import resource
import signal
import socket
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import repeat

import httpx
import pytest

from tests.servers import listening


def test_sigterm_finishes_the_request_in_hand_and_exits_well(commands):
    server = commands.start("serve", "--port", 0)
    server.until(lambda: "serving at" in server.output)
    port = int(re.search(r"serving at http://127\.0\.0\.1:(\d+)\n", server.output)[1])
    body = b'{"case_id": "a"}\n'
    head = (
        f"POST /v1/cases HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {len(body)}"
    )
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert b"100 Continue" in connection.recv(100)
        server.popen.send_signal(signal.SIGTERM)
        server.until(lambda: not listening(port))
        connection.sendall(body)
        with connection.makefile("rb") as reply:
            assert json.loads(reply.readlines()[-1])["reason"] == "no_model"
    assert server.popen.wait(60) == 0
    assert "Traceback" not in server.output


def test_a_port_in_use_is_named_without_a_traceback(commands):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = commands.run("serve", "--port", port, status=1)
    assert done.stderr.startswith(f"fleetdx: cannot listen on 127.0.0.1, port {port}: Address already in use")


def test_a_token_is_shown_once_stored_hashed_and_accepted(commands, bench):
    secret = bench.piped("tokens create gateway --role send").strip()
    with closing(sqlite3.connect(commands.folder / "fleetdx.db")) as db:
        assert secret not in "".join(db.iterdump())
    assert "revoke it" in bench.refused("tokens create gateway --role read")
    assert re.search(r"gateway +send", bench.piped("tokens list"))
    with httpx.Client(base_url=commands.serve().url, trust_env=False) as client:
        assert client.post("/v1/cases").status_code == 401
        assert client.post("/v1/cases", headers={"Authorization": f"Bearer {secret}"}).status_code == 200
    bench.piped("tokens revoke gateway")
    assert "no token named" in bench.refused("tokens revoke gateway")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a running process")
def test_under_a_gigabyte_of_address_space_requests_past_the_limit_are_refused(commands, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # else its reserve grows with the machine's cores
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")  # as the image does
    server = commands.serve()
    resource.prlimit(server.popen.pid, resource.RLIMIT_AS, (2**30, 2**30))
    with (
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client,
        ThreadPoolExecutor(8) as pool,
    ):
        pages = pool.map(client.get, ["/v1/report", "/costs"] * 8)
        assert {page.status_code for page in pages} == {200}
        sent = pool.map(lambda _: client.post("/v1/cases", content=repeat(b"x" * 2**20, 70)), range(8))
        assert {reply.status_code for reply in sent} <= {413, 503}
        assert client.post("/v1/cases", json={"case_id": "a"}).json()["case_id"] == "a"
