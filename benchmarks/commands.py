"""`fleetdx diagnose` on a file, start-up included, beside a script of pandas and XGBoost.

Where the script would take minutes, it is timed on the first cases, and its time past start-up is scaled
to all of them. The table says on how many.
"""

import argparse
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks import contests, sets
from benchmarks.contests import Contest
from benchmarks.tables import Table
from benchmarks.timing import FLEETDX, Took, command

FEW = 10
RUNS_OF_A_FEW = 3
PEER_SECONDS = 6  # past start-up, and roughly

# XGBoost starts sooner where scikit-learn is not installed, so it is hidden.
SCRIPT = """
import sys
sys.modules["sklearn"] = None
from benchmarks.peer_diagnoses import diagnose_file
diagnose_file(*sys.argv[1:])
"""


def repeated(source: Path, cases: int, folder: Path) -> Path:
    """The file over and over, with new ids, which must be in its first column."""
    header, *lines = source.read_text().splitlines()
    with (path := folder / "cases.csv").open("w") as file:
        print(header, file=file)
        for at, line in enumerate(islice(cycle(lines), cases)):
            print(f"c{at},{line.partition(',')[2]}", file=file)
    return path


class Race:
    """The two commands on one set. They take turns on a few cases, which is nearly all start-up."""

    def __init__(self, contest: Contest, folder: Path) -> None:
        self.data, self._folder = contest.data, folder
        self._ours = (*FLEETDX, "diagnose", contest.model)
        self._theirs = (sys.executable, "-c", SCRIPT, contest.peer)
        cases = repeated(self.data.test, FEW, folder)
        turns = [(command(*self._ours, cases), command(*self._theirs, cases)) for _ in range(RUNS_OF_A_FEW)]
        self.few: tuple[Took, Took] = tuple(map(min, zip(*turns, strict=True)))

    def ours(self, size: int, source: Path) -> Took:
        return command(*self._ours, repeated(source, size, self._folder))

    def theirs(self, size: int, source: Path) -> tuple[Took, int]:
        """The script's time for this many cases, and how many it was timed on."""
        start, timed = self.few[1], min(size, 100)
        while True:
            took = command(*self._theirs, repeated(source, timed, self._folder))
            cpu, clock = max(took.cpu - start.cpu, 0.05), max(took.clock - start.clock, 0.05)
            if timed == size:
                return took, timed
            if cpu > PEER_SECONDS / 2:
                scale = size / timed
                return Took(start.cpu + cpu * scale, start.clock + clock * scale, took.megabytes), timed
            timed = min(size, int(timed * (20 if cpu < PEER_SECONDS / 20 else PEER_SECONDS / cpu)))


def compare(races: list[Race], size: int, blanked: bool) -> None:
    headings = "set", "fleetdx s", "MB", "xgboost s", "MB", "timed on", "times faster", "by the clock"
    gaps = ", a fifth of their readings blank" * blanked
    table = Table(f"CPU seconds and memory to diagnose a file of {size:,} cases{gaps}", *headings)
    for race in races:
        source = race.data.varied(gaps=blanked)
        timings = (*race.few, FEW) if size == FEW else (race.ours(size, source), *race.theirs(size, source))
        ours, theirs, timed = timings
        ratios = theirs.cpu / ours.cpu, theirs.clock / ours.clock
        table.add(race.data.name, ours.cpu, ours.megabytes, theirs.cpu, theirs.megabytes, timed, *ratios)
    table.close(last=2, worst=min)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--cases", nargs="*", type=int, default=[FEW, 200_000])
    parser.add_argument("--blanked", nargs="*", type=int, default=[200_000], help="cases with a fifth blank")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        races = [Race(contest, Path(folder)) for contest in contests.chosen(options)]
        for size in options.cases:
            compare(races, size, blanked=False)
        for size in options.blanked:
            compare(races, size, blanked=True)


if __name__ == "__main__":
    main()
