"""The spans of time that a feed works in. Most follow from its horizon."""

from msgspec import Struct

from fleetdx.domain.errors import InputError

HOUR, DAY = 3600.0, 86_400.0
TOGETHER = 300.0  # signals that come this soon after the one that prompts a look are part of it
REMEMBERED_HORIZONS = 6  # how far back a summary reads
KEPT_LOOKS = 3 * 366 * DAY  # before an asset's last look
_LOOKS_A_HORIZON = 42
_HORIZONS = (HOUR, 366 * DAY)


class Pace(Struct, frozen=True):
    """In seconds. `horizon` is how long before a repair its signs are taken to show.

    A signal may come `lateness` behind its asset's later ones, and change nothing.
    """

    horizon: float = 7 * DAY
    lateness: float = HOUR

    def __post_init__(self) -> None:
        if not _HORIZONS[0] <= self.horizon <= _HORIZONS[1]:
            raise InputError(f"the horizon is {spell_span(self.horizon)}; it must be from 1h to 366d")
        if not 0 <= self.lateness <= 7 * DAY:
            raise InputError(f"the lateness is {spell_span(self.lateness)}; it must be 7d at most")

    @property
    def slot(self) -> float:
        """An asset that reports is looked at once in each slot."""
        return min(self.horizon / _LOOKS_A_HORIZON, DAY)

    @property
    def memory(self) -> float:
        return REMEMBERED_HORIZONS * self.horizon


def spell_span(seconds: float) -> str:
    """
    >>> spell_span(7 * DAY), spell_span(2.1 * DAY), spell_span(21.6 * HOUR), spell_span(600)
    ('7d', '2d', '22h', '10m')
    """
    if seconds >= 2 * DAY or seconds == DAY:
        return f"{seconds / DAY:.0f}d"
    return f"{seconds / HOUR:.0f}h" if seconds >= HOUR else f"{seconds / 60:.0f}m"
