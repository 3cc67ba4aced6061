"""The odds that a case has a fault which the model has never seen, from what speaks against its verdict."""

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import compiled

NO_NEW_FAULT = np.array([[-np.inf, 0.0, 0.0]] * 2)


@compiled
def signs_of(surprise: Floats, doubt: Floats) -> Floats:
    """Cases by 1, the surprise at symptoms that the verdict leaves unexplained, and its log doubt."""
    signs = np.ones((len(surprise), 3))
    for case in range(len(signs)):
        signs[case, 1], signs[case, 2] = surprise[case], np.log(doubt[case] + 1e-4)
    return signs
