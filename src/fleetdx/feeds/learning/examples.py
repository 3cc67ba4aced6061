"""From a fleet's past to an ordinary history: the recipe for its summaries, and a sample of its looks."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from msgspec import structs

from fleetdx.domain.batch import Floats, History
from fleetdx.domain.names import Faults
from fleetdx.engine.compiled import Ints
from fleetdx.engine.model.looks import LookRecipe, SummaryKind
from fleetdx.feeds.learning.fleet_past import FleetPast, KnownAsset
from fleetdx.feeds.looks.cases import Looked, cases_of
from fleetdx.feeds.looks.conditions import fit_conditions
from fleetdx.feeds.looks.log import COUNT
from fleetdx.feeds.looks.summaries import summaries_of, summarise

FOLDS = 4
_MOST_READINGS, _MOST_MARKS, _MOST_PARTS = 96, 96, 48  # the commonest
_CONDITION_CELLS = 1_500_000
_FAULTY_LOOKS, _HEALTHY_LOOKS = 6000, 12_000
_UNUSUAL_SHARE, _UNUSUAL_ODDS = 0.1, 10.0  # of the healthy looks, which are so much likelier to be drawn
_FEWEST_ASSETS = 3 * FOLDS  # for folds that keep each asset whole


@dataclass(frozen=True)
class LookSample:
    history: History
    stands_for: Floats
    fold: Ints


def full_recipe(past: FleetPast) -> LookRecipe:
    """With every kind of summary that the fleet's data can give."""
    sent: Counter[str] = Counter()
    for asset in past.assets:
        log = asset.past.log
        sent.update(
            dict(zip(log.names, np.count_nonzero(log.cells[:, :, COUNT], axis=0).tolist(), strict=True))
        )
    readings = _commonest(sent, _MOST_READINGS)
    marks = Counter(mark for asset in past.assets for seen in asset.past.log.marks for mark in seen)
    parts = Counter(
        fault for asset in past.assets for visit in asset.past.visits for fault in visit.faults or ()
    )
    ends = np.cumsum([len(asset.past.log) * len(readings) for asset in past.assets])
    some = past.assets[: int(ends.searchsorted(_CONDITION_CELLS)) + 1]
    return LookRecipe(
        horizon=past.horizon,
        readings=readings,
        conditions=fit_conditions([asset.past.log.cells_of(readings) for asset in some]),
        marks=_commonest(marks, _MOST_MARKS),
        parts=_commonest(parts, _MOST_PARTS),
        texts=past.texts,
        kinds=list(get_args(SummaryKind)),
        learned_until=past.last_look,
    )


def folds_of(past: FleetPast) -> list[Ints]:
    """For each asset, each look's fold.

    An asset stays on one side; in a small fleet, a stretch of time does.
    """
    if len(past.assets) >= _FEWEST_ASSETS:
        ranks = np.argsort(np.argsort([-len(asset.repairs) for asset in past.assets], kind="stable"))
        return [
            np.full(len(asset.past.log), rank % FOLDS) for asset, rank in zip(past.assets, ranks, strict=True)
        ]
    times = np.concatenate([asset.past.log.times for asset in past.assets])
    edges = np.quantile(times, np.arange(1, FOLDS) / FOLDS)
    return [edges.searchsorted(asset.past.log.times) for asset in past.assets]


def sample_looks(past: FleetPast, recipe: LookRecipe, rng: np.random.Generator) -> LookSample:
    """Rare faults keep all of their looks.

    Among the healthy, the unusual ones teach most, so more are drawn.
    """
    labelled = [asset.labels() for asset in past.assets]
    known = [np.flatnonzero(is_known) for is_known, _ in labelled]
    faults = [
        faulty.get(look, ())
        for (_, faulty), looks in zip(labelled, known, strict=True)
        for look in looks.tolist()
    ]
    oddness = np.concatenate(
        [_oddness(asset, recipe, looks) for asset, looks in zip(past.assets, known, strict=True)]
    )
    chances = _chances(faults, oddness)
    drawn = rng.random(len(chances)) < chances
    by_asset = np.split(drawn, np.cumsum([len(looks) for looks in known[:-1]]))
    looked = [
        Looked.from_log(a.past, looks[some])
        for a, looks, some in zip(past.assets, known, by_asset, strict=True)
    ]
    batch = replace(cases_of(looked, recipe, past.horizon), codes=None)
    fold = np.concatenate([folds[one.looks] for folds, one in zip(folds_of(past), looked, strict=True)])
    return LookSample(History(batch, [faults[at] for at in np.flatnonzero(drawn)]), 1 / chances[drawn], fold)


def _oddness(asset: KnownAsset, recipe: LookRecipe, looks: Ints) -> Floats:
    """By look: its largest shift in units of noise, or its largest count of a code."""
    quick = structs.replace(recipe, kinds=["shift", "codes"])
    noises = dict(zip(recipe.readings, recipe.conditions.noises.tolist(), strict=True))
    units = np.array([noises[s.sensor] if s.kind == "shift" else 1.0 for s in summaries_of(quick)])
    sizes = np.abs(summarise(quick, [(asset.past.log, asset.past.visits, looks)])) / units
    odd: Floats = np.fmax.reduce(sizes, axis=1, initial=0.0)
    return odd


def _chances(faults: list[Faults], oddness: Floats) -> Floats:
    counts = Counter(faults)
    healthy = np.array([not found for found in faults], bool)
    sizes = np.sort([count for found, count in counts.items() if found])
    each = ((_FAULTY_LOOKS - sizes.cumsum() + sizes) / np.arange(len(sizes), 0, -1)).max(initial=1)
    chances = np.array([each / counts[found] for found in faults])
    if healthy.any():
        unusual = oddness[healthy] > np.quantile(oddness[healthy], 1 - _UNUSUAL_SHARE)
        odds = np.where(unusual, _UNUSUAL_ODDS, 1.0)
        chances[healthy] = odds * _HEALTHY_LOOKS / odds.sum()
    capped: Floats = np.minimum(chances, 1)
    return capped


def _commonest(counts: Counter[str], most: int) -> list[str]:
    return sorted(sorted(+counts, key=lambda name: (-counts[name], name))[:most])
