"""Numbers that loggers and vehicle buses send in place of a reading that they do not have."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fleetdx.domain.batch import Floats

_NINES = (-999, -999.25, -999.9, -999.99, 9999, -9999, 9999.9, -9999.9, 99999, -99999, 999999, -999999)
_WORDS = (2**15 - 1, -(2**15), 2**16 - 1, 2**16 - 2, 2**31 - 1, -(2**31), 2**32 - 1, 2**32 - 2)
_SCALED_WORDS = (3276.7, -3276.8, 6553.5, 655.35, 16383.75)
# J1939 sends all ones for "not available". These are two or four such bytes in its usual scales.
_J1939_WORDS = (8191.875, 1774.96875, 3276.75, 255.99609375, 32767.5)
_J1939_TOTALS = (214748364.75, 536870911.875, 21474836.475)
_J1939_BYTES = (255, 254, 215, 214, 419, 130, 127.5, 127, 510, 508, 1020, 1016)
_ROUNDED = (999, 999.9, -99, -99.9, -127, -273, -273.15, 256, 1775, 1774.97, 1735, 8128, 8191, 8191.9, 8192)

_HUGE = 1e30  # stands for the largest single-precision number, and the 9.9e37 of an overloaded instrument

UNMISTAKABLE = np.sort(
    np.array([*_NINES, *_WORDS, *_SCALED_WORDS, *_J1939_WORDS, *_J1939_TOTALS, -_HUGE, _HUGE], np.float32)
)
SUSPECTS = np.sort(np.array([*UNMISTAKABLE, *_J1939_BYTES, *_ROUNDED], np.float32))
_CUTS_THAT_SHOW_A_RANGE = 8


def are_unmistakable(values: Floats) -> NDArray[np.bool_]:
    """The fillers that can be left out without knowing the reading, since hardly any value is one."""
    return _among(values, UNMISTAKABLE)


def may_be_fillers(values: Floats) -> NDArray[np.bool_]:
    return _among(values, SUSPECTS)


def believable(cuts: Sequence[float]) -> tuple[float, float]:
    """The range in which any value is a reading: that of the cuts, and as much again on each side."""
    if not cuts:
        return -np.inf, np.inf
    margin = cuts[-1] - cuts[0]
    if len(cuts) < _CUTS_THAT_SHOW_A_RANGE:
        margin = max(margin, abs(cuts[0]), abs(cuts[-1]))
    return cuts[0] - margin, cuts[-1] + margin


def are_fillers(values: Floats, cuts: Sequence[float]) -> NDArray[np.bool_]:
    """Which values of a reading with these cuts are no reading.

    215 is J1939's "not available" for coolant in °C, and a real temperature in °F.

    >>> values = np.array([215, 240, -999])
    >>> are_fillers(values, range(80, 110)), are_fillers(values, range(170, 210))
    (array([ True, False,  True]), array([False, False,  True]))
    """
    low, high = believable(cuts)
    known = SUSPECTS if len(cuts) >= _CUTS_THAT_SHOW_A_RANGE else UNMISTAKABLE
    far = (values < low) | (values > high)
    far[far] = _among(values[far], known)
    return far


def _among(values: Floats, fillers: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Single precision is enough, and is how many loggers keep them."""
    single = np.clip(values, -_HUGE, _HUGE).astype(np.float32)
    found: NDArray[np.bool_] = fillers.take(np.searchsorted(fillers, single), mode="clip") == single
    return found
