from dataclasses import replace

import numpy as np
import pytest

from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.engine.model.options import TrainSettings
from fleetdx.training.folds import folds
from fleetdx.training.half_life import best_half_life
from fleetdx.training.recency import aged, ages_in_days, recency, steadied
from tests.rebuilds.rebuilding import history_of, labelled

DAY = 86_400


def half_life(cases, settings=TrainSettings()):  # noqa: B008
    ages = ages_in_days(np.array([case.time.timestamp() for case, _ in cases]))
    return best_half_life(history_of(cases), ages, np.ones(len(cases)), DEFAULT_COSTS, settings)


def test_a_steady_fleet_weighs_all_ages_alike():
    assert half_life(labelled("steady", 600, days=(0, 365))) is None


def test_a_fleet_that_has_changed_gets_a_half_life():
    moved = {"pump": "boost", "turbo": "heat", "cooler": "oil"}
    cases = labelled("old", 300, days=(0, 180)) + labelled("new", 300, signs=moved, days=(180, 365))
    assert half_life(cases) < 180


def test_a_history_of_a_few_days_keeps_the_half_life_that_it_was_given():
    assert half_life(labelled("short", 600, days=(0, 5)), TrainSettings(half_life_days=90)) == 90


def test_one_case_from_a_wrong_clock_does_not_make_all_others_old():
    times = np.append(np.arange(200.0) * DAY, 40_000 * DAY)
    assert ages_in_days(times)[-3:].max() < 2


def test_recency_multiplies_the_file_s_own_weights():
    history = replace(history_of(labelled("two", 2)), weights=np.array([4.0, 3.0]))
    assert aged(history, np.array([10.0, 0.0]), 10).weights.tolist() == [2.0, 3.0]


def test_each_fold_holds_one_stretch_of_the_older_cases_and_one_of_the_newer():
    history, newer = history_of(labelled("pump", 48, ["pump"])), np.arange(48) >= 40
    fold = folds(history, 4, newer.astype(int))
    assert fold[newer].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert fold[~newer].tolist() == sorted([0, 1, 2, 3] * 10)


def test_recency_moves_a_prior_only_where_the_change_is_beyond_the_luck_of_a_few_audits():
    rng = np.random.default_rng(0)
    ages = np.concatenate([rng.uniform(0, 365, 2000), rng.uniform(0, 365, 12), rng.uniform(0, 30, 100)])
    faults = [()] * 2000 + [("audited",)] * 12 + [("new",)] * 100
    stands_for, recent = np.repeat([1.0, 50, 1], [2000, 12, 100]), recency(ages, 60)
    mix = steadied(stands_for, faults, recent) * recent / np.average(recent, weights=stands_for)
    assert mix[2000:2012].sum() == pytest.approx(600)
    assert mix[2012:].sum() > 300
