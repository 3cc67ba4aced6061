"""What a batch of shuffled outcomes does to the model in service, and how soon a rollback reaches workers."""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median

import httpx

from benchmarks.tables import Table
from benchmarks.year import history_before
from fleetdx.demo.fleet import Fleet
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.messages import Outcome
from fleetdx.ledger import Ledger
from fleetdx.rebuilds.releases import Releases
from fleetdx.runtime.service_settings import ServiceSettings
from fleetdx.simulation.backtest import Sandbox
from fleetdx.simulation.playback import Labelled
from fleetdx.training.train import train
from tests.commands import Commands
from tests.servers import Broker, Postgres, Redis, eventually, running

BATCHES = ((15, 0), (50, 0), (1_000, 0), (300, 700), (100, 1_900))  # shuffled outcomes, and sound ones


def true_cost_share(sandbox: Sandbox, cases: list[Labelled]) -> float:
    diagnoser = sandbox.service.models.current
    judged = diagnoser.judge(diagnoser.evidence([case for case, _ in cases]))
    real = [faults for _, faults in cases]
    return DEFAULT_COSTS.total(zip(judged.verdicts, judged.faults, real, strict=True)).cost_share


def shuffled_batches(seed: int) -> None:
    fleet = Fleet(seed, wear=0, new_fault_at=1)
    unseen = list(Fleet(seed + 1, wear=0, new_fault_at=1).cases(20_000))
    title = "A rebuild after shuffled outcomes, with a champion trained on 2,000 cases"
    table = Table(title, "shuffled outcomes", "sound ones", "decision", "cost share before", "after")
    for bad, sound in BATCHES:
        cases, faults = map(list, zip(*fleet.cases(bad + sound), strict=True))
        faults[:bad] = Random(seed).sample(faults[:bad], bad)
        with Sandbox.open(ServiceSettings(), DEFAULT_COSTS, seed) as sandbox:
            sandbox.load(history_before(fleet, 2_000))
            sandbox.rebuild()
            before = true_cost_share(sandbox, unseen)
            sandbox.diagnose(cases)
            sandbox.confirm([Outcome(case.case_id, found) for case, found in zip(cases, faults, strict=True)])
            decision, after = sandbox.rebuild().decision, true_cost_share(sandbox, unseen)
        table.add(bad, sound, decision, before, after)


def rollback() -> None:
    """Two workers on one ledger: the first hears from Redis, and the second only polls."""
    models = [train(Fleet(seed).history(2_000)).model for seed in (0, 1)]
    with (
        running(Postgres) as postgres,
        postgres.database() as url,
        running(Redis) as redis,
        running(Broker) as broker,
        tempfile.TemporaryDirectory() as folder,
        closing(Commands(Path(folder), database_url=url, kafka_url=broker.url)) as commands,
        Ledger.open(url) as ledger,
    ):
        releases = Releases(ledger, DEFAULT_COSTS, redis.url)
        for model in models:
            releases.install(model)
        workers = {"with Redis": commands.worker(redis_url=redis.url), "without Redis": commands.worker()}
        table = Table("Seconds until a rollback reaches a running worker", "worker", "median", "worst")
        for name, worker in workers.items():
            waits = [seconds_to_roll_back(releases, worker.url) for _ in range(3)]
            table.add(name, median(waits), max(waits))


def seconds_to_roll_back(releases: Releases, url: str) -> float:
    releases.pin(2)
    wait_for_model(url, 2)
    started = time.monotonic()
    releases.rollback()
    wait_for_model(url, 1)
    return time.monotonic() - started


def wait_for_model(url: str, version: int) -> None:
    with httpx.Client(trust_env=False, timeout=60) as http:
        eventually(
            lambda: f"fleetdx_model_version {version}.0" in http.get(f"{url}/metrics").text, every=0.02
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["shuffled", "rollback"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.only != "rollback":
        shuffled_batches(options.seed)
    if options.only != "shuffled":
        rollback()


if __name__ == "__main__":
    main()
