"""What each model of machine stands for. The command line imports this at start, so it needs no numpy."""

from msgspec import Struct

from fleetdx.domain.messages import Value


class Catalogue(Struct, frozen=True):
    """The features that each label of `reading` stands for. A case's own readings override them."""

    reading: str
    features: dict[str, dict[str, Value]]
