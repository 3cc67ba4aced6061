"""Training on a user's history, and the report of it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from fleetdx.domain.batch import History
from fleetdx.domain.costs import Costs
from fleetdx.domain.errors import InputError
from fleetdx.engine.model.options import TrainSettings
from fleetdx.evaluation.figures import figures
from fleetdx.formats.history import Columns
from fleetdx.training.leaks.asset_and_time import with_asset_and_time
from fleetdx.training.leaks.choices import check_choices, choices_of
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
    return train(confirmed, costs, settings, stands_for=confirmed.stands_for, progress=progress)


def ready_to_learn(history: History, columns: Columns, settings: TrainSettings) -> History:
    """The history with the assets and times that its columns hold, if it has the columns that are chosen."""
    features = chain(*settings.catalogue.features.values()) if settings.catalogue else ()
    check_choices(history.batch, choices_of(settings.ignore, settings.keep), features)
    return replace(history, batch=with_asset_and_time(history.batch, settings.keep, columns.day_first)[0])


def column_notes(history: History, taken: Mapping[str, str]) -> dict[str, str]:
    """What the file's reader and training say of each column."""
    notes = history.notes, taken
    return {name: "; ".join(n[name] for n in notes if name in n) for name in history.notes | dict(taken)}


def report(history: History, training: Training, costs: Costs) -> dict[str, Any]:
    """How each column was read, what was chosen, and the cost to expect."""
    return {
        "cases": len(training.held_out),
        "unconfirmed": len(history) - len(training.held_out),
        "faults": list(training.model.faults),
        "columns": column_notes(history, training.columns),
        "choices": training.choices,
        "held_out": figures(training.bill),
        "placeholder_prices": costs.placeholder,
    }
