"""What a feed's model has learned of work orders' texts. It holds digests of them, and no text."""

from msgspec import Struct

from fleetdx.domain.batch import Floats
from fleetdx.domain.names import Faults

Meaning = Faults | None
"""The faults that were repaired, which is none if nothing was found; or None for routine work."""


class TextClassifier(Struct, frozen=True):
    """A logistic regression on hashed words. A text is mapped only at a probability of `sure` or more."""

    meanings: list[Meaning]
    features: list[int]  # hashes, in order
    weights: Floats  # features by meanings
    offsets: Floats  # by meaning
    sure: float


class LearnedTexts(Struct, frozen=True):
    exact: dict[int, Meaning] = {}  # by the text's digest
    classifier: TextClassifier | None = None
