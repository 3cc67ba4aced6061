"""Learning what texts mean, from the orders that also give a fault and from the lines that people have
mapped.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from warnings import catch_warnings, simplefilter

import numpy as np

from fleetdx.domain.signals import Order
from fleetdx.engine.model.order_texts import LearnedTexts, Meaning, TextClassifier
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.feeds.texts.words import digest, features, plain
from fleetdx.ledger.faults import FaultNames

_FEWEST, _AGREEING = 2, 0.75  # orders with the same text and faults, and their share of those with the text
_RIGHT = 0.96  # of the held-out texts that are mapped
_FEWEST_TEXTS, _MOST_TEXTS, _MOST_FEATURES = 40, 10_000, 8000
_LEAST_SURE = 0.6  # however well the held-out texts do: a new text may mean something that none of them did
_FOLDS = 4
_FEW_NEW = 0.02  # of the texts that a classifier learned from


class ClassifierKeeper:
    """Fitting takes a second or so, and a few more texts hardly change it. So this keeps the last classifier
    until a text that it learned from changes its meaning, a new meaning comes, or there are many new texts.
    """

    def __init__(self) -> None:
        self._kept: tuple[Mapping[str, Meaning], TextClassifier | None] = {}, None

    def fitted(self, taught: Mapping[str, Meaning]) -> TextClassifier | None:
        before, classifier = self._kept
        new = taught.keys() - before.keys()
        if (
            classifier is None
            or len(new) > _FEW_NEW * len(before)
            or any(taught.get(text, meaning) != meaning for text, meaning in before.items())
            or len(before.keys() - taught.keys()) > len(new)
            or any(taught[text] not in classifier.meanings for text in new)
        ):
            self._kept = taught, (classifier := _classifier(sorted(taught, key=digest), taught))
        return classifier


def learn_texts(
    orders: Iterable[Order],
    mapped: Mapping[str, Meaning],
    names: FaultNames,
    keeper: ClassifierKeeper | None = None,
) -> LearnedTexts:
    """A text that has stood for several things teaches nothing.

    >>> said = [("R&R pump", ("pump",)), ("r&r pump", ("pump",)), ("noise", ("pump",)), ("noise", ("fan",))]
    >>> learned = learn_texts((Order("", "T-7", 0, 0, f, text) for text, f in said), {}, FaultNames({}))
    >>> OrderTextReader({}, learned).read("R & R Pump"), OrderTextReader({}, learned).read("noise")
    (TextReading(meaning=('pump',), by='same text'), TextReading(meaning=None, by=None))
    """
    said: dict[str, Counter[Meaning]] = defaultdict(Counter)
    spelled: dict[str, str] = {}
    by_people = OrderTextReader(mapped, LearnedTexts())
    closed = (order for order in orders if order.closed is not None and not order.withdrawn)
    for (text, faults), times in Counter((o.text, o.faults) for o in closed if o.text).items():
        meaning, by = (faults, "map") if faults is not None else by_people.read(text)
        if by == "map":
            said[words := plain(text)][meaning and names.of(meaning)] += times
            spelled.setdefault(words, text)
    agreed = {
        spelled[words]: (meaning, count)
        for words, counts in sorted(said.items())
        for meaning, count in counts.most_common(1)
        if count >= _AGREEING * counts.total()
    }
    exact = {digest(text): meaning for text, (meaning, count) in agreed.items() if count >= _FEWEST}
    commonest = sorted(agreed, key=lambda text: (-agreed[text][1], digest(text)))[:_MOST_TEXTS]
    taught = {text: agreed[text][0] for text in commonest}
    return LearnedTexts(exact, (keeper or ClassifierKeeper()).fitted(taught))


def matrix_of(texts: Sequence[str], most: int = _MOST_FEATURES) -> tuple[Any, list[int]]:
    """Texts by their commonest features, as a sparse matrix; and those features."""
    from sklearn.feature_extraction import DictVectorizer  # slow to import, and few fleets need it

    every = list(map(features, texts))
    counts = Counter(name for some in every for name in some)
    kept = sorted(sorted(counts, key=lambda name: (-counts[name], name))[:most])
    return DictVectorizer().fit([dict.fromkeys(kept, 1)]).transform(every), kept


def _classifier(texts: Sequence[str], meaning_of: Mapping[str, Meaning]) -> TextClassifier | None:
    """It is sure from the least probability at which held-out texts are nearly all right, if there is one."""
    meanings = sorted({meaning_of[text] for text in texts}, key=repr)
    if len(texts) < _FEWEST_TEXTS or len(meanings) < 2:
        return None
    (matrix, kept), labels = matrix_of(texts), np.array([meanings.index(meaning_of[text]) for text in texts])
    sureness, right = np.zeros(len(texts)), np.zeros(len(texts), bool)
    for fold in range(_FOLDS):
        held = np.arange(len(texts)) % _FOLDS == fold
        if len(set(labels[~held])) > 1:
            model = _fitted(matrix[~held], labels[~held])
            probabilities = model.predict_proba(matrix[held])
            sureness[held], right[held] = (
                probabilities.max(axis=1),
                model.classes_[probabilities.argmax(axis=1)] == labels[held],
            )
    order = np.argsort(-sureness, kind="stable")
    # One more mistake is allowed for, so that a few lucky texts prove nothing.
    enough = np.flatnonzero(right[order].cumsum() / np.arange(2, len(order) + 2) >= _RIGHT)
    # It is sure just above the surest of the texts that would spoil that.
    sure = float(np.append(sureness[order], 0)[enough[-1] + 1]) if len(enough) else np.inf
    sure = max(float(np.nextafter(sure, np.inf)), _LEAST_SURE)
    model = _fitted(matrix, labels)
    weights, offsets = model.coef_, model.intercept_
    if len(meanings) == 2:  # it gives the log odds of the second
        weights, offsets = np.vstack([0 * weights, weights]), np.append(0, offsets)
    return TextClassifier(meanings, kept, np.ascontiguousarray(weights.T, np.float32), offsets, sure)


def _fitted(matrix: Any, labels: Any) -> Any:
    from sklearn.linear_model import LogisticRegression

    with catch_warnings():
        simplefilter("ignore")  # of rare meanings, and of a last few steps that change nothing
        return LogisticRegression(C=100, max_iter=200).fit(matrix, labels)
