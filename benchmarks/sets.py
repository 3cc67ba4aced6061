"""Data sets: folders that hold a `train.csv` and a `test.csv` in the history format."""

import argparse
import hashlib
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fleetdx.domain.names import spell_faults

NOT_READINGS = ("case_id", "faults", "asset", "time")
VARIED = 10_000  # as many as `fleetdx diagnose` takes at a time


@dataclass(frozen=True)
class DataSet:
    folder: Path
    cache: Path  # for what is slow to make and does not depend on fleetdx

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def train(self) -> Path:
        return self.folder / "train.csv"

    @property
    def test(self) -> Path:
        return self.folder / "test.csv"

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(self.train.read_bytes() + self.test.read_bytes()).hexdigest()[:8]

    def cached(self, what: str) -> Path:
        self.cache.mkdir(parents=True, exist_ok=True)
        return self.cache / f"{self.name}-{self._digest}-{what}"

    def blanked(self) -> Path:
        """The test file with a fifth of its readings blanked."""
        path = self.cached("blanked-0.2.csv")
        if not path.exists():
            blanked(pd.read_csv(self.test, dtype=str, keep_default_na=False), 0).to_csv(path, index=False)
        return path

    def varied(self, gaps: bool = False) -> Path:
        """`VARIED` cases to time, in random order. With `gaps`, a fifth of their readings are blank.

        Copies of one case would flatter fleetdx, which takes like cases through a tree together. So where the
        test file is short, each further case is one of its own with a third of the readings of another that
        has the same faults.
        """
        path, rng = self.cached(f"varied{'-gaps' * gaps}.csv"), np.random.default_rng(0)
        if not path.exists():
            real = pd.read_csv(self.test, dtype=str, keep_default_na=False)
            more = real.sample(max(VARIED - len(real), 0), replace=True, random_state=0, ignore_index=True)
            more = more.sort_values("faults", kind="stable", ignore_index=True)
            crossed = (rng.random(more.shape) < 1 / 3) & ~more.columns.isin(NOT_READINGS)
            crossed &= (more["faults"] == more["faults"].shift()).to_numpy(bool)[:, None]
            more = more.mask(crossed, more.shift())
            cases = pd.concat([real, more]).sample(VARIED, random_state=0, ignore_index=True)
            cases["case_id"] = [f"c{at}" for at in range(VARIED)]
            (blanked(cases, 0) if gaps else cases).to_csv(path, index=False)
        return path


def blanked(cells: pd.DataFrame, seed: int) -> pd.DataFrame:
    """With a fifth of the readings blanked at random."""
    hidden = np.random.default_rng(seed).random(cells.shape) < 0.2
    return cells.mask(hidden & ~cells.columns.isin(NOT_READINGS))


def simulated(cache: Path) -> DataSet:
    """The demo's fleet, with a flag for each code so that the peers can read it."""
    from fleetdx.demo.fleet import Fleet

    data = DataSet(cache / "simulated", cache)
    data.folder.mkdir(parents=True, exist_ok=True)
    rows = [
        {
            "case_id": case.case_id,
            "faults": spell_faults(faults),
            **case.readings,
            "codes": "+".join(case.codes or ()),
        }
        for case, faults in Fleet(seed=0).cases(12_000)
    ]
    frame = pd.DataFrame(rows).replace({True: 1, False: 0})
    frame = frame.join(frame.pop("codes").str.get_dummies("+").drop(columns="", errors="ignore")).sample(
        frac=1, random_state=0
    )
    frame[:8000].to_csv(data.train, index=False)
    frame[8000:].to_csv(data.test, index=False)
    return data


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder of data sets")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="only these data sets")
    parser.add_argument("--simulated", action="store_true", help="add the demo's simulated fleet to the sets")
    parser.add_argument(
        "--cache",
        type=Path,
        help="a folder of your own, in which fitted peers are kept between runs as pickles",
    )


def chosen(options: argparse.Namespace) -> list[DataSet]:
    if options.cache is None:
        options.scratch = tempfile.TemporaryDirectory()
        options.cache = Path(options.scratch.name, "cache")
    folders = sorted(path.parent for path in options.data.glob("*/train.csv"))
    found = [DataSet(f, options.cache) for f in folders if not options.sets or f.name in options.sets]
    if not found:
        raise SystemExit(f"{options.data} has no such folder with a train.csv")
    return [*found, simulated(options.cache)] if options.simulated else found
