"""The long form of the fault suite: random faults over a million cases, against an undisturbed run.

The undisturbed run also shows whether a worker's memory is flat.
"""

import argparse
import re
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random

from tests.faults import catalogue
from tests.faults.rig import Rig
from tests.fleet_model import write_fleet_model

ROUND = 10_000


def megabytes(process) -> int:
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.popen.pid}/status").read_text())[1]) // 1024


def undisturbed(rig: Rig, options: argparse.Namespace) -> None:
    """One worker takes the whole stream."""
    rig.workers.pop().kill()
    for sent in range(ROUND, options.cases + ROUND, ROUND):
        rig.send(ROUND)
        rig.wait_for_senders()
        if sent % (10 * ROUND) == 0:
            rig.catch_up()
            print(f"{sent:>10,} cases: the worker holds {megabytes(rig.workers[0])} MB", flush=True)


def disturbed(rig: Rig, options: argparse.Namespace) -> None:
    of_database = catalogue.OF_POSTGRES if rig.postgres else catalogue.OF_SQLITE
    kinds = catalogue.AT_EACH_STEP + catalogue.OF_PROCESSES + catalogue.OF_REDIS + of_database
    faults = Random(options.seed).choices(kinds, k=options.faults)
    each = int(0.98 * options.cases / options.faults)  # a fault may send a few more, to reach its step
    for number, fault in enumerate(rig.suffer(faults, each, options.seed, options.longest), 1):
        print(f"{number:>4} {fault.__name__}", flush=True)
    rig.send(options.cases)
    print(dict(Counter(fault.__name__ for fault in faults)))


def verified(model: Path, options: argparse.Namespace, run) -> tuple[dict, Counter]:
    started = time.monotonic()
    folder = options.logs / run.__name__
    folder.mkdir(parents=True)
    with Rig.open(folder, model, options.ledger, options.cases, options.seed) as rig:
        run(rig, options)
        problems, figures = rig.verify()
        print(f"{run.__name__}, {time.monotonic() - started:.0f} s: {dict(figures)}")
        print(f"problems: {problems or 'none'}", flush=True)
    return problems, figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="a new folder, for the log of each process")
    parser.add_argument("--cases", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--longest", type=float, default=30, help="seconds that a fault may be drawn out")
    parser.add_argument("--ledger", choices=["postgres", "sqlite"], default="postgres")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(2, get_context("fork")) as pool:
        model = write_fleet_model(Path(folder))
        results = list(pool.map(partial(verified, model, options), [disturbed, undisturbed]))
    if results[0] != results[1] or results[0][0]:
        raise SystemExit("FAILED")
    print("none lost, none doubled, equal totals, no lag")


if __name__ == "__main__":
    main()
