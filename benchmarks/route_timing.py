"""Timing the routes of `serve` on several ledgers. A test checks that the benchmarks leave none out."""

import argparse
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx
from sqlalchemy import update

from benchmarks import ledgers
from benchmarks.tables import Table
from fleetdx.ledger import Ledger, schema
from fleetdx.ledger.rebuilds import Rebuilds
from tests.commands import Commands

ROUNDS = 5
ENOUGH_SECONDS = 0.5  # after two rounds, since the first may load a library or find the disk's cache cold
Values = Mapping[str, Callable[[], object]]
"""Each is asked for once in a round."""


class RouteCall(NamedTuple):
    """`route` is a method and a path as the application has it, and may go on with a query.

    What is in braces, there and in the `body`, is filled in from the benchmark's values. A text is sent as
    it is, and a dict as JSON, or to the console as a form. `before` are calls that each round needs first.
    """

    route: str
    body: str | dict | None = None
    before: Sequence["RouteCall"] = ()
    note: str = ""
    rounds: int = ROUNDS


def compare(
    about: str,
    seed: ledgers.Seed,
    usual_size: int,
    calls: Sequence[RouteCall],
    values: Callable[[httpx.Client], Values],
) -> None:
    """Run a benchmark. `values` gives those of a ledger. The quickest round is the least disturbed."""
    parser = argparse.ArgumentParser(description=about)
    ledgers.add_options(parser, seed, usual_size)
    parser.add_argument("--only", default="", metavar="PATTERN", help="only the routes that match this")
    options = parser.parse_args()
    calls, columns = [call for call in calls if re.search(options.only, call.route)], []
    with ledgers.small_and_large(options, seed) as urls:
        for url in urls.values():
            with _serving(url) as client:
                found = values(client)
                columns.append([_milliseconds(client, call, found) for call in calls])
    title = f"Milliseconds by the clock, by database and {seed.name}"
    names = [f"`{call.route}` {call.note}".strip() for call in calls]
    table = Table(title, "call".ljust(max(map(len, names))), *urls)
    for row in zip(names, *columns, strict=True):
        table.add(*row)
    table.close(last=len(urls), worst=max)


@contextmanager
def _serving(url: str) -> Iterator[httpx.Client]:
    """The rebuild's lock is held, so that asking for one starts none."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Ledger.open(url) as ledger,
        Rebuilds(ledger).turn(),
        closing(Commands(Path(folder), rebuild_interval=0, retention_days=0)) as commands,
    ):
        ledger.transact(lambda db: db.execute(update(schema.operation.rebuild_state).values(asked_at=None)))
        with httpx.Client(
            base_url=commands.serve(database_url=url).url, timeout=600, trust_env=False
        ) as client:
            yield client


def _milliseconds(client: httpx.Client, call: RouteCall, values: Values) -> float:
    seconds: list[float] = []
    while len(seconds) < call.rounds and (len(seconds) < 2 or sum(seconds) < ENOUGH_SECONDS):
        value = cache(lambda name: str(values[name]()))
        seconds.append([_seconds(client, one, value) for one in (*call.before, call)][-1])
    return 1000 * min(seconds)


def _seconds(client: httpx.Client, call: RouteCall, value: Callable[[str], str]) -> float:
    method, template = call.route.split()
    path = re.sub(r"{(\w+)}", lambda name: quote(value(name[1]), safe=""), template)
    kind = "content" if isinstance(call.body, str) else "json" if path.startswith("/v1/") else "data"
    request = client.build_request(method, path, **{kind: _filled(call.body, value)})
    started = time.perf_counter()
    reply = client.send(request)
    seconds = time.perf_counter() - started
    refused = reply.is_error or (kind == "content" and b'"error"' in reply.content)
    assert not refused, f"{call.route}: {reply.status_code} {reply.text[:2000]}"
    return seconds


def _filled(body: Any, value: Callable[[str], str]) -> Any:
    if isinstance(body, dict):
        return {name: _filled(part, value) for name, part in body.items()}
    if isinstance(body, list):
        return [_filled(part, value) for part in body]
    return re.sub(r"{(\w+)}", lambda name: value(name[1]), body) if isinstance(body, str) else body
