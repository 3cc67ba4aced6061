"""A bill as the JSON that every report holds."""

from fleetdx.domain.costs import Bill

_FIGURES = (
    *("cases", "cost_perfect", "cost_human", "cost", "cost_share", "savings", "cost_nothing"),
    *("false_positives", "false_negatives", "escalations"),
    *("wasted_repairs", "misses", "human_diagnoses"),
)


def figures(bill: Bill) -> dict[str, float | None]:
    """
    >>> found = figures(Bill(cases=4, cost_human=4.0, human_diagnoses=1.0, escalations=1))
    >>> found["cost"], found["cost_share"], found["savings"]
    (1.0, 0.25, 3.0)
    """
    return {name: getattr(bill, name) for name in _FIGURES}
