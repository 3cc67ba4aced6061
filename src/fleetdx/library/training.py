"""Training on a user's history, and the report of it."""

from collections.abc import Callable
from itertools import chain
from typing import Any

from fleetdx.domain.batch import History
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import key
from fleetdx.engine.model.options import TrainSettings
from fleetdx.evaluation.figures import figures
from fleetdx.training.recency import aged, ages_in_days
from fleetdx.training.splits import seconds
from fleetdx.training.train import Training, train


def learn(
    history: History, costs: Costs, settings: TrainSettings, progress: Callable[[float, str], None] | None
) -> Training:
    confirmed, half_life = history.confirmed(), settings.half_life_days
    if half_life is not None and len(confirmed):
        if not half_life > 0:
            raise InputError(f"the half-life is {half_life:g} days; it must be above 0")
        confirmed = aged(confirmed, ages_in_days(seconds(confirmed, "a half-life")), half_life)
    return train(confirmed, costs, settings, progress=progress)


def check_ignored(history: History, settings: TrainSettings) -> None:
    """A misspelt name would leave in the very column that gives the answer away."""
    batch = history.batch
    codes = {code for codes in batch.codes or () for code in codes or ()}
    features = settings.catalogue.features.values() if settings.catalogue else ()
    known = set(map(key, chain(batch.names, codes, *features)))
    for name in settings.ignore:
        if key(name) not in known:
            raise InputError(f"`{name}` is to be ignored, but the history has no such reading or code")


def report(history: History, training: Training, costs: Costs) -> dict[str, Any]:
    """How each column was read, what was chosen, and the cost to expect."""
    notes = history.notes, training.columns
    return {
        "cases": len(training.held_out),
        "unconfirmed": len(history) - len(training.held_out),
        "faults": list(training.model.faults),
        "columns": {name: "; ".join(n[name] for n in notes if name in n) for name in notes[0] | notes[1]},
        "choices": training.choices,
        "held_out": figures(training.bill),
        "placeholder_prices": costs.placeholder,
    }
