"""How far each reading moved a hypothesis."""

from typing import NamedTuple

import numpy as np

from fleetdx.domain.batch import Floats
from fleetdx.engine.compiled import UInt32s, compiled
from fleetdx.engine.readings.reading import UNKNOWN

SUBTRACTED = UNKNOWN - 1  # in place of an event: the reading was put down to another fault


class Credits(NamedTuple):
    """Cases by readings: the change, and the event that did most for it, as `ranked` gives it."""

    changes: Floats
    events: UInt32s

    @classmethod
    def zeros(cls, shape: tuple[int, ...]) -> "Credits":
        return cls(np.zeros(shape), np.zeros(shape, np.uint32))


@compiled
def ranked(move: float, event: int) -> np.uint32:
    """An event's last bin in the low half, under the size of its move, so that the largest move wins."""
    return np.uint32(np.float32(move).view(np.uint32) & 0x7FFF0000 | event)


@compiled
def per_log_odds(moved: float, prior: float) -> float:
    """The change in probability for each unit of log odds, where these have moved so far from the prior."""
    reached = 1 / (1 + np.exp(-moved) * (1 - prior) / prior)
    return float((reached - prior) / moved if abs(moved) > 1e-6 else prior * (1 - prior))
