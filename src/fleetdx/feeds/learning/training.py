"""Training a feed's model: choose the summaries, learn the tables on them, and choose when to act."""

from dataclasses import dataclass
from dataclasses import replace as changed
from math import inf
from typing import Literal

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.domain.progress import Progress
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.looks import LookRecipe, SummaryKind, Timing
from fleetdx.engine.model.model import Model
from fleetdx.engine.model.options import TrainSettings
from fleetdx.evaluation.difference import Difference
from fleetdx.evaluation.verdicts import excess_costs
from fleetdx.feeds.learning.examples import LookSample, folds_of, full_recipe, sample_looks
from fleetdx.feeds.learning.fleet_past import FleetPast
from fleetdx.feeds.learning.timing import Suspicions, best_timing, episode_costs, suspicions
from fleetdx.feeds.looks.context import context_names
from fleetdx.feeds.looks.summaries import summaries_of
from fleetdx.training.train import Training, train

# Boosted rows are surer than looks bear out, and order needless repairs.
_SETTINGS = TrainSettings("minimised", "exclusive", tables=32)
_QUICK = TrainSettings("minimised", "exclusive", tables=8)
_QUICK_LOOKS = 6000
# The first stays unless another costs less beyond noise.
_CANDIDATES: list[list[SummaryKind]] = [
    ["shift", "scatter", "level", "codes", "ages"],
    ["shift", "scatter", "level", "jitter", "codes", "ages"],
    ["shift", "codes", "ages"],
    ["level", "codes", "ages"],
]


@dataclass(frozen=True)
class FeedTraining:
    """`held_out` is what the models of the folds made of the looks that they had not seen."""

    training: Training
    held_out: list[Suspicions]
    timing: Timing

    def costs_by_asset(self, past: FleetPast, costs: Costs, since: float = -inf) -> Floats:
        return episode_costs(past, self.held_out, costs, self.timing, since)


def train_feed(past: FleetPast, costs: Costs, progress: Progress) -> FeedTraining:
    progress(0.0, "summarising each asset's past")
    rng, recipe = np.random.default_rng(0), full_recipe(past)
    sample = sample_looks(past, recipe, rng)
    fixed = {name for asset in past.assets for name in asset.past.fixed}
    progress(0.15, "choosing summaries by held-out cost")
    recipe = _chosen(recipe, sample, fixed, costs, rng)
    training = _trained(
        sample, recipe, fixed, costs, _SETTINGS, "plain", lambda share, step: progress(0.3 + share / 2, step)
    )

    progress(0.8, "choosing when to act")
    held_out, folds = list[Suspicions](), folds_of(past)
    for fold, model in training.fold_models.items():
        unseen = [
            asset.judged[of_asset[asset.judged] == fold]
            for asset, of_asset in zip(past.assets, folds, strict=True)
        ]
        held_out += suspicions(past, recipe, Diagnoser(model, costs), unseen)
    timing = best_timing(past, held_out, costs)
    sensors = {summary.name: summary.sensor for summary in summaries_of(recipe)}
    model = _for_looks(training.model, replace(recipe, sensors=sensors, timing=timing), past)
    return FeedTraining(changed(training, model=model), held_out, timing)


def _chosen(
    recipe: LookRecipe, sample: LookSample, fixed: set[str], costs: Costs, rng: np.random.Generator
) -> LookRecipe:
    """More summaries can hurt, so small models try a few sets of them on a part of the sample."""
    rows = np.flatnonzero(rng.random(len(sample.fold)) < _QUICK_LOOKS / len(sample.fold))
    part = LookSample(sample.history.take(rows), np.ones(len(rows)), sample.fold[rows])
    recipes = [replace(recipe, kinds=kinds) for kinds in _CANDIDATES]
    excess = [
        excess_costs(costs, _trained(part, one, fixed, costs, _QUICK).held_out, part.history.faults)
        for one in recipes
    ]
    savings = [Difference.of(excess[0] - other, part.stands_for) for other in excess]
    return recipes[int(np.argmax([saving.total - saving.noise for saving in savings]))]


def _trained(
    sample: LookSample,
    recipe: LookRecipe,
    fixed: set[str],
    costs: Costs,
    settings: TrainSettings,
    usual: Literal["plain"] | None = None,
    progress: Progress | None = None,
) -> Training:
    """The latest raw readings are there for people.

    A model learns from the summaries and the fixed readings.
    """
    used = fixed | {summary.name for summary in summaries_of(recipe)}
    unused = [name for name in sample.history.batch.names if name not in used]
    settings = replace(settings, ignore=unused, keep=sorted(used - fixed))
    trained = train(
        sample.history,
        costs,
        settings,
        stands_for=sample.stands_for,
        fold=sample.fold,
        usual=usual,
        progress=progress,
    )
    notes = {name: note for name, note in trained.columns.items() if name in used}
    return changed(trained, columns=notes)


def _for_looks(model: Model, recipe: LookRecipe, past: FleetPast) -> Model:
    """Its timing was priced without the guards of a single case, which would fire on one look in hundreds."""
    marks = {mark for asset in past.assets for seen in asset.past.log.marks for mark in seen}
    known = {mark.partition(" = ")[0] for mark in marks}
    return replace(
        model,
        looks=recipe,
        fit=replace(model.fit, new_fault=None, least_known=(0.0, 0.0)),
        beats_people=True,
        ignored=sorted({*model.ignored, *known, *context_names(recipe)}),
        settings=replace(model.settings, ignore=[], keep=[]),
    )
