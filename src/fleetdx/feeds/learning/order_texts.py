"""What an order means that has only its text, learned from the orders that give both a text and a fault."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from fleetdx.domain.names import Faults, key
from fleetdx.domain.signals import Order

_FEWEST, _AGREEING = 2, 0.75  # orders with the same text and faults, and their share of those with the text


def learn_texts(orders: Iterable[Order]) -> dict[str, Faults]:
    """By the text's key. A text that has stood for several things is left out.

    >>> said = [("R&R pump", ("pump",)), ("r&r pump", ("pump",)), ("noise", ("pump",)), ("noise", ("fan",))]
    >>> learn_texts(Order("", "T-7", 0, 0, faults, text) for text, faults in said)
    {'r&r pump': ('pump',)}
    """
    meanings: dict[str, Counter[Faults]] = defaultdict(Counter)
    for order in orders:
        if order.text and order.faults is not None and order.closed is not None and not order.withdrawn:
            meanings[key(order.text)][order.faults] += 1
    commonest = {
        text: (*counts.most_common(1)[0], counts.total()) for text, counts in sorted(meanings.items())
    }
    return {
        text: faults
        for text, (faults, count, total) in commonest.items()
        if count >= max(_FEWEST, _AGREEING * total)
    }
