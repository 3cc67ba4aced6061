"""Time each endpoint and console page on a ledger of 200,000 cases and one of two million.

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

from benchmarks.tables import Table
from fleetdx.demo.fleet import Fleet
from fleetdx.domain.messages import Outcome, encode
from fleetdx.rebuilds.releases import Releases
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.training.train import train
from tests.commands import Commands

YEAR_CASES = 40_000
BATCH = 4_000
ROUNDS = 15
WORK = re.compile(rb'"verdict":"escalate"|"audit":true')
ENOUGH_MILLISECONDS = 5000
READS = """
    / /cases /cases?q=c1 /cases?q=truck-1 /cases/c1 /cases/ESCALATED /assets/ASSET /misdiagnoses
    /misdiagnoses/KIND /costs /costs?by=months /models /models/compare?champion=1&challenger=2 /faults
    /sign-in /docs /openapi.json /healthz /metrics
    /v1/cases /v1/cases?prefix=c1 /v1/cases/c1 /v1/records/c1 /v1/assets /v1/assets/ASSET /v1/codes
    /v1/escalations /v1/escalations/ESCALATED /v1/faults /v1/misdiagnoses /v1/misdiagnoses/KIND
    /v1/report /v1/report/faults /v1/report/periods /v1/history.csv
    /v1/models /v1/models/in-service /v1/models/compare?champion=1&challenger=2 /v1/rebuilds
""".split()  # noqa: SIM905

Call = tuple[str, str, dict | None]  # a method, a path and a body


def fill(url: str, size: int) -> None:
    """Go on from however many cases the ledger has."""
    with Service.open(ServiceSettings(database_url=url, audit_budget=size)) as service:
        if not service.models.current:
            for seed in (2, 1):
                Releases(service.ledger, service.costs).install(train(Fleet(seed).history(3000)).model)
            service.models.refresh()
        starts = range(service.reports.overall().diagnosed, size, BATCH)
        year = list(Fleet().cases(YEAR_CASES)) if starts else []
        for start in track(starts, f"{size:,} cases", console=Console(stderr=True), transient=True):
            numbers = range(start, min(start + BATCH, size))
            cases = [encode(replace(year[n % YEAR_CASES][0], case_id=f"c{n}")) for n in numbers]
            results = zip(numbers, service.pipeline.cases(cases), strict=True)
            answered = [n for n, result in results if n % 10 and WORK.search(result.json)]
            service.pipeline.outcomes([encode(Outcome(f"c{n}", year[n % YEAR_CASES][1])) for n in answered])


def calls(client: httpx.Client) -> dict[str, list[Call]]:
    """By name. A change comes with the one that undoes it, and the two are timed together."""
    names = {
        "ESCALATED": client.get("/v1/escalations").json()["items"][0]["case_id"],
        "ASSET": client.get("/v1/cases/c1").json()["case"]["asset"],
        "KIND": client.get("/v1/misdiagnoses").json()["items"][0]["id"],
    }
    found = {
        path: [("GET", re.sub("[A-Z]+", lambda name: str(names[name[0]]), path), None)] for path in READS
    }
    fault, case = next(iter(client.get("/v1/report/faults").json())), f"/v1/escalations/{names['ESCALATED']}"
    return found | {
        "claim and release": [("POST", f"{case}/{action}", None) for action in ("claim", "release")],
        "pin another model, and back": [("POST", f"/v1/models/{version}/pin", None) for version in (1, 2)],
        "rename a fault, and back": [
            ("POST", f"/v1/faults/{old}/rename", {"name": new}) for old, new in ((fault, "x"), ("x", fault))
        ],
    }


def milliseconds(client: httpx.Client, together: list[Call]) -> float:
    started = time.perf_counter()
    for method, path, body in together:
        client.request(method, path, json=body).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def compare(clients: list[httpx.Client], sizes: list[int]) -> None:
    """The quickest of several requests, made in turn, is what other work on the machine disturbs least."""
    calls_by_client = [calls(client) for client in clients]
    table = Table(
        "Milliseconds",
        "call".ljust(max(map(len, calls_by_client[0]))),
        *(f"{n:,} cases" for n in sizes),
        "ratio",
    )
    for name in calls_by_client[0]:
        rounds = []
        while len(rounds) < ROUNDS and sum(map(sum, rounds)) < ENOUGH_MILLISECONDS:
            rounds.append(
                [milliseconds(c, made[name]) for c, made in zip(clients, calls_by_client, strict=True)]
            )
        small, large = map(min, zip(*rounds, strict=True))
        table.add(name, small, large, large / small)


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
        clients = [httpx.Client(base_url=server.url, timeout=600, trust_env=False) for server in servers]
        compare([exits.enter_context(client) for client in clients], sizes)


if __name__ == "__main__":
    main()
