"""A model's method, made ready to weigh."""

from collections.abc import Sequence

from fleetdx.engine.methods.beliefs import Weighing
from fleetdx.engine.methods.exclusive import Exclusive
from fleetdx.engine.methods.independent import Combined, Independent
from fleetdx.engine.methods.per_fault import PerFault
from fleetdx.engine.methods.per_model import PerModel
from fleetdx.engine.methods.sets import Sets
from fleetdx.engine.methods.subtraction import Asymmetric, Subtraction
from fleetdx.engine.model.model import Model
from fleetdx.engine.tables.parts import Weigher, weigher

_MEANS_CAP = 0.01  # an event that a fault's few cases never showed is unlikely, not impossible


def weighing(model: Model, weighers: Sequence[Weigher] = ()) -> Weighing:
    """`weighers` are those of the model's parts, where the caller has them ready."""
    common = _method(model, weighers)
    if not model.per_model:
        return common
    return PerModel(model, common, lambda submodel: _method(submodel.with_options(cap=model.options.cap), ()))


def _method(model: Model, weighers: Sequence[Weigher]) -> Weighing:
    readings, outcomes, cap = model.asked, model.named, model.options.cap

    def exclusive() -> Weighing:
        ready = weighers or [weigher(part, readings, cap) for part in model.parts]
        if model.per_fault and model.calibration:
            return PerFault(ready, outcomes, model.calibration, model.pooling)
        return Exclusive(ready, outcomes, model.calibration)

    def independent() -> Weighing:
        return Independent(model.means, readings, outcomes, max(cap, _MEANS_CAP) if model.is_trained else cap)

    match model.options.method:
        case "exclusive":
            return exclusive()
        case "independent":
            return independent()
        case "combined":
            return Combined(exclusive(), independent())
        case "subtract":
            return Subtraction(exclusive(), model)
        case "asymmetric":
            return Asymmetric(exclusive(), model)
        case "sets":
            return Sets(model.symptoms, model.set_priors, readings)
