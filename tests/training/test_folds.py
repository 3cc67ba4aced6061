import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np

from fleetdx.domain.batch import Batch, History
from fleetdx.domain.messages import Case
from fleetdx.training.folds import folds, spell_folds

START = datetime(2026, 1, 1, tzinfo=UTC)


def history_of(cases):
    return History(Batch.of(cases), [("pump",) * (at % 2) for at in range(len(cases))])


def of_assets(sizes):
    assets = [asset for asset, size in sizes.items() for _ in range(size)]
    random.Random(0).shuffle(assets)
    history = history_of([Case(str(at), asset=asset) for at, asset in enumerate(assets)])
    fold = folds(history, 4).tolist()
    spread = Counter(asset for asset, _ in set(zip(assets, fold, strict=True)))
    return spread, sorted(Counter(fold).values()), spell_folds(history.batch, 4)


def test_a_missing_time_leaves_the_other_cases_in_order_of_time():
    days = random.Random(0).sample(range(80), 80)
    cases = [Case(str(day), time=START + timedelta(day) if at != 5 else None) for at, day in enumerate(days)]
    batch = Batch.of(cases)
    fold = folds(History(batch, [()] * 80), 4)
    in_time = [fold[at] for at in np.argsort(days) if at != 5]
    assert in_time == sorted(in_time)
    assert spell_folds(batch, 4).startswith("in order of time (1 without one follow the row before)")


def test_a_large_asset_has_a_fold_to_itself_and_the_others_share_the_rest():
    spread, sizes, said = of_assets({"large": 90} | {f"t{n}": 10 for n in range(12)})
    assert set(spread.values()) == {1}
    assert sizes == [40, 40, 40, 90]
    assert said.endswith("each of 13 assets stays in one fold")


def test_an_asset_with_most_of_the_cases_is_cut_alone_and_named():
    spread, _, said = of_assets({"large": 200} | {f"t{n}": 10 for n in range(8)})
    assert spread.pop("large") == 4
    assert set(spread.values()) == {1}
    assert said.endswith("but 'large' has most of the cases and is in all")


def test_too_few_assets_to_fill_the_folds_are_said_to_be():
    _, sizes, said = of_assets({"a": 40, "b": 40})
    assert sizes == [20] * 4
    assert said.endswith("assets are not kept apart, as 2 are too few for 4 folds")


def test_each_era_is_spread_over_the_folds():
    history = History(Batch.of([Case(str(at)) for at in range(16)]), [()] * 16)
    assert folds(history, 4, np.arange(16) // 12).tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 0, 1, 2, 3]
