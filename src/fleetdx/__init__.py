"""A streaming fault diagnoser for fleets.

>>> import fleetdx
>>> history = [{"oil_kpa": 100 + n, "faults": "oil_pump"} for n in range(40)]
>>> history += [{"oil_kpa": 300 + n, "faults": "ok"} for n in range(60)]
>>> model = fleetdx.train(history)
>>> diagnosis = model.diagnose({"case_id": "c1", "readings": {"oil_kpa": 120}})
>>> diagnosis.verdict, diagnosis.faults, diagnosis.why["oil_pump"].changes[0].reading
('repair', ['oil_pump'], 'oil_kpa')
>>> fleetdx.evaluate(model, history).cost_share
0.0
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fleetdx.domain.errors import FleetdxError, InputError, ModelError

if TYPE_CHECKING:
    from fleetdx.domain.messages import Diagnosis
    from fleetdx.evaluation.evaluate import Evaluation
    from fleetdx.library.drafts import draft_fleet
    from fleetdx.library.fleets import backtest, feed, import_fleet, write_cases
    from fleetdx.library.model import Model
    from fleetdx.library.results import Diagnoses
    from fleetdx.library.verbs import evaluate, load, train

__all__ = [
    "Diagnoses",
    "Diagnosis",
    "Evaluation",
    "FleetdxError",
    "InputError",
    "Model",
    "ModelError",
    "backtest",
    "draft_fleet",
    "evaluate",
    "feed",
    "import_fleet",
    "load",
    "train",
    "write_cases",
]

_HOMES = {  # imported on first use, so that the command line starts at once
    "Diagnoses": "library.results",
    "Diagnosis": "domain.messages",
    "Evaluation": "evaluation.evaluate",
    "Model": "library.model",
    "backtest": "library.fleets",
    "draft_fleet": "library.drafts",
    "feed": "library.fleets",
    "import_fleet": "library.fleets",
    "write_cases": "library.fleets",
    "evaluate": "library.verbs",
    "load": "library.verbs",
    "train": "library.verbs",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'fleetdx' has no attribute {name!r}")
        return getattr(import_module(f"fleetdx.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
