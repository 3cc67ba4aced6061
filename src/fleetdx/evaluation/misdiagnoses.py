"""Where a verdict and what people found disagree."""

from collections.abc import Sequence

from fleetdx.names import OK, key


def contested(named: Sequence[str], real: Sequence[str]) -> list[str]:
    """What was said wrongly, then what was missed.

    >>> contested(["turbo", "egr"], ["EGR", "injector"]), contested([], ["turbo"]), contested([], [])
    (['turbo', 'injector'], ['ok', 'turbo'], [])
    """
    said, found = named or [OK], real or [OK]
    agreed = set(map(key, said)) & set(map(key, found))
    return [hypothesis for hypothesis in (*said, *found) if key(hypothesis) not in agreed]
