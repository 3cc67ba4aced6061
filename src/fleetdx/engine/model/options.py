"""What a user can choose about training and diagnosis."""

from typing import Literal

from msgspec import Struct

from fleetdx.domain.errors import InputError
from fleetdx.engine.readings.catalogue import Catalogue

Method = Literal["exclusive", "independent", "combined", "subtract", "asymmetric", "sets"]
RowKind = Literal["auto", "minimised", "boosted", "fitted", "linear", "per-fault", "cases", "folded"]


class Options(Struct, frozen=True):
    """How a model diagnoses. Without a boundary, the verdict is the one of least expected cost."""

    method: Method = "subtract"
    cap: float = 1e-8
    boundary: float | None = None
    independent_boundary: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.cap < 0.5:
            raise InputError(f"the cap is {self.cap}; it must be above 0 and below 0.5")
        for boundary in (self.boundary, self.independent_boundary):
            if boundary is not None and not 0 <= boundary <= 1:
                raise InputError(f"a boundary is {boundary}; it must be a probability, from 0 to 1")


class TrainSettings(Struct, frozen=True, omit_defaults=True):
    """What `train` was asked for. What is left open, held-out cost decides."""

    rows: RowKind = "auto"
    method: Method | None = None
    tables: int = 64  # how many minimised tables, and as many boosted ones
    seed: int = 0
    per_model: str | None = None  # a reading whose common labels each get tables of their own
    catalogue: Catalogue | None = None
    relevance: dict[str, list[str]] = {}  # for a fault, the only readings that matter
    boundary: float | None = None
    independent_boundary: float | None = None
    half_life_days: float | None = None
    ignore: list[str] = []
    keep: list[str] = []  # columns to learn from, though they seem to give the answer away

    def __post_init__(self) -> None:
        if not 1 <= self.tables <= 1024:
            raise InputError(f"{self.tables} tables were asked for; give 1 to 1,024")
        if self.seed < 0:
            raise InputError(f"the seed is {self.seed}; it must not be negative")
        Options(boundary=self.boundary, independent_boundary=self.independent_boundary)
