"""Reading an order's text: by what people have mapped, and then by what was learned.

Unsure is never guessed.
"""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from fleetdx.domain.names import folded, means_nothing_found
from fleetdx.engine.model.order_texts import LearnedTexts, Meaning, TextClassifier
from fleetdx.feeds.texts.words import digest, features, plain

MappedBy = Literal["map", "same text", "similar texts"]


class TextReading(NamedTuple):
    """Without `by` it is unsure, and `meaning` says nothing."""

    meaning: Meaning = None
    by: MappedBy | None = None


class OrderTextReader:
    """A text of `mapped` that has a `*` is a pattern. Where patterns disagree, the text is unsure."""

    def __init__(self, mapped: Mapping[str, Meaning], learned: LearnedTexts) -> None:
        self._exact = {plain(text): meaning for text, meaning in mapped.items() if "*" not in text}
        self._patterns = {_pattern(text): meaning for text, meaning in mapped.items() if "*" in text}
        self._learned = learned
        self.read = lru_cache(maxsize=1 << 16)(self._read)

    def _read(self, text: str, planned: bool = False) -> TextReading:
        """A planned order is routine unless its text is known, so "filter change" renews no soot filter."""
        if (words := plain(text)) in self._exact:
            return TextReading(self._exact[words], "map")
        if found := {
            meaning for pattern, meaning in self._patterns.items() if fnmatchcase(folded(text), pattern)
        }:
            return TextReading(found.pop(), "map") if len(found) == 1 else TextReading()
        if (known := digest(text)) in self._learned.exact:
            return TextReading(self._learned.exact[known], "same text")
        if means_nothing_found(text):
            return TextReading((), "same text")
        if not planned and (classifier := self._learned.classifier):
            meaning, probability = self.likeliest(text, classifier)
            if probability >= classifier.sure:
                return TextReading(meaning, "similar texts")
        return TextReading()

    def suggestion(self, text: str) -> Meaning:
        """The faults that an unsure text more likely means than not, for a person to accept."""
        classifier = self._learned.classifier
        meaning, probability = self.likeliest(text, classifier) if classifier else (None, 0.0)
        return meaning if probability > 0.5 else None

    def likeliest(self, text: str, classifier: TextClassifier) -> tuple[Meaning, float]:
        known = {self._rows[name]: weight for name, weight in features(text).items() if name in self._rows}
        if not known:
            return None, 0.0
        scores = classifier.offsets + np.array(list(known.values())) @ classifier.weights[list(known)]
        return classifier.meanings[int(scores.argmax())], float(1 / np.exp(scores - scores.max()).sum())

    @cached_property
    def _rows(self) -> dict[int, int]:
        classifier = self._learned.classifier
        return {name: row for row, name in enumerate(classifier.features)} if classifier else {}


def _pattern(text: str) -> str:
    """Only `*` is special."""
    return folded(text).replace("[", "[[]").replace("?", "[?]")
