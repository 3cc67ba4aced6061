"""Round values for the axis of a plot."""

from math import ceil, floor, log10


def ticks(low: float, high: float, about: int = 5) -> list[float]:
    """At least two evenly spaced values; the first and last enclose `low` and `high`.

    >>> ticks(0, 87), ticks(0.12, 0.31), ticks(0, 0, about=2)
    ([0, 20, 40, 60, 80, 100], [0.1, 0.15, 0.2, 0.25, 0.3, 0.35], [0.0, 0.5, 1.0])
    """
    if high - low < 1e-9 * max(1, abs(high)):
        high = low + max(1, abs(low))
    rough = (high - low) / about
    step = next(s for s in (m * 10 ** floor(log10(rough)) for m in (1, 2, 5, 10)) if s >= rough)
    return [round(n * step, 12) for n in range(floor(low / step), ceil(high / step) + 1)]
