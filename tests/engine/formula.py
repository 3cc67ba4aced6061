"""The formula as it is written, in exact fractions: the oracle that the compiled engine is held to."""

from fractions import Fraction

from fleetdx.domain.messages import Confidence


def probabilities(table, readings, cap):
    weights = [Fraction(row.weight) * _factor(table, row, readings, Fraction(cap)) for row in table.rows]
    found = {}
    for row, weight in zip(table.rows, weights, strict=True):
        for hypothesis in row.faults or ["ok"]:
            found[hypothesis] = found.get(hypothesis, 0) + float(weight / sum(weights))
    return found


def _factor(table, row, readings, cap):
    product, labels = Fraction(1), {}

    def times(confidence, tc, r):
        c, tc, r = min(max(Fraction(confidence), cap), 1 - cap), Fraction(tc), Fraction(r)
        return (1 - r) + r * (tc * c + (1 - tc) * (1 - c))

    for at, cell in row.cells.items():
        event, (value, sure) = table.events[at], _sent(readings.get(table.events[at].reading))
        for factor, name in event.terms:
            other, also = _sent(readings.get(name))
            value, sure = None if None in (value, other) else value - factor * other, sure * also
        if event.test == "blank":
            product *= times(value is None, *cell)
        elif value is not None and event.test == "=":
            if cell.relevance:
                labels.setdefault(event.reading, {})[event.value] = cell
        elif value is not None:
            holds = value <= event.value if event.test == "<=" else value
            product *= times(sure if holds else 1 - sure, *cell)
    for reading, cells in labels.items():
        value, sure = _sent(readings[reading])
        left = max(1 - sum(tc for tc, _ in cells.values()), 0), max(r for _, r in cells.values())
        product *= times(sure, *cells.get(value, left))
    return product


def _sent(value):
    if isinstance(value, Confidence):
        return True if value.value is None else value.value, Fraction(value.confidence)
    return value, 1
