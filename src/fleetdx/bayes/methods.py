"""A model's method, made ready to weigh."""

import numpy as np

from fleetdx.bayes.beliefs import Weighing
from fleetdx.bayes.exclusive import Exclusive, weigher
from fleetdx.bayes.independent import Combined, Independent
from fleetdx.bayes.model import Model
from fleetdx.bayes.sets import Sets
from fleetdx.bayes.subtraction import Asymmetric, Subtraction


def weighing(model: Model) -> Weighing:
    readings, outcomes, cap = model.readings, model.named, model.options.cap

    def exclusive() -> Weighing:
        weighers = [weigher(part, readings, len(outcomes), cap) for part in model.parts]
        return Exclusive(weighers, outcomes, model.calibration)

    match model.options.method:
        case "exclusive":
            return exclusive()
        case "independent":
            return Independent(model.means, readings, outcomes, cap)
        case "combined":
            return Combined(exclusive(), Independent(model.means, readings, outcomes, cap))
        case "subtract":
            return Subtraction(exclusive(), model.symptoms, outcomes)
        case "asymmetric":
            yes_no = np.array([reading.is_yes_no for reading in readings], bool)
            return Asymmetric(exclusive(), model.symptoms, outcomes, yes_no)
        case "sets":
            return Sets(model.symptoms, model.set_priors, readings)
