"""`fleetdx serve`: batches beside the worker, single requests beside FastAPI with XGBoost, p99 in a rebuild.

Rates are cases per CPU second of the server's process, and per second of the clock. Latency is by the clock,
from when each request was due, so it wants a machine with nothing else to do.
"""

import argparse
import asyncio
import gc
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import httpx
import numpy as np
import uvloop

from benchmarks import contests, processes, worker
from benchmarks.contests import Contest
from benchmarks.ledgers import DATABASES
from benchmarks.processes import cpu_seconds
from benchmarks.tables import Table
from benchmarks.timing import Took
from fleetdx.rebuilds.model_cache import POLL_SECONDS
from tests.servers import free_port, listening

CLIENTS = 32
BATCH = 2000
PEERS = ("fastapi", "fastapi_gathered")
STEADY_SECONDS = 6
AFTER_SWAP_SECONDS = 2
LONGEST_REBUILD_SECONDS = 900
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

    gc.disable()  # the clients' own pauses are not the server's
    try:
        await asyncio.gather(*(client() for _ in range(clients)))
    finally:
        gc.enable()
    return times


class Server:
    def __init__(self, contest: Contest, pid: int, port: int) -> None:
        self.contest, self.pid, self.port = contest, pid, port

    def rates(self, size: int, clients: int) -> tuple[float, float]:
        def work(messages: list[tuple[bytes, bytes]]) -> Took:
            lines = [message for _, message in messages]
            bodies = [(0.0, b"\n".join(lines[at : at + size])) for at in range(0, len(lines), size)]
            cpu, clock = cpu_seconds(self.pid), time.perf_counter()
            uvloop.run(send(self.port, iter(bodies), clients))
            return Took(cpu_seconds(self.pid) - cpu, time.perf_counter() - clock)

        work(self.contest.messages(contests.FIRST_CASES))
        return self.contest.rates(work, size)


@contextmanager
def serving(contender: str, contest: Contest, ledger: str, *, history: bool = False) -> Iterator[Server]:
    with (
        processes.empty_ledger(ledger) as url,
        processes.quiet_commands(database_url=url, port=(port := free_port())) as commands,
    ):
        if history:
            contest.install(url)  # so that there is a model to roll back to
            commands.run("import", contest.data.train.resolve())
        if contender == "fleetdx":
            contest.install(url)
            process = commands.start("serve")
        else:
            process = commands.start(contender, contest.peer, command=processes.peer_command("http_peers"))
        process.until(lambda: listening(port))
        yield Server(contest, process.popen.pid, port)


def batches(contest: Contest, ledger: str) -> tuple:
    with serving("fleetdx", contest, ledger) as server:
        ours = server.rates(BATCH, 2)
    (theirs,) = worker.rates(["fleetdx"], contest, ledger)
    return *ours, theirs[0], ours[0] / theirs[0], ours[1] / theirs[1]


def singles(contest: Contest, ledger: str) -> tuple:
    found = []
    for contender in ("fleetdx", *PEERS):
        with serving(contender, contest, ledger) as server:
            found.append(server.rates(1, CLIENTS))
    ours, *theirs = found
    return *ours, *(ours[by] / peer[by] for peer in theirs for by in (0, 1))


def latency(contest: Contest, ledger: str) -> tuple:
    with serving("fleetdx", contest, ledger, history=True) as server:
        rate = server.rates(1, CLIENTS)[1] / 2
        times, began = uvloop.run(_through_a_rebuild(server, rate))
    due, answered = np.array(times).T
    waits = 1000 * (answered - due)
    steady, rebuilding = (float(np.percentile(waits[part], 99)) for part in (due < began, due >= began))
    return rate, float(due.max() - began), steady, rebuilding, rebuilding / steady


async def _through_a_rebuild(server: Server, rate: float) -> tuple[list, float]:
    messages = [message for _, message in server.contest.messages(2000)]

    async def rebuild_and_swap() -> None:
        await asyncio.sleep(start + STEADY_SECONDS - time.perf_counter())
        await api.post("/v1/rebuilds")
        while not (done := await rebuilds()):
            await asyncio.sleep(0.5)
        assert done[0]["decision"] not in ("failed", "held", "waiting"), done[0]
        if done[0]["decision"] != "promoted":  # a swap all the same
            (await api.post("/v1/models/rollback")).raise_for_status()
        await asyncio.sleep(POLL_SECONDS + AFTER_SWAP_SECONDS)

    async def rebuilds() -> list[dict]:
        return (await api.get("/v1/rebuilds")).json()["items"]

    def paced() -> Iterator[tuple[float, bytes]]:
        for n in range(int(rate * (STEADY_SECONDS + LONGEST_REBUILD_SECONDS))):
            if swap.done():
                return swap.result()
            yield start + n / rate, messages[n % len(messages)].replace(b'"case-', b'"%d-' % n, 1)
        raise SystemExit("the rebuild did not end in time")

    url = f"http://127.0.0.1:{server.port}"
    async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as api:
        await rebuilds()  # httpx's first call would hold up the clients, which share its loop
        start, swap = time.perf_counter(), asyncio.create_task(rebuild_and_swap())
        return await send(server.port, paced(), CLIENTS), start + STEADY_SECONDS


PARTS = {  # each with its title, how many of its last columns are ratios, their worst, and its headings
    "batches": (
        batches,
        f"Cases per CPU second in batches of {BATCH:,}",
        (2, min),
        ["serve", "by the clock", "worker", "times the worker", "by the clock"],
    ),
    "singles": (
        singles,
        f"Cases per CPU second in single requests from {CLIENTS} clients",
        (4, min),
        ["fleetdx", "by the clock", "times FastAPI", "by the clock", "times gathered", "by the clock"],
    ),
    "latency": (
        latency,
        "Latency before and during a rebuild",
        (1, max),
        ["requests a second", "rebuild, s", "p99 before, ms", "p99 during, ms", "times as long"],
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    contests.add_options(parser, ledger="sqlite")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    for part in options.parts:
        measure, title, (ratios, worst), headings = PARTS[part]
        table = Table(f"{title}, on {DATABASES[options.ledger]}", "set", *headings)
        for contest in contests.chosen(options):
            table.add(contest.name, *measure(contest, options.ledger))
        table.close(last=ratios, worst=worst)


if __name__ == "__main__":
    main()
