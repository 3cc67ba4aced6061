"""Amounts that are added up field by field."""

from typing import Self

from msgspec import Struct
from msgspec.structs import astuple


class Sums(Struct, frozen=True):
    """Each field of a subclass is a number that defaults to 0, or more `Sums`.

    >>> class Trips(Sums, frozen=True):
    ...     count: float = 0
    ...     km: float = 0
    >>> Trips(1, 80) * 2 + Trips(km=5)
    Trips(count=2, km=165)
    """

    def __add__(self, other: Self) -> Self:
        return type(self)(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, times: float) -> Self:
        return type(self)(*(amount * times for amount in astuple(self)))
