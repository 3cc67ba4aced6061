"""What a model of a raw feed knows besides its tables: how to summarise an asset's past, and when to act."""

from typing import Literal

from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.domain.costs import Costs
from fleetdx.domain.names import Faults
from fleetdx.engine.model.order_texts import LearnedTexts

SummaryKind = Literal["shift", "scatter", "level", "jitter", "codes", "ages"]


class Conditions(Struct, frozen=True):
    """What the `drivers`, such as load and weather, explain of each reading, and the noise that is left.

    A driver's terms are its distance from its centre in `scales`, and the square of that.
    """

    drivers: list[int]  # positions among the readings
    centres: Floats  # by reading
    scales: Floats  # by reading
    slopes: Floats  # each driver's two terms, by readings
    noises: Floats  # by reading: of one sample
    most_samples: float  # a look with more than this is no surer


class Timing(Struct, frozen=True):
    """Another look follows, so waiting costs `urgency` of a miss. A repair's price counts `caution` times."""

    urgency: float = 1.0
    caution: float = 1.0

    def applied(self, costs: Costs) -> Costs:
        return costs.scaled(repair=self.caution, miss=self.urgency)


class LookRecipe(Struct, frozen=True):
    horizon: float  # seconds
    readings: list[str]
    conditions: Conditions
    marks: list[str]  # the codes and labels that are counted
    parts: list[str]  # the faults whose last renewal is known
    texts: LearnedTexts  # what an order means that has only its text
    kinds: list[SummaryKind]
    learned_until: float  # the time of the last look that it was trained on
    sensors: dict[str, str] = {}  # by summary: the reading, code or part that it is of
    timing: Timing = Timing()
    renewed_by: dict[str, Faults] = {}  # by part: the faults that it stands for, once they are renamed
