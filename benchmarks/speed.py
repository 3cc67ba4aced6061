"""The Python interface beside XGBoost and LightGBM: batches, single cases and training.

fleetdx gives verdicts, probabilities and whys. Unless it writes JSON, a peer is timed only up to its
array of contributions: XGBoost's `approx_contribs`, LightGBM's `pred_contrib`.
"""

import argparse
from functools import partial

import msgspec

import fleetdx
from benchmarks import peer_diagnoses, peers, sets
from benchmarks.sets import DataSet
from benchmarks.tables import Table
from benchmarks.timing import Took, once, per_case

BATCH = 5000
SLOW_BATCH = 200  # enough for LightGBM, whose explanations gain nothing from more
SINGLES = 200


class Entrants:
    """The default model and the tuned peers of one set, and its test cases as a frame."""

    def __init__(self, data: DataSet) -> None:
        self.data, self.xgboost, self.lightgbm = (
            data,
            peers.best("xgboost", data),
            peers.best("lightgbm", data),
        )
        self.model = fleetdx.train(data.train)
        cases = peers.read(data.test).drop(columns="faults")
        self.frame = cases.sample(BATCH, replace=len(cases) < BATCH, random_state=0, ignore_index=True).copy()
        self.theirs = self.frame[: self.xgboost.most_cases]


def batches(entrants: list[Entrants]) -> None:
    rivals = "xgboost", "lightgbm"
    table = _rates(f"Cases per CPU second, a frame of {BATCH:,} with the why", *rivals)
    for e in entrants:
        few = e.frame[:SLOW_BATCH]
        ours = per_case(lambda e=e: e.model.diagnose(e.frame).verdicts, BATCH)
        xgboost = per_case(
            lambda e=e: e.xgboost.contributions(e.xgboost.features.matrix(e.theirs)), len(e.theirs)
        )
        x = e.lightgbm.features.matrix(few)
        _add(table, e, ours, xgboost, per_case(lambda e=e, x=x: e.lightgbm.contributions(x), SLOW_BATCH))
    table.close(last=2 * len(rivals))


def json(entrants: list[Entrants]) -> None:
    table, encode = (
        _rates("Cases per CPU second, a frame to JSON Lines", "xgboost"),
        msgspec.json.Encoder().encode_lines,
    )

    def theirs(e: Entrants) -> bytes:
        ids, x = e.theirs["case_id"].tolist(), e.xgboost.features.matrix(e.theirs)
        return encode(peer_diagnoses.diagnose(e.xgboost, ids, x))

    for e in entrants:
        ours = per_case(lambda e=e: e.model.diagnose(e.frame).to_json_lines(), BATCH)
        _add(table, e, ours, per_case(lambda e=e: theirs(e), len(e.theirs)))
    table.close(last=2)


def singles(entrants: list[Entrants]) -> None:
    table = _rates("Cases per CPU second, one dict at a time", "the faster peer")

    def theirs(peer: peers.Peer, rows: list[dict]) -> Took:
        return per_case(lambda: [peer.contributions(peer.features.rows([row])) for row in rows], SINGLES)

    for e in entrants:
        rows = e.frame[:SINGLES].to_dict("records")
        ours = per_case(lambda e=e, rows=rows: list(map(e.model.diagnose, rows)), SINGLES)
        _add(table, e, ours, min(theirs(e.xgboost, rows), theirs(e.lightgbm, rows)))
    table.close(last=2)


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
    table.close(last=2)


def _rates(title: str, *rivals: str) -> Table:
    ratios = (heading for rival in rivals for heading in (f"times {rival}", "by the clock"))
    return Table(title, "set", "fleetdx", *rivals, *ratios)


def _add(table: Table, entrants: Entrants, ours: Took, *theirs: Took) -> None:
    ratios = (ratio for rival in theirs for ratio in (rival.cpu / ours.cpu, rival.clock / ours.clock))
    table.add(entrants.data.name, *(1 / took.cpu for took in (ours, *theirs)), *ratios)


FIGURES = {figure.__name__: figure for figure in (batches, json, singles, training)}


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
