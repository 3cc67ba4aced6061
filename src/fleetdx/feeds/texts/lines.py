"""The texts of the orders that give no fault: how each was mapped, and the unsure ones grouped with their
like.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from sqlalchemy import Connection

from fleetdx.domain.signals import Order
from fleetdx.engine.model.order_texts import Meaning
from fleetdx.feeds.texts.learning import ClassifierKeeper, learn_texts, matrix_of
from fleetdx.feeds.texts.meanings import MappedBy, OrderTextReader
from fleetdx.feeds.texts.words import plain
from fleetdx.ledger import faults
from fleetdx.ledger.feed import order_texts
from fleetdx.ledger.listings.feed_past import orders_with_a_text

_ALIKE = 0.4  # the cosine of two texts, with rare words counting most
_MOST_GROUPED = 2000  # the commonest; the rest stand alone until those are mapped


class OrderLine(Struct):
    """`mapped_by` is null while it is unsure; `means` is then a suggestion, if it is not null too."""

    text: str
    orders: int
    means: Meaning
    mapped_by: MappedBy | None


def fresh_reader(
    db: Connection, keeper: ClassifierKeeper | None = None
) -> tuple[OrderTextReader, list[Order]]:
    """One that has learned from all of the ledger's orders; and those that have a text."""
    every, mapped = orders_with_a_text(db), order_texts.every(db)
    return OrderTextReader(mapped, learn_texts(every, mapped, faults.every(db), keeper)), every


def lines_of(every: Sequence[Order], reader: OrderTextReader) -> list[OrderLine]:
    """Of the closed, unplanned orders with only a text. The commonest first."""
    texts = [
        o.text
        for o in every
        if o.text and o.faults is None and o.closed is not None and not (o.planned or o.withdrawn)
    ]
    counts, spelled = Counter(map(plain, texts)), {plain(text): text for text in reversed(texts)}
    lines = []
    for words, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        meaning, by = reader.read(text := spelled[words])
        lines.append(OrderLine(text, count, meaning if by else reader.suggestion(text), by))
    return lines


def count_orders(lines: Sequence[OrderLine]) -> tuple[int, int]:
    """How many are mapped, and how many are not."""
    mapped = sum(line.orders for line in lines if line.mapped_by)
    return mapped, sum(line.orders for line in lines) - mapped


def unsure_groups(lines: Sequence[OrderLine]) -> list[list[OrderLine]]:
    """Each group is the commonest line left and those like it. The group of most orders comes first."""
    unsure = [line for line in lines if not line.mapped_by]
    some, groups = unsure[:_MOST_GROUPED], [[line] for line in unsure[_MOST_GROUPED:]]
    if not any(plain(line.text) for line in some):
        return [[line] for line in unsure]
    from sklearn.feature_extraction.text import TfidfTransformer

    # The mapped lines also show which words are common, such as "replace".
    matrix = TfidfTransformer().fit_transform(
        matrix_of([line.text for line in (*some, *lines[:_MOST_GROUPED])], 10**6)[0]
    )
    alike, left = (matrix[: len(some)] @ matrix[: len(some)].T).toarray() >= _ALIKE, np.ones(len(some), bool)
    np.fill_diagonal(alike, True)
    for at in range(len(some)):
        if left[at]:
            members = np.flatnonzero(alike[at] & left)
            groups.append([some[member] for member in members])
            left[members] = False
    return sorted(groups, key=lambda group: -sum(line.orders for line in group))
