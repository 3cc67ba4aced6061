"""What each rule of the learner buys: the cost with it switched off, over the cost with it on.

Only the training files are read. Each is cut into three folds, and each fold is diagnosed by a model of the
other two, with a seed of its own. A ratio above 1 means that the rule pays. Its noise is two standard errors
over the sets.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from benchmarks import sets
from benchmarks.tables import Table
from fleetdx.domain.batch import History
from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import TrainSettings
from fleetdx.engine.readings.evidence import Evidence
from fleetdx.evaluation.evaluate import evaluate
from fleetdx.formats.history import read_history
from fleetdx.training import preparation, relations, selection
from fleetdx.training.folds import folds
from fleetdx.training.learners import kinds
from fleetdx.training.slopes import Spread
from fleetdx.training.train import train
from fleetdx.training.tuning import Blending, Choosing, Expecting

FOLDS = 3


class Rule(NamedTuple):
    """How to switch it off: attributes to set in training, or a change to the trained model."""

    patches: tuple[tuple[object, str, object], ...] = ()
    changed: Callable[[Model], Model] = lambda model: model
    relearn: bool = False  # the patches change what a learner makes of the same cases


def _without(kind: str) -> Rule:
    return Rule(((kinds, "BLEND", tuple(other for other in kinds.BLEND if other != kind)),))


def _fit(**changes: object) -> Rule:
    return Rule(changed=lambda model: replace(model, fit=replace(model.fit, **changes)))


RULES = {
    **{kind: _without(kind) for kind in kinds.BLEND},
    "relations": Rule(((relations, "find_relations", lambda *_: []),)),
    "discriminants": Rule(((Spread, "discriminants", lambda _: ()),)),
    "telling_blanks": Rule(
        ((preparation, "telling_blanks", lambda sample: sample.telling_blanks),), relearn=True
    ),
    "expect_gaps": Rule(((Expecting, "gaps", 0.0),), relearn=True),
    "toward_equal": Rule(((Blending, "toward_equal", 0.0),)),
    "skill": Rule(((selection, "shows_skill", lambda *_: True),)),
    "doubles": Rule(((Expecting, "doubles", 0.0),)),
    "per_fault": Rule(((Choosing, "most_faults", 0),)),
    "new_fault": _fit(new_fault=None),
    "least_known": _fit(least_known=(0.0, 0.0)),
    "novelty": Rule(changed=lambda model: replace(model, usual=None)),
}


class Split:
    """One history to train on. A learner is run once on the same cases, whichever rule is off."""

    def __init__(self, history: History, seed: int) -> None:
        self._history, self._settings, self._learned = history, TrainSettings(seed=seed), {}
        self._usual = self._trained(Rule())

    def diagnoser(self, rule: Rule) -> Diagnoser:
        return Diagnoser(rule.changed(self._trained(rule) if rule.patches else self._usual))

    def _trained(self, rule: Rule) -> Model:
        with ExitStack() as stack:
            for change in rule.patches:
                stack.enter_context(patch.object(*change))
            stack.enter_context(self._remembering({} if rule.relearn else self._learned))
            return train(self._history, settings=self._settings).model

    @contextmanager
    def _remembering(self, learned: dict) -> Iterator[None]:
        def once(kind, learner):
            def learn(sample, tables, _):
                if (asked := (kind, tables, hash(sample.bins.tobytes()))) not in learned:
                    learned[asked] = learner(sample, tables, np.random.default_rng(self._settings.seed))
                return learned[asked]

            return learn

        with patch.dict(kinds.LEARNERS, {kind: once(kind, one) for kind, one in kinds.LEARNERS.items()}):
            yield


def costs(history: History, rules: dict[str, Rule], seed: int) -> np.ndarray:
    """Rules by two: the cost share as the cases are, and with a fifth of their readings blanked."""
    fold, shares = folds(history, FOLDS), np.zeros((len(rules), 2))
    for at in range(FOLDS):
        split = Split(history.take(np.flatnonzero(fold != at)), seed * FOLDS + at)
        test = history.take(np.flatnonzero(fold == at))
        for of_rule, rule in zip(shares, rules.values(), strict=True):
            diagnoser = split.diagnoser(rule)
            whole = diagnoser.evidence(test.batch)
            lost = np.random.default_rng(at).random(whole.values.shape) < 0.2
            for column, evidence in enumerate((whole, Evidence(np.where(lost, np.nan, whole.values)))):
                judged = diagnoser.judge(evidence)
                bill = DEFAULT_COSTS.total(zip(judged.verdicts, judged.faults, test.faults, strict=True))
                of_rule[column] += bill.cost_share / FOLDS
    return shares


def escalated(history: History, rules: dict[str, Rule], most: int) -> np.ndarray:
    """By rule: the share of a fault's cases that are escalated when training has none of it."""
    faults, shares = sorted({fault for faults in history.faults for fault in faults}), []
    for seed, fault in enumerate(faults[:: -(-len(faults) // most)]):
        has = np.array([fault in faults for faults in history.faults])
        split, new = Split(history.take(np.flatnonzero(~has)), seed), history.take(np.flatnonzero(has))
        verdicts = [split.diagnoser(rule).diagnose(new.batch).verdicts for rule in rules.values()]
        shares.append([said.count("escalate") / len(new) for said in verdicts])
    return np.mean(shares, axis=0)


def on_pairs(fleet: Path, rules: dict[str, Rule], most: int) -> list[float]:
    """By rule: the cost share on cases of two faults, of which the history has none."""
    split, pairs = Split(_thinned(fleet / "train.csv", most), 0), read_history(fleet / "pairs.csv")
    return [evaluate(split.diagnoser(rule), pairs, misdiagnoses=0).cost_share for rule in rules.values()]


def _thinned(file: Path, most: int) -> History:
    history = read_history(file).confirmed()
    return history.take(np.arange(0, len(history), -(-len(history) // most)))


def _ratio(logs: list[float]) -> str:
    noise = 2 * stdev(logs) / len(logs) ** 0.5 if len(logs) > 1 else np.nan
    return f"{np.exp(fmean(logs)):.3f} ± {noise:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets.add_options(parser)
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES))
    parser.add_argument("--seeds", type=int, default=1, help="how often to repeat the three folds")
    parser.add_argument("--cases", type=int, default=3000, help="thin a longer history to at most this many")
    parser.add_argument("--left-out-sets", nargs="*", default=["steel", "soybean"], metavar="NAME")
    parser.add_argument("--faults", type=int, default=7, help="leave out at most this many faults a set")
    parser.add_argument("--fleet", type=Path, help="a simulated data set that also has pairs.csv")
    options = parser.parse_args()
    rules = {"": Rule(), **{name: RULES[name] for name in options.rules}}
    ratios, caught = {}, []
    for data in sets.chosen(options):
        history = _thinned(data.train, options.cases)
        shares = np.mean([costs(history, rules, seed) for seed in range(options.seeds)], axis=0)
        print(data.name, *shares[0].round(3), file=sys.stderr)
        ratios[data.name] = np.log((shares + 0.01) / (shares[0] + 0.01))
        if data.name in options.left_out_sets:
            caught.append(escalated(history, rules, options.faults))
    new_faults = np.mean(caught, axis=0) if caught else np.full(len(rules), np.nan)
    pairs = on_pairs(options.fleet, rules, options.cases) if options.fleet else [np.nan] * len(rules)
    headings = "cost", "blanked", "new fault escalated", "cost share on pairs", "set that moves most"
    table = Table("Cost with each rule off, over the cost with it on", "rule", *headings)
    for at, name in enumerate(rules):
        plain, blanked = np.array([logs[at] for logs in ratios.values()]).T.tolist()
        moved = int(np.argmax(np.abs(plain)))
        most = f"{list(ratios)[moved]} {np.exp(plain[moved]):.2f}"
        table.add(name or "(none)", _ratio(plain), _ratio(blanked), float(new_faults[at]), pairs[at], most)


if __name__ == "__main__":
    main()
