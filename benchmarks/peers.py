"""Fit LightGBM, XGBoost and a random forest for cost, and keep them for the other benchmarks.

Four folds, contiguous within each outcome, choose a peer's size, its rounds and a temperature.
Its verdict is the one of least expected cost.
"""

import argparse
import json
import pickle
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xgboost

from benchmarks import sets
from benchmarks.learners import LEARNERS
from fleetdx.domain.costs import DEFAULT_COSTS, Bill, Costs
from fleetdx.domain.names import Faults, clean_faults

FOLDS = 4
MOST_FAULTS_NAMED = 5
WORTH_A_CALL = 3000  # cases times trees
TEMPERATURES = np.geomspace(0.25, 4, 33)


@dataclass
class Features:
    """Numbers as they are, and a flag for each label. An unknown number is NaN."""

    numbers: list[str]
    labels: list[tuple[str, str]]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Features":
        readings = frame.drop(columns=list(sets.NOT_READINGS), errors="ignore")
        numbers = list(readings.select_dtypes(["number", "bool"]))
        texts = readings.drop(columns=numbers)
        return cls(numbers, [(name, label) for name in texts for label in texts[name].dropna().unique()])

    @cached_property
    def names(self) -> list[str]:
        return self.numbers + [name for name, _ in self.labels]

    def matrix(self, frame: pd.DataFrame) -> np.ndarray:
        texts = {name: frame[name].to_numpy(object, na_value=None) for name in dict(self.labels)}
        hot = [texts[name] == label for name, label in self.labels]
        return np.column_stack([frame[self.numbers].to_numpy(np.float32), *hot]).astype(np.float32)

    def rows(self, cases: list[dict]) -> np.ndarray:
        """The same from each case's readings."""
        rows = [
            [*map(readings.get, self.numbers)] + [readings.get(name) == label for name, label in self.labels]
            for readings in cases
        ]
        return np.array(rows, np.float32)


class Judgement(NamedTuple):
    verdicts: list[str]
    faults: list[Faults]
    expected_costs: np.ndarray
    probabilities: np.ndarray  # cases by faults, then ok


@dataclass
class Peer:
    """One model over the outcomes seen, or (`outcomes` is None) one for each fault."""

    features: Features
    faults: list[str]
    outcomes: np.ndarray | None  # outcomes by faults
    models: list
    temperature: float
    fit_seconds: float = 0.0

    def judge(self, predicted: np.ndarray, costs: Costs = DEFAULT_COSTS) -> "Judgement":
        """`predicted` is models by cases by classes."""
        tempered = _tempered(predicted, self.temperature)
        marginal = tempered[:, :, 1].T if self.outcomes is None else tempered[0] @ self.outcomes
        repair, miss, diagnose = np.array([costs.prices(fault) for fault in self.faults]).T
        ranks = np.argsort(np.argsort(-marginal, axis=1), axis=1)
        expected = [costs.diagnose + marginal @ diagnose]
        for count in range(min(MOST_FAULTS_NAMED, len(self.faults)) + 1):
            left = ranks >= count
            if self.outcomes is None:
                none_left = np.prod(1 - marginal * left, axis=1)
            else:
                none_left = (tempered[0] * (left @ self.outcomes.T == 0)).sum(axis=1)
            mistakes = np.where(left, marginal * (miss + diagnose), (1 - marginal) * repair).sum(axis=1)
            expected.append(mistakes + (1 - none_left) * costs.diagnose)
        counts = np.argmin(expected, axis=0) - 1
        named = [() for _ in counts]
        for case, fault in zip(*map(np.ndarray.tolist, np.nonzero(ranks < counts[:, None])), strict=True):
            named[case] += (self.faults[fault],)
        verdicts = np.array(["escalate", "ok", "repair"])[np.sign(counts) + 1].tolist()
        healthy = (
            np.prod(1 - marginal, axis=1)
            if self.outcomes is None
            else tempered[0] @ ~self.outcomes.any(axis=1)
        )
        return Judgement(verdicts, named, np.min(expected, axis=0), np.column_stack([marginal, healthy]))

    def explained(self, x: np.ndarray, whole: bool) -> tuple[np.ndarray, np.ndarray]:
        """What `judge` takes, and the contributions to each case's likeliest class, with the bias last.

        The `whole` way explains every class in one call, whose sums are the margins. The other way predicts
        first, and then explains each case with the trees of its own class alone.
        """
        if whole:
            ready = self.models[0].ready(x)
            every = np.array([model.explain(ready) for model in self.models])
            predicted = _from_margins(every.sum(axis=3))
            every = every.swapaxes(0, 1).reshape(len(x), -1, every.shape[3])
            return predicted, every[np.arange(len(x)), self._leaders(predicted) % every.shape[1]]
        predicted = np.array([model.predict(x) for model in self.models])
        leaders, moved = self._leaders(predicted), np.empty((len(x), x.shape[1] + 1), np.float32)
        for leader in np.unique(leaders).tolist():
            model, cases = self.by_class[leader], leaders == leader
            moved[cases] = model.explain(model.ready(x[cases]))[:, 0]
        return predicted, moved

    def _leaders(self, predicted: np.ndarray) -> np.ndarray:
        return predicted[:, :, 1].argmax(axis=0) if self.outcomes is None else predicted[0].argmax(axis=1)

    @cached_property
    def by_class(self) -> list:
        """For XGBoost: a model of each class's trees alone. A model of two classes has one set of trees."""
        if self.outcomes is None or len(self.outcomes) == 2:
            return self.models * (1 if self.outcomes is None else 2)
        saved = json.loads(self.models[0].booster.save_raw("json"))
        learner, alone = saved["learner"], []
        grown = learner["gradient_booster"]["model"]
        trees, classes = grown["trees"], grown["tree_info"]
        learner["learner_model_param"] |= {"num_class": "0", "base_score": "[0]"}
        learner["objective"] = {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}}
        for at in range(len(self.outcomes)):
            kept = [tree for tree, of in zip(trees, classes, strict=True) if of == at]
            grown["trees"] = [tree | {"id": number} for number, tree in enumerate(kept)]
            grown |= {"tree_info": [0] * len(kept), "iteration_indptr": [*range(len(kept) + 1)]}
            grown["gbtree_model_param"]["num_trees"] = str(len(kept))
            booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(json.dumps(saved).encode()))
            alone.append(replace(self.models[0], booster=booster))
        return alone

    def is_quicker_whole(self, cases: int) -> bool:
        """One set of trees is, and so are a few cases, for which a call for each class does not pay."""
        one_set = self.outcomes is not None and len(self.outcomes) == 2
        return one_set or cases * max(model.rounds for model in self.models) < WORTH_A_CALL

    def bill(self, test: Path, costs: Costs = DEFAULT_COSTS) -> Bill:
        frame = read(test)
        x = self.features.matrix(frame)
        found = self.judge(np.array([model.predict(x) for model in self.models]), costs)
        return costs.total(zip(found.verdicts, found.faults, truths(frame), strict=True))


def read(path: Path, **options) -> pd.DataFrame:
    texts = {"case_id": str, "faults": str}
    return pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=[""], **options)


def truths(frame: pd.DataFrame) -> list[Faults]:
    return [clean_faults([cell]) for cell in frame["faults"]]


def fit(learner: str, frame: pd.DataFrame, *, per_fault: bool = False, gaps: bool = False) -> Peer:
    """With `gaps` it also learns from two copies of the history with a fifth of the readings blanked."""
    started = time.process_time()
    features, real = Features.of(frame), truths(frame)
    x, faults, outcomes = features.matrix(frame), sorted(set().union(*real)), sorted(set(real))
    y = np.array([outcomes.index(outcome) for outcome in real])
    members = np.array([[fault in outcome for fault in faults] for outcome in outcomes], float)
    targets, classes = (members[y].T.astype(int), 2) if per_fault else (y[None], len(outcomes))
    by_outcome = pd.Series(y).groupby(y)
    folds = (by_outcome.cumcount() * FOLDS // by_outcome.transform("size")).to_numpy()
    if gaps:
        x = np.vstack([x, *(features.matrix(sets.blanked(frame, seed)) for seed in (1, 2))])
        targets, folds = np.tile(targets, 3), np.tile(folds, 3)
    kind = LEARNERS[learner]
    trials = [_trial(kind, x, targets, classes, size, folds) for size in kind.sizes(len(x))]
    _, size, rounds, temperature = min(trials)
    models = [kind.fit(x, target, classes, size, n) for target, n in zip(targets, rounds, strict=True)]
    seconds = time.process_time() - started
    return Peer(features, faults, None if per_fault else members, models, temperature, seconds)


def fitted(learner: str, data: sets.DataSet, gaps: bool = False) -> list[Peer]:
    """The peer over outcomes and, where cases have several faults, the one with a model for each fault."""

    def both() -> list[Peer]:
        frame = read(data.train)
        cells = (
            pd.read_csv(file, usecols=["faults"], dtype=str)["faults"] for file in data.folder.glob("*.csv")
        )
        several = learner != "forest" and any(column.str.contains("+", regex=False).any() for column in cells)
        return [
            fit(learner, frame, per_fault=per_fault, gaps=gaps) for per_fault in [False, True][: 1 + several]
        ]

    return _kept(data.cached(f"{learner}{'-gaps' * gaps}.pickle"), both)


def best(
    learner: str,
    data: sets.DataSet,
    test: Path | None = None,
    costs: Costs = DEFAULT_COSTS,
    gaps: bool = False,
) -> Peer:
    """The cheaper of `fitted` on the test file, which flatters the peer."""
    return min(fitted(learner, data, gaps), key=lambda peer: peer.bill(test or data.test, costs).excess)


def _trial(kind, x, targets, classes, size, folds) -> tuple[float, int, list[int], float]:
    held_out = np.zeros((len(targets), len(x), classes))
    rounds = np.zeros(len(targets))
    for inside in (folds != fold for fold in range(FOLDS)):
        for index, y in enumerate(targets):
            model = kind.fit(x[inside], y[inside], classes, size, held_out=(x[~inside], y[~inside]))
            held_out[index, ~inside] = model.predict(x[~inside])
            rounds[index] += model.rounds / FOLDS
    loss, temperature = min(
        (-np.log(np.take_along_axis(_tempered(held_out, t), targets[..., None], 2)).mean(), t)
        for t in TEMPERATURES
    )
    return loss, size, np.ceil(rounds).astype(int).tolist(), temperature


def _from_margins(margins: np.ndarray) -> np.ndarray:
    if margins.shape[-1] == 1:
        margins = np.concatenate([np.zeros_like(margins), margins], axis=-1)
    raised = np.exp(margins - margins.max(axis=-1, keepdims=True))
    return raised / raised.sum(axis=-1, keepdims=True)


def _tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    raised = np.maximum(probabilities, 1e-6) ** (1 / temperature)
    return raised / raised.sum(axis=-1, keepdims=True)


def _kept(path: Path, make: Callable[[], list[Peer]]) -> list[Peer]:
    if not path.exists():
        print(f"fitting {path.stem}", file=sys.stderr)
        partial = path.with_suffix(".partial")
        partial.write_bytes(pickle.dumps(make()))
        partial.replace(path)
    return pickle.loads(path.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--peers", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    options = parser.parse_args()
    for data in sets.chosen(options):
        for learner in options.peers:
            peer = best(learner, data)
            share = peer.bill(data.test).cost_share
            print(
                f"{data.name:<12}{learner:<10}cost_share {share:.3f}, fitted in {peer.fit_seconds:.1f} CPU s"
            )


if __name__ == "__main__":
    from benchmarks import peers  # so that the pickles name this module, and not __main__

    peers.main()
