"""CPU microseconds for a signal, topic to state to verdict, beside Quix Streams with RocksDB and XGBoost.

Each contender gets a broker of its own, is brought to mid-flow, and then works off the same backlog.
`signal_fleet` describes the assets, and `signal_peer` the peer. Quix's state store is in its process and
fleetdx's is PostgreSQL, so the server's time is given too. The brokers' is not counted.
"""

import argparse
import os
import re
import tracemalloc
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import processes
from benchmarks.signal_fleet import PACE, MidFlow, Models
from benchmarks.tables import Table
from fleetdx.feeds.looks.pace import DAY, TOGETHER
from fleetdx.feeds.looks.pages import PAGE_LOOKS
from fleetdx.feeds.looks.state import load_state
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from tests.faults.verifier import rows
from tests.kafka import Kafka
from tests.servers import Broker, Postgres, running

MILLION, PATIENCE = 1_000_000, 3600  # so long that no look is made early while a contender is paused
SESSION = 12  # seconds: longer than a pause, or a contender loses its partitions; more would slow its start


class Contender:
    def __init__(self, exits: ExitStack, url: str, peer_file: Path | None) -> None:
        broker = exits.enter_context(running(Broker))
        settings = {"kafka_url": broker.url, "database_url": url, "kafka_session_seconds": SESSION}
        commands = exits.enter_context(processes.quiet_commands(**settings, patience_seconds=PATIENCE))
        self.kafka = Kafka(broker.url, "fleetdx")
        self.kafka.create(partitions=4)
        peer = processes.peer_command("signal_peer")
        self.process = (
            commands.start("quix", peer_file, command=peer) if peer_file else commands.start("worker")
        )
        self._sent = 0

    def send(self, messages: list[tuple[bytes, bytes]]) -> None:
        self.kafka.send("signals", messages)
        self._sent += len(messages)

    def catch_up(self) -> None:
        self.process.until(lambda: self.kafka.committed() == self._sent, 1800, 0.3)

    def work_off(self, backlog: list[tuple[bytes, bytes]]) -> float:
        """Returns its CPU seconds."""
        self.process.pause()
        self.send(backlog)
        cpu = processes.cpu_seconds(self.process.popen.pid)
        self.process.resume()
        self.catch_up()
        return processes.cpu_seconds(self.process.popen.pid) - cpu


class Run(NamedTuple):
    """Times are in CPU microseconds for a signal."""

    worker: float
    server: float
    peer: float
    looks: int
    verdicts: tuple[int, int]  # ours, and the peer's
    logged: float  # bytes of PostgreSQL's write-ahead log for a signal
    stored: dict[str, float]  # bytes of an asset's own rows and of a waiting sample, indexed, and of a look


def run(models: Models, assets: int, minutes: float, signals: int) -> Run:
    fleet = MidFlow(assets, minutes, rounds=max(signals // assets, 1))
    warm_up, timed = list(fleet.warm_up()), list(fleet.timed())
    with ExitStack() as exits:
        server, folder = exits.enter_context(running(Postgres)), exits.enter_context(TemporaryDirectory())
        fleet.prepare(server.url, models, peer_file := Path(folder, "peer.pickle"))
        ours, peer = (Contender(exits, server.url, file) for file in (None, peer_file))
        for step in (lambda one: one.send(warm_up), Contender.catch_up):
            step(ours), step(peer)
        server.execute("VACUUM ANALYZE")
        looks, stored = _looks(server.url), _stored(server.url, assets)
        its_looks = _peers_looks(peer)
        logged, busy = _logged(server.url), _server_seconds(server.popen.pid)
        worker = ours.work_off(timed)
        busy, logged = _server_seconds(server.popen.pid) - busy, _logged(server.url) - logged
        looks, theirs = _looks(server.url) - looks, peer.work_off(timed)
        if looks != (its_looks := _peers_looks(peer) - its_looks):
            raise AssertionError(f"fleetdx made {looks} looks, and the peer {its_looks}")
        verdicts = len(ours.kafka.read("diagnoses")), len(peer.kafka.read("diagnoses"))
    each = (seconds / len(timed) * 1e6 for seconds in (worker, busy, theirs))
    return Run(*each, looks, verdicts, logged / len(timed), stored)


def remembered_bytes(assets: int = 5000) -> float:
    """What a worker holds of each asset between fetches."""
    messages = [message for _, message in MidFlow(assets + 100, 1, rounds=1).timed()]
    with processes.empty_ledger("sqlite") as url, Service.open(ServiceSettings(database_url=url)) as service:
        service.feed.signals(messages[:100])
        tracemalloc.start()
        service.feed.signals(messages[100:])
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    return held / assets


def size_a_million(dense: Run) -> None:
    """From a run at a sample a minute. Live, a look is made as soon as its five minutes have passed."""
    looks_a_day, memory = DAY / PACE.slot, remembered_bytes()
    most_waiting = (PACE.slot + TOGETHER) / 60
    each = {
        "in a worker's memory": memory,
        "in the ledger: its clock and state": dense.stored["asset"],
        "in the ledger: the 42 days of looks that a summary reads": dense.stored["look"] * 42 * looks_a_day,
        "in the ledger: the same days, abridged for the next looks": dense.stored["abridged"],
        "in the ledger: a year of looks": dense.stored["look"] * 365 * looks_a_day,
        "in the ledger: the samples that wait, just before a look": dense.stored["sample"] * most_waiting,
    }
    table = Table("State of an asset with 7 readings a minute", "what", "bytes", "GB for a million")
    for what, size in each.items():
        table.add(what, round(size), size * MILLION / 1e9)
    table, rate = Table("A million vehicles at a sample a minute", "what", "needs"), MILLION / 60
    table.add("signals a second", round(rate))
    table.add("cores of workers", dense.worker * rate / 1e6)
    table.add("cores of PostgreSQL, without its vacuum", dense.server * rate / 1e6)
    table.add("MB a second of write-ahead log", dense.logged * rate / 1e6)
    table.add("millions of rows that wait, and are deleted, in each slot", most_waiting * MILLION / 1e6)


def _one(url: str, query: str) -> float:
    ((found,),) = rows(url, query)
    return float(found)


def _looks(url: str) -> int:
    return sum(load_state(state).looks for (state,) in rows(url, "SELECT state FROM asset_states"))


def _peers_looks(peer: Contender) -> int:
    return int(re.findall(r"looks: (\d+)", peer.process.output)[-1])


def _logged(url: str) -> float:
    return _one(url, "SELECT pg_current_wal_insert_lsn() - '0/0'")


def _stored(url: str, assets: int) -> dict[str, float]:
    def size(table: str) -> float:
        return _one(url, f"SELECT pg_total_relation_size('{table}')")

    rows_waiting = _one(url, "SELECT count(*) FROM waiting_signals")
    alone = _one(url, "SELECT min(pg_column_size(w)) FROM waiting_signals w")
    indexed = _one(url, "SELECT pg_indexes_size('waiting_signals')") / rows_waiting
    return {
        "asset": (size("assets") + size("asset_states")) / assets,
        "look": _one(url, "SELECT max(length(log)) FROM looks") / PAGE_LOOKS,  # these pasts compress too well
        "abridged": _one(url, "SELECT max(length(past)) FROM abridged_pasts"),
        "sample": alone + indexed,
    }


def _server_seconds(pid: int) -> float:
    """Of its live processes and of those that have ended. If one ends meanwhile, they are read again."""
    listed = Path(f"/proc/{pid}/task/{pid}/children")
    while True:
        with suppress(FileNotFoundError, ProcessLookupError):
            children = listed.read_text()
            live = sum(processes.cpu_seconds(int(one)) for one in (pid, *children.split()))
            ended = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
            if listed.read_text() == children:
                return live + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")
        os.kill(pid, 0)  # raises if the server itself has gone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--minutes", type=float, nargs="*", default=[1, 60], help="between samples")
    parser.add_argument("--signals", type=int, default=100_000, help="that are timed in each run")
    options = parser.parse_args()
    headings = "looks", "verdicts: ours, its", "worker", "PostgreSQL", "Quix", "Quix / worker", "Quix / both"
    table, dense = Table("CPU microseconds for a signal", "assets", "a sample every", *headings), None
    with TemporaryDirectory() as folder:
        models = Models(Path(folder))
    for assets in options.assets:
        for minutes in options.minutes:
            took = run(models, assets, minutes, options.signals)
            counts = took.looks, ", ".join(map(str, took.verdicts))
            ratios = took.peer / took.worker, took.peer / (took.worker + took.server)
            table.add(assets, f"{minutes:g} min", *counts, took.worker, took.server, took.peer, *ratios)
            dense = took if minutes == 1 else dense
    table.close(last=2, worst=min)
    if dense:
        size_a_million(dense)


if __name__ == "__main__":
    main()
