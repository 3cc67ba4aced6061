"""Time /metrics, the report and each console page on a ledger of 200,000 cases and one of two million.

Both hold the simulated fleet's year, repeated under new ids, stored by the real pipeline. Nine escalations
and audits in ten are answered, so the queue, the misdiagnoses and each asset's history grow with it.
"""

import argparse
import re
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
from msgspec.structs import replace
from rich.console import Console
from rich.progress import track

from fleetdx.demo.fleet import Fleet
from fleetdx.loop.releases import Releases
from fleetdx.loop.service import Service
from fleetdx.loop.settings import LoopSettings
from fleetdx.messages import Outcome, encode
from fleetdx.training.train import train
from tests.commands import Commands

YEAR_CASES = 40_000
BATCH = 4_000
ROUNDS = 15
WORK = re.compile(rb'"verdict":"escalate"|"audit":true')


def fill(url: str, size: int) -> None:
    """Go on from however many cases the ledger has."""
    with Service.open(LoopSettings(database_url=url, audit_budget=size)) as service:
        if not service.models.current:
            Releases(service.ledger, service.costs, None).install(train(Fleet(1).history(3000)).model, "")
            service.models.refresh()
        starts = range(service.reports.overall().diagnosed, size, BATCH)
        year = list(Fleet().cases(YEAR_CASES)) if starts else []
        for start in track(starts, f"{size:,} cases", console=Console(stderr=True), transient=True):
            numbers = range(start, min(start + BATCH, size))
            cases = [encode(replace(year[n % YEAR_CASES][0], case_id=f"c{n}")) for n in numbers]
            results = zip(numbers, service.pipeline.cases(cases), strict=True)
            answered = [n for n, result in results if n % 10 and WORK.search(result.json)]
            service.pipeline.outcomes([encode(Outcome(f"c{n}", year[n % YEAR_CASES][1])) for n in answered])


def paths(client: httpx.Client) -> dict[str, str]:
    fixed = ["/metrics", "/v1/report", "/", "/cases", "/cases?q=c1", "/cases?q=truck-1", "/cases/c1"]
    fixed += ["/misdiagnoses", "/costs", "/models", "/faults"]
    return {path: path for path in fixed} | {
        "/cases/ESCALATED": f"/cases/{client.get('/v1/escalations').json()['items'][0]['case_id']}",
        "/assets/ASSET": f"/assets/{client.get('/v1/cases/c1').json()['case']['asset']}",
        "/misdiagnoses/KIND": f"/misdiagnoses/{client.get('/v1/misdiagnoses').json()['items'][0]['id']}",
    }


def seconds(client: httpx.Client, path: str) -> float:
    started = time.perf_counter()
    client.get(path).raise_for_status()
    return time.perf_counter() - started


def compare(clients: list[httpx.Client], sizes: list[int]) -> None:
    """The quickest of several requests, made in turn, is what other work on the machine disturbs least."""
    own = [paths(client) for client in clients]
    print(f"{'milliseconds':<22}{sizes[0]:>12,}{sizes[1]:>12,}{'ratio':>8}")
    for name in own[0]:
        rounds = [[seconds(c, p[name]) for c, p in zip(clients, own, strict=True)] for _ in range(ROUNDS)]
        small, large = map(min, zip(*rounds, strict=True))
        print(f"{name:<22}{small * 1000:>12.1f}{large * 1000:>12.1f}{large / small:>8.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200_000, help="in the smaller ledger")
    parser.add_argument("--urls", nargs=2, help="two scratch databases to fill and keep (default: SQLite)")
    options = parser.parse_args()
    sizes = [options.cases, options.cases * 10]
    with ExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        urls = options.urls or [f"sqlite:///{folder}/{size}.db" for size in sizes]
        for url, size in zip(urls, sizes, strict=True):
            fill(url, size)
        commands = Commands(folder, rebuild_interval=0)
        servers = [commands.serve(database_url=url) for url in urls]
        for server in servers:
            exits.callback(server.stop)
        clients = [httpx.Client(base_url=server.url, timeout=120, trust_env=False) for server in servers]
        compare([exits.enter_context(client) for client in clients], sizes)


if __name__ == "__main__":
    main()
