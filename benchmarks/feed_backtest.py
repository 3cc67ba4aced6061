"""A raw feed's backtest, in cost and in CPU seconds, beside pandas with LightGBM.

The folder `feeds` of the outside data holds the simulator, the peer, the scorer and the `azure` set.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.tables import Table
from benchmarks.timing import command
from tests.commands import FLEETDX


def row(feeds: Path, fleet: Path, start: str, scratch: Path) -> list[float]:
    said, printed = scratch / "diagnoses.jsonl", scratch / "peer.txt"
    options = ["--from", start, "--periods", 1, "--costs", feeds / "costs.toml", "--diagnoses", said]
    ours = command(*FLEETDX, "backtest", fleet / "fleet.toml", *options, stderr=subprocess.DEVNULL)
    peer = command(
        "sh", "-c", 'exec "$@" >"$0"', printed, sys.executable, "-B", feeds / "peer.py", fleet, start
    )
    scored = subprocess.check_output([sys.executable, feeds / "score.py", fleet / "truth.csv", said, start])
    share = json.loads(scored)["share"]
    best = min(json.loads(line[line.index("{") :])["share"] for line in printed.read_text().splitlines())
    return [
        share,
        best,
        ours.cpu,
        peer.cpu,
        ours.megabytes,
        peer.megabytes,
        share / best,
        ours.cpu / peer.cpu,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeds", type=Path, default=Path(__file__).parents[2] / "shared/feeds")
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3])
    options = parser.parse_args()
    headings = "share", "peer's", "CPU s", "peer's", "MB", "peer's", "cost ratio", "CPU ratio"
    table = Table("Cost as a share of letting things fail; the peer's is its best line", "fleet", *headings)
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        table.add("azure", *row(options.feeds, options.feeds / "azure", "2015-09-01", scratch))
        for seed in options.seeds:
            subprocess.run(
                [sys.executable, options.feeds / "simulate.py", scratch / "fleet", str(seed)], check=True
            )
            table.add(f"seed {seed}", *row(options.feeds, scratch / "fleet", "2026-01-01", scratch))


if __name__ == "__main__":
    main()
