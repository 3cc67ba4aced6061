"""`fleetdx serve`: batches beside the worker, single requests beside FastAPI with XGBoost, p99 in a rebuild.

Rates are cases per CPU second of the server's process, and per second of the clock. Latency is by the clock,
from when each request was due, so it wants a machine with nothing else to do.
"""

import argparse
import asyncio
import pickle
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import numpy as np
import uvloop

from benchmarks import peers, sets, worker
from benchmarks.pipeline import empty_ledger
from benchmarks.tables import Table
from tests.commands import Commands
from tests.servers import free_port, listening

CLIENTS = 32
BATCH = 2000
PEERS = ("fastapi", "fastapi_rows", "fastapi_gathered")
STEADY_SECONDS = 10
LONGEST_REBUILD_SECONDS = 240
_LENGTH = re.compile(rb"content-length: (\d+)")


async def send(port: int, bodies: Iterator[tuple[float, bytes]], clients: int) -> list[tuple[float, float]]:
    """Send each body when it is due, on a connection that is free. Returns when each was due and answered."""
    times = []

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer):
            for due, body in bodies:
                if (early := due - time.perf_counter()) > 0:
                    await asyncio.sleep(early)
                head = b"POST /v1/cases HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
                writer.write(head + body)
                head = await reader.readuntil(b"\r\n\r\n")
                answer = await reader.readexactly(int(_LENGTH.search(head)[1]))
                assert answer.count(b'"verdict"') == body.count(b"\n") + 1, answer[:200]
                times.append((due, time.perf_counter()))

    await asyncio.gather(*(client() for _ in range(clients)))
    return times


@contextmanager
def serving(contender: str, files: Path, ledger: str, histories: Sequence[Path] = ()):
    with (
        tempfile.TemporaryDirectory() as folder,
        empty_ledger(ledger) as url,
        closing(Commands(Path(folder), database_url=url, port=(port := free_port()))) as commands,
    ):
        if contender == "fleetdx":
            commands.run("models", "install", files / "model")
            if histories:
                commands.run("models", "install", files / "model")  # so that there is one to roll back to
            for history in histories:
                commands.run("import", history.resolve())
            process = commands.start("serve")
        else:
            process = commands.start(contender, files / "peer", command=worker.peer_command("http_peers"))
        process.until(lambda: listening(port))
        yield process.popen.pid, port
        process.stop()
        commands.started.clear()  # and with it the log that `close` would print


def rates(pid: int, port: int, messages: list[bytes], size: int, clients: int) -> tuple[float, float]:
    """The first tenth warms the server up."""
    bodies = [(0.0, b"\n".join(messages[at : at + size])) for at in range(0, len(messages), size)]
    warm_up = max(1, len(bodies) // 10)
    uvloop.run(send(port, iter(bodies[:warm_up]), clients))
    cpu, clock = worker.cpu_seconds(pid), time.perf_counter()
    uvloop.run(send(port, iter(bodies[warm_up:]), clients))
    cases = len(messages) - warm_up * size
    return cases / (worker.cpu_seconds(pid) - cpu), cases / (time.perf_counter() - clock)


def batches(data: sets.DataSet, files: Path, ledger: str) -> tuple:
    sent = worker.messages(data, min(60_000, 30 * 10**6 // len(worker.messages(data, 1)[0][1])))
    with serving("fleetdx", files, ledger) as (pid, port):
        ours, by_clock = rates(pid, port, [message for _, message in sent], BATCH, 2)
    theirs, _ = worker.rates("fleetdx", files, sent, ledger)
    return by_clock, ours, theirs, ours / theirs


def singles(data: sets.DataSet, files: Path, ledger: str) -> tuple:
    messages, found = [message for _, message in worker.messages(data, 6000)], []
    for contender in ("fleetdx", *PEERS):
        with serving(contender, files, ledger) as (pid, port):
            some = messages[:800] if contender in PEERS[:2] else messages
            found.append(rates(pid, port, some, 1, CLIENTS))
    (ours, by_clock), *theirs = found
    return ours, *(cpu for cpu, _ in theirs), by_clock / theirs[0][1], *(ours / cpu for cpu, _ in theirs)


def latency(data: sets.DataSet, files: Path, ledger: str) -> tuple:
    messages = [message for _, message in worker.messages(data, 6000)]
    with serving("fleetdx", files, ledger, (data.train, data.test)) as (pid, port):
        rate = rates(pid, port, messages, 1, CLIENTS)[1] / 2
        times, began = uvloop.run(_through_a_rebuild(port, messages, rate))
    due, answered = np.array(times).T
    waits = 1000 * (answered - due)
    steady, rebuilding = (float(np.percentile(waits[part], 99)) for part in (due < began, due >= began))
    return rate, float(due.max() - began), steady, rebuilding, rebuilding / steady


async def _through_a_rebuild(port: int, messages: list[bytes], rate: float) -> tuple[list, float]:
    async def rebuild_and_swap() -> None:
        await asyncio.sleep(STEADY_SECONDS)
        await api.post("/v1/rebuilds")
        while not (done := (await api.get("/v1/rebuilds")).json()["items"]):
            await asyncio.sleep(0.5)
        if done[0]["decision"] != "promoted":  # a swap all the same
            (await api.post("/v1/models/rollback")).raise_for_status()
        await asyncio.sleep(2)

    def paced() -> Iterator[tuple[float, bytes]]:
        for n in range(int(rate * (STEADY_SECONDS + LONGEST_REBUILD_SECONDS))):
            if swap.done():
                return swap.result()
            yield start + n / rate, messages[n % len(messages)].replace(b'"case-', b'"%d-' % n, 1)
        raise SystemExit("the rebuild did not end in time")

    async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as api:
        start, swap = time.perf_counter(), asyncio.create_task(rebuild_and_swap())
        return await send(port, paced(), CLIENTS), start + STEADY_SECONDS


PARTS = {
    "batches": (batches, 1, ["by the clock", "serve", "worker", "serve / worker"]),
    "singles": (singles, 4, ["fleetdx", *PEERS, "/ fastapi, clock", *(f"/ {peer}" for peer in PEERS)]),
    "latency": (latency, 1, ["requests/s", "rebuild, s", "p99, ms", "in a rebuild", "ratio"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--ledger", choices=["postgresql", "sqlite"], default="sqlite")
    options = parser.parse_args()
    chosen = sets.chosen(options)
    with tempfile.TemporaryDirectory() as folder:
        for data in chosen:
            (files := Path(folder, data.name)).mkdir()
            Commands(files).run("train", data.train.resolve(), "-o", "model")
            (files / "peer").write_bytes(pickle.dumps(peers.best("xgboost", data)))
        for part in options.parts:
            measure, ratios, headings = PARTS[part]
            table = Table(f"{part}, on {options.ledger}", "set", *headings)
            for data in chosen:
                table.add(data.name, *measure(data, Path(folder, data.name), options.ledger))
            table.close(last=ratios)


if __name__ == "__main__":
    main()
