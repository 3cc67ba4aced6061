"""What the worker's and `serve`'s benchmarks share: a set's model, peer and messages, and the timing."""

import argparse
import hashlib
import pickle
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count, cycle, islice
from pathlib import Path

from msgspec.structs import replace

import fleetdx
from benchmarks import peers, sets
from benchmarks.timing import Took
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.messages import encode
from fleetdx.formats.history import read_cases
from fleetdx.formats.models import read_model
from fleetdx.ledger import Ledger
from fleetdx.rebuilds.releases import Releases
from tests.commands import Commands

SECONDS = 1.0  # of CPU time, that a contender is timed for at least
MOST_BYTES = 60 * 10**6  # of messages in one round
MOST_CASES = 80_000
FIRST_CASES = 50


class Contest:
    def __init__(self, data: sets.DataSet) -> None:
        self.data, self.name = data, data.name
        self._cases = [case for batch in read_cases(data.varied()) for case in batch.cases()]
        self._numbers = count()

    @cached_property
    def model(self) -> Path:
        """The default model, which is kept until fleetdx's source changes."""
        source = b"".join(map(Path.read_bytes, sorted(Path(fleetdx.__file__).parent.rglob("*.py"))))
        path = self.data.cached(f"fleetdx-{hashlib.sha256(source).hexdigest()[:8]}.model").resolve()
        if not path.exists():
            Commands(path.parent).run("train", self.data.train.resolve(), "-o", path)
        return path

    @cached_property
    def peer(self) -> Path:
        path = self.data.cached("xgboost-best.pickle").resolve()
        peer = peers.best("xgboost", self.data)
        _ = peer.by_class  # so that the peer does not slice its trees as it starts
        path.write_bytes(pickle.dumps(peer))
        return path

    def install(self, url: str) -> None:
        with Ledger.open(url) as ledger:
            Releases(ledger, DEFAULT_COSTS).install(read_model(self.model))

    def messages(self, size: int) -> list[tuple[bytes, bytes]]:
        """The varied cases, repeated under ids that have not been used, each with its key."""
        named = (replace(c, case_id=f"case-{next(self._numbers)}") for c in islice(cycle(self._cases), size))
        return [(case.case_id.encode(), encode(case)) for case in named]

    def rates(self, work: Callable[[list[tuple[bytes, bytes]]], Took], unit: int) -> tuple[float, float]:
        """Cases per CPU second, and per second of the clock, in the first round that is long enough.

        The contender must have been warmed up. A round of over `unit` cases is a multiple of it.
        """
        most = min(MOST_BYTES // len(self.messages(1)[0][1]), MOST_CASES)
        size = FIRST_CASES
        while (took := work(self.messages(size))).cpu < SECONDS and size < most:
            wanted = min(size * 2 * SECONDS / max(took.cpu, 0.01), most)
            size = -int(-wanted // unit) * unit if wanted > unit else int(wanted)
        return size / took.cpu, size / took.clock


def add_options(parser: argparse.ArgumentParser, ledger: str) -> None:
    sets.add_options(parser)
    parser.add_argument("--ledger", choices=["postgresql", "sqlite"], default=ledger)


def chosen(options: argparse.Namespace) -> Iterator[Contest]:
    return map(Contest, sets.chosen(options))
