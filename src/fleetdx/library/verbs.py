"""Train, load and evaluate."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.domain.errors import InputError
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.evaluation import evaluate as evaluating
from fleetdx.formats.history import Source, read_history, stream_history
from fleetdx.formats.models import read_model
from fleetdx.library.arguments import CostsArgument, File, as_columns, as_costs, as_settings
from fleetdx.library.model import Model


def train(
    history: Source,
    *,
    costs: CostsArgument = None,
    columns: Mapping[str, Any] | None = None,
    progress: Callable[[float, str], None] | None = None,
    **settings: Any,
) -> Model:
    """Learn from confirmed cases: a path, dicts, or a pandas, Polars or Arrow frame.

    `columns` says how to read them, as in `{"faults": "root_cause"}`. `settings` are the flags of
    `fleetdx train`, as in `tables=16`. `progress` is called with the share done and the step in hand.
    """
    from fleetdx.library.training import learn, ready_to_learn, report

    prices, asked = as_costs(costs, DEFAULT_COSTS), as_settings(settings)
    named = as_columns(columns)
    cases = ready_to_learn(read_history(history, named), named, asked)
    training = learn(cases, prices, asked, progress)
    return Model(Diagnoser(training.model, prices), report(cases, training, prices))


def load(path: File, *, costs: CostsArgument = None, **options: Any) -> Model:
    """Read a model file or a table text. `options` are those of `Model.using`."""
    model = Model(Diagnoser(read_model(Path(path)), as_costs(costs, DEFAULT_COSTS)))
    return model.using(**options) if any(value is not None for value in options.values()) else model


def evaluate(
    model: Model | File,
    history: Source,
    *,
    columns: Mapping[str, Any] | None = None,
    misdiagnoses: int = 10,
    **options: Any,
) -> evaluating.Evaluation:
    """What a model's verdicts cost on confirmed cases, with this many misdiagnoses explained.

    `options` are those of `Model.using`, such as `costs`.
    """
    if misdiagnoses < 0:
        raise InputError(f"misdiagnoses is {misdiagnoses}; it must not be negative")
    ready = model.using(**options) if isinstance(model, Model) else load(model, **options)
    cases = stream_history(history, as_columns(columns))
    return evaluating.evaluate(ready.diagnoser, cases, misdiagnoses=misdiagnoses)
