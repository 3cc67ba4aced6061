"""CPU microseconds of one worker for a signal, beside those for a case, with 10,000 assets.

Each asset has its past in the ledger, and the feed's own model is in service. The signals span whole slots,
so their looks are counted. A case has the same readings as a signal, and a model trained on such cases.
"""

import argparse
import json
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import numpy as np

import fleetdx
from benchmarks import contests
from benchmarks.tables import Table
from fleetdx.domain.signals import Samples, SignalBatch
from fleetdx.feeds.looks.cases import moment
from fleetdx.feeds.looks.pace import DAY, Pace
from fleetdx.runtime.service import Service
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.raw_fleet import START, RawFleet
from tests.commands import Commands
from tests.kafka import Kafka
from tests.servers import Broker, running

FLEET = RawFleet(trailers=30, days=200)
NOW = START.timestamp() + FLEET.days * DAY
PAST_DAYS = 42  # all that a summary reads
CASES = 40_000


def healthy_readings() -> list[dict[str, float]]:
    """Of one trailer, before its first failure."""
    return [s["readings"] for s in RawFleet(trailers=1, days=14).signals if "readings" in s]


def load_past(url: str, assets: list[str]) -> None:
    readings, rng = healthy_readings(), np.random.default_rng(0)
    values, times = (
        np.array([list(r.values()) for r in readings]),
        np.arange(NOW - PAST_DAYS * DAY, NOW, Pace().slot),
    )
    with Service.open(ServiceSettings(database_url=url)) as service:
        whose = np.arange(len(assets), dtype=np.int32).repeat(len(times))
        drawn = values[rng.integers(len(values), size=len(whose))]
        samples = Samples(assets, whose, np.tile(times, len(assets)), list(readings[0]), drawn)
        service.feed.load_signals(SignalBatch([samples]), verdicts=False)
        service.feed.finish(verdicts=False)


def signals(assets: list[str], minutes: float, slots: int) -> Iterator[tuple[bytes, bytes]]:
    readings = cycle(healthy_readings())
    for time in np.arange(NOW, NOW + slots * Pace().slot, minutes * 60):
        stamp = moment(time).isoformat()
        for asset in assets:
            yield (
                asset.encode(),
                json.dumps({"asset": asset, "time": stamp, "readings": next(readings)}).encode(),
            )


def labelled_cases() -> list[dict]:
    """Each sample, with the fault whose order opened within two days."""
    repairs = [(o["asset"], o["opened"][:10], o["faults"][0]) for o in FLEET.orders if o["faults"]]
    found = {
        (int(asset[2:]), np.datetime64(day) - before): fault
        for asset, day, fault in repairs
        for before in (0, 1)
    }
    samples = (s for s in FLEET.signals if "readings" in s)
    return [
        s["readings"] | {"faults": found.get((int(s["asset"][6:]), np.datetime64(s["time"][:10])), "ok")}
        for s in samples
    ]


def microseconds(
    commands: Commands, kafka: Kafka, topic: str, messages: list[tuple[bytes, bytes]], warm: int
) -> float:
    kafka.send(topic, messages[:warm])
    worker = commands.start("worker")
    worker.until(lambda: not kafka.lag(), 900, 0.5)
    worker.pause()
    kafka.send(topic, messages[warm:])
    cpu = contests.cpu_seconds(worker.popen.pid)
    worker.resume()
    worker.until(lambda: not kafka.lag(), 900, 0.5)
    return (contests.cpu_seconds(worker.popen.pid) - cpu) / (len(messages) - warm) * 1e6


def deployed(exits: ExitStack, ledger: str) -> tuple[Commands, Kafka, str]:
    broker, url = exits.enter_context(running(Broker)), exits.enter_context(contests.empty_ledger(ledger))
    settings = {
        "kafka_url": broker.url,
        "database_url": url,
        "kafka_session_seconds": 6,
        "patience_seconds": 3600,
    }
    (kafka := Kafka(broker.url, "fleetdx")).create(partitions=4)
    return exits.enter_context(contests.quiet_commands(**settings)), kafka, url


def a_case(assets: list[str], ledger: str) -> float:
    with ExitStack() as exits:
        commands, kafka, _ = deployed(exits, ledger)
        history = labelled_cases()
        fleetdx.train(history).save(Path(commands.folder, "model"))
        commands.run("models", "install", "model")
        rows = ({name: value for name, value in row.items() if name != "faults"} for row in cycle(history))
        cases = (
            {
                "case_id": f"case-{n}",
                "asset": asset,
                "time": moment(NOW + n).isoformat(),
                "readings": readings,
            }
            for n, asset, readings in zip(range(CASES), cycle(assets), rows, strict=False)
        )
        return microseconds(
            commands, kafka, "cases", [(c["case_id"].encode(), json.dumps(c).encode()) for c in cases], 5000
        )


def a_signal(assets: list[str], ledger: str, minutes: float) -> float:
    with ExitStack() as exits:
        commands, kafka, url = deployed(exits, ledger)
        commands.run("import", FLEET.write(commands.folder))
        commands.run("rebuild")
        load_past(url, assets)
        # The first round only warms up. What follows holds as many looks as slots.
        sent = list(signals(assets, minutes, slots=2))
        each = round(Pace().slot / 60 / minutes) * len(assets)
        return microseconds(commands, kafka, "signals", sent[: each + len(assets)], len(assets))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--assets", type=int, default=10_000)
    parser.add_argument(
        "--minutes", type=float, nargs="*", default=[2, 10, 60], help="between an asset's samples"
    )
    parser.add_argument("--ledger", choices=["postgresql", "sqlite"], default="postgresql")
    options = parser.parse_args()
    assets = [f"trailer-{number}" for number in range(options.assets)]
    case = a_case(assets, options.ledger)
    table = Table(
        f"CPU microseconds of a worker, on {options.ledger}", "a sample every", "signal", "case", "ratio"
    )
    for minutes in options.minutes:
        signal = a_signal(assets, options.ledger, minutes)
        table.add(f"{minutes:g} min", signal, case, signal / case)


if __name__ == "__main__":
    main()
