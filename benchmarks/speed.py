"""The Python interface beside XGBoost and LightGBM: batches, unknown readings, single cases and training.

fleetdx gives verdicts, probabilities and whys. Unless it writes JSON, a peer is timed only up to its
probabilities and its array of contributions: XGBoost's `approx_contribs`, LightGBM's `pred_contrib`. XGBoost
need explain only the class that it names, and is timed in whichever way is quicker.
"""

import argparse
from functools import cached_property, partial

import msgspec
import numpy as np
import pandas as pd

import fleetdx
from benchmarks import peer_diagnoses, peers, sets
from benchmarks.contests import Contest
from benchmarks.sets import DataSet
from benchmarks.tables import Table
from benchmarks.timing import Took, once, per_case
from fleetdx.formats.history import read_cases

BATCH = 5000
SINGLES = 100


class Entrants:
    """The default model and the tuned peers of one set, and its test cases as a frame."""

    def __init__(self, data: DataSet) -> None:
        self.data, self.model = data, fleetdx.load(Contest(data).model)
        self.frame = peers.read(data.varied(), nrows=BATCH).drop(columns="faults").copy()

    @cached_property
    def xgboost(self) -> peers.Peer:
        return peers.best("xgboost", self.data)

    @cached_property
    def lightgbm(self) -> peers.Peer:
        return peers.best("lightgbm", self.data)

    def ours(self, frame: pd.DataFrame) -> Took:
        return per_case(lambda: self.model.diagnose(frame).verdicts, len(frame))

    def theirs(self) -> Took:
        peer = self.xgboost
        return per_case(
            lambda: peer.explained(peer.features.matrix(self.frame), peer.is_quicker_whole(BATCH)), BATCH
        )


def batches(entrants: list[Entrants]) -> None:
    table = _rates(f"Cases per CPU second, a frame of {BATCH:,} with the why", "xgboost")
    for e in entrants:
        _add(table, e, e.ours(e.frame), e.theirs())
    table.close(last=2, worst=min)


def blanks(entrants: list[Entrants]) -> None:
    title = "Times slower with readings blanked at random, for the engine on a batch with the why"
    table = Table(title, "set", "cases per CPU s with none", "a fifth", "half")
    for e in entrants:
        chances = np.random.default_rng(0).random(e.frame.shape) + e.frame.columns.isin(sets.NOT_READINGS)
        blanked = (next(read_cases(e.frame.mask(chances < share))) for share in (0, 0.2, 0.5))
        none, *some = (per_case(partial(e.model.diagnoser.diagnose, batch), BATCH).cpu for batch in blanked)
        table.add(e.data.name, 1 / none, *(took / none for took in some))
    table.close(last=2, worst=max)


def json(entrants: list[Entrants]) -> None:
    table = _rates("Cases per CPU second, a frame to JSON Lines", "xgboost")

    def theirs(e: Entrants) -> bytes:
        ids, x = e.frame["case_id"].tolist(), e.xgboost.features.matrix(e.frame)
        return msgspec.json.Encoder().encode_lines(peer_diagnoses.diagnose(e.xgboost, ids, x))

    for e in entrants:
        ours = per_case(lambda e=e: e.model.diagnose(e.frame).to_json_lines(), BATCH)
        _add(table, e, ours, per_case(partial(theirs, e), BATCH))
    table.close(last=2, worst=min)


def singles(entrants: list[Entrants]) -> None:
    table = _rates("Cases per CPU second, one dict at a time", "the fastest peer")

    def theirs(rows: list[dict], peer: peers.Peer, whole: bool) -> Took:
        return per_case(lambda: [peer.explained(peer.features.rows([row]), whole) for row in rows], SINGLES)

    for e in entrants:
        rows = e.frame[:SINGLES].to_dict("records")
        ours = per_case(lambda e=e, rows=rows: list(map(e.model.diagnose, rows)), SINGLES)
        ways = (e.xgboost, True), (e.xgboost, False), (e.lightgbm, True)
        _add(table, e, ours, min(theirs(rows, *way) for way in ways))
    table.close(last=2, worst=min)


def training(entrants: list[Entrants]) -> None:
    title = "CPU seconds to train on a frame, folds included"
    table = Table(title, "set", "fleetdx", "lightgbm", "times faster", "by the clock")
    for e in entrants:
        frame, per_fault = peers.read(e.data.train), e.lightgbm.outcomes is None
        ours, theirs = (
            once(partial(fleetdx.train, frame)),
            once(partial(peers.fit, "lightgbm", frame, per_fault=per_fault)),
        )
        table.add(e.data.name, ours.cpu, theirs.cpu, theirs.cpu / ours.cpu, theirs.clock / ours.clock)
    table.close(last=2, worst=min)


def _rates(title: str, rival: str) -> Table:
    return Table(title, "set", "fleetdx", rival, "times faster", "by the clock")


def _add(table: Table, entrants: Entrants, ours: Took, theirs: Took) -> None:
    ratios = theirs.cpu / ours.cpu, theirs.clock / ours.clock
    table.add(entrants.data.name, 1 / ours.cpu, 1 / theirs.cpu, *ratios)


FIGURES = {figure.__name__: figure for figure in (batches, blanks, json, singles, training)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=list(FIGURES))
    options = parser.parse_args()
    entrants = list(map(Entrants, sets.chosen(options)))
    for figure in options.figures:
        FIGURES[figure](entrants)


if __name__ == "__main__":
    main()
