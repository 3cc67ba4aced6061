"""A part of a model is one flat table or a forest, and each kind has its weigher."""

from collections.abc import Sequence

from fleetdx.engine.readings.reading import Reading
from fleetdx.engine.tables.flat import FlatTable, FlatWeigher
from fleetdx.engine.tables.forest import BoostedWeigher, Forest, ForestWeigher

Part = FlatTable | Forest
Weigher = FlatWeigher | ForestWeigher


def weigher(part: Part, readings: Sequence[Reading], cap: float) -> Weigher:
    if isinstance(part, Forest):
        return (BoostedWeigher if part.boosted else ForestWeigher)(part, readings, cap)
    return FlatWeigher(part, readings, cap)
