"""How far each reading moved a hypothesis."""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import Bins
from fleetdx.engine.readings.reading import UNKNOWN

SUBTRACTED = UNKNOWN - 1  # in place of an event: the reading was put down to another fault


class Credits(NamedTuple):
    """Cases by readings: the change, and the last bin of the event that did most for it."""

    changes: Floats
    events: Bins

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> "Credits":
        return cls(np.zeros(shape), np.zeros(shape, np.uint16))
