"""Money, shares and readings as people read them, in a terminal or on a page."""

from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Change, Confidence, Value, Why


def money(amount: float) -> str:
    """
    >>> money(12345.678), money(0.216), money(3)
    ('12,345.68', '0.22', '3.00')
    """
    return f"{amount:,.2f}"


def prices_note(costs: Costs) -> str | None:
    """What to say beside any money."""
    if costs.placeholder:
        return "Costs are at placeholder prices; give your own with --costs."
    return costs.currency and f"Costs are in {costs.currency}."


def spell_share(cost_share: float | None) -> str:
    return "-" if cost_share is None else f"{cost_share:.3f}"


def probability(why: Why) -> float:
    return max(0.0, why.prior + why.rest + sum(change.change for change in why.changes))


def spell_value(value: Value) -> str:
    """
    >>> spell_value(120.0), spell_value(None), spell_value(Confidence(0.7, "FH16"))
    ('120', 'unknown', 'FH16 (70% sure)')
    """
    if isinstance(value, Confidence):
        return f"{spell_value(True if value.value is None else value.value)} ({value.confidence:.0%} sure)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "unknown"
    return value if isinstance(value, str) else f"{value:.10g}"


def spell_change(change: Change) -> str:
    """
    >>> spell_change(Change("oil_kpa", "oil_kpa <= 140", 120.0, 0.61))
    '+0.610 oil_kpa <= 140 (120)'
    >>> spell_change(Change("smoke", "not smoke", False, -0.2))
    '-0.200 not smoke'
    """
    measured = change.event.startswith(tuple(change.reading + then for then in (" <", " >", ", in ")))
    value = f" ({spell_value(change.value)})" if measured or isinstance(change.value, Confidence) else ""
    return f"{change.change:+.3f} {change.event}{value}"
