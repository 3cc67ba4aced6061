"""Whether recent cases should weigh more, and how much, as held-out cost says."""

import numpy as np
from msgspec.structs import replace

from fleetdx.domain.batch import Floats, History
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.options import TrainSettings
from fleetdx.evaluation.difference import Difference
from fleetdx.evaluation.verdicts import excess_costs, verdicts_of
from fleetdx.training.recency import aged
from fleetdx.training.train import train
from fleetdx.training.tuning import Ageing, Choosing, Work


def quick(settings: TrainSettings) -> TrainSettings:
    """For a trial, which needs only a rough model and has no time to choose among many."""
    tables = min(settings.tables, TrainSettings().tables // Choosing.folds)
    return replace(settings, method=settings.method or "exclusive", tables=tables, per_model=None)


def best_half_life(
    history: History, ages: Floats, stands_for: Floats, costs: Costs, settings: TrainSettings
) -> float | None:
    """Train small models on the older cases, and price them on the newest. None weighs all ages alike.

    The half-life in `settings` stays unless another saves beyond noise.
    """
    span = float(np.quantile(ages, 1 - Ageing.wrong_clocks))
    if len(history) < Ageing.fewest_cases or span < Ageing.shortest_span_days:
        return settings.half_life_days
    by_age = np.argsort(-ages, kind="stable")[:: -(-len(ages) // Work.trial_cases)]
    older, newest = np.split(by_age, [round(len(by_age) * (1 - Ageing.newest))])
    past, present = history.take(older), history.take(newest)

    def trial(half_life: float | None) -> Floats:
        weighed = aged(past, ages[older] - ages[older].min(), half_life)
        rough = replace(quick(settings), half_life_days=half_life)
        diagnoser = Diagnoser(
            train(weighed, costs, rough, stands_for=stands_for[older], usual=None).model, costs
        )
        return excess_costs(costs, verdicts_of(diagnoser, history.batch, newest), present.faults)

    candidates = _candidates(settings.half_life_days, span)
    try:
        incumbent, *others = map(trial, candidates)
    except InputError:  # the older cases alone give no model
        return settings.half_life_days
    weights = np.sqrt(stands_for[newest])  # at their full weight, one or two audits would decide
    savings = [Difference.of(incumbent - other, weights) for other in others]
    return candidates[int(np.argmax([0, *(s.total if s.beyond_noise else 0 for s in savings)]))]


def _candidates(incumbent: float | None, span: float) -> list[float | None]:
    """The incumbent, and then those that are not nearly the same."""
    half_lives = [float(round(span * share)) for share in Ageing.half_lives]
    if incumbent is None:
        return [None, *half_lives]
    nearest = min(half_lives, key=lambda days: abs(np.log(days / incumbent)))
    return [incumbent, None, *(days for days in half_lives if days != nearest)]
