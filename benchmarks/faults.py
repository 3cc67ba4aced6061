"""Random failures of processes and servers, under cases, outcomes, signals and orders.

This is the long form of the fault suite. The same messages also go to a deployment that nothing disturbs, and
all must end with the same verdicts, totals and state of every asset. Most of a failure is spent waiting for
the consumer group, so several deployments share the failures.
"""

import argparse
import re
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random
from typing import NamedTuple

from benchmarks.tables import Table
from tests.faults import assets, catalogue
from tests.faults.rig import Rig
from tests.fleet_model import write_fleet_model

ROUNDS = 12  # of the undisturbed run


class Ending(NamedTuple):
    problems: dict
    figures: Counter
    state: dict
    notes: dict


def megabytes(process) -> int:
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.popen.pid}/status").read_text())[1]) // 1024


def undisturbed(rig: Rig, options: argparse.Namespace) -> dict:
    """One worker takes the whole stream, which also shows whether its memory is flat."""
    rig.workers.pop().kill()
    held = []
    for _ in range(ROUNDS):
        rig.send(-(-options.cases // ROUNDS))
        rig.catch_up()
        held.append(megabytes(rig.workers[0]))
    return {
        "MB of a worker after a quarter of the run": held[ROUNDS // 4],
        "MB of a worker at the end": held[-1],
    }


def disturbed(number: int, rig: Rig, options: argparse.Namespace) -> dict:
    """The deployment with this number takes its share of the failures."""
    of_database = catalogue.OF_POSTGRES if rig.postgres else catalogue.OF_SQLITE
    kinds = catalogue.AT_EACH_STEP + catalogue.OF_PROCESSES + catalogue.OF_REDIS + of_database
    faults = Random(options.seed).choices(kinds, k=options.faults)[number :: options.deployments]
    each = int(0.5 * options.cases / len(faults))  # a kill may send more, to reach its step
    for done, fault in enumerate(rig.suffer(faults, each, options.seed + number, options.longest), 1):
        print(f"deployment {number + 1}, {done:>3} of {len(faults)}: {fault.__name__}", flush=True)
    rig.send(options.cases)
    return {}


def verified(model: Path, options: argparse.Namespace, name: str, run) -> Ending:
    (folder := options.logs / name).mkdir(parents=True)
    with Rig.open(folder, model, options.ledger, options.cases, options.seed) as rig:
        notes = run(rig, options)
        return Ending(*rig.verify(), assets.state_of(rig.database_url), notes)


def problems_of(ending: Ending, calm: Ending) -> dict:
    figures = {"figures": (ending.figures, calm.figures)} if ending.figures != calm.figures else {}
    return ending.problems | assets.differences(ending.state, calm.state) | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="a new folder, for the log of each process")
    parser.add_argument("--cases", type=int, default=40_000, help="for each deployment")
    parser.add_argument("--faults", type=int, default=300, help="in all")
    parser.add_argument("--deployments", type=int, default=4, help="that share the faults, side by side")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--longest", type=float, default=2, help="seconds that a fault may be drawn out")
    parser.add_argument("--ledger", choices=["postgres", "sqlite"], default="postgres")
    options = parser.parse_args()
    runs = {f"disturbed-{n + 1}": partial(disturbed, n) for n in range(options.deployments)}
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(len(runs), get_context("fork")) as pool:
        verify = partial(verified, write_fleet_model(Path(folder)), options)
        calm = pool.submit(verify, "undisturbed", undisturbed).result()  # first, so that it alone compiles
        print(f"undisturbed: {calm.problems or 'no problem'}", flush=True)
        failed = bool(calm.problems)
        for name, running in {name: pool.submit(verify, name, run) for name, run in runs.items()}.items():
            problems = running.exception() or problems_of(running.result(), calm)
            print(f"{name}: {repr(problems)[:5000] if problems else 'no problem'}", flush=True)
            failed |= bool(problems)
    if failed:
        raise SystemExit("FAILED")
    table = Table(f"The long fault run, on {options.ledger}", "what", "how many")
    for row in {
        "failures survived": options.faults,
        "deployments that shared them": options.deployments,
        "revisions in each, none lost or doubled": sum(calm.figures[v] for v in ("repair", "ok", "escalate")),
        "confirmed cases in each": calm.figures["cases"],
        "signals sent to each": calm.figures["signals"],
        "orders in each": calm.figures["orders"],
        "bad messages rejected by each": calm.figures["rejects"],
        "assets in the same state as in the undisturbed run": len(calm.state["states"]),
        **calm.notes,
    }.items():
        table.add(*row)


if __name__ == "__main__":
    main()
