"""Diagnoses as a person reads them: many in a table, or one why in full."""

from collections.abc import Iterable

from rich.console import RenderableType
from rich.text import Text

from fleetdx.cli.terminal import grid, money, plain, prices_note
from fleetdx.costs import Costs
from fleetdx.messages import Change, Confidence, Diagnosis, Value, Why
from fleetdx.names import spell_faults

_COLOURS = {"repair": "bold red", "ok": "green", "escalate": "yellow"}
_CHANGES_IN_A_LIST = 2
_BAR = 20


def verdict(diagnosis: Diagnosis) -> Text:
    """`repair turbo`, `ok` or `escalate (poor fit)`."""
    words: list[str] = [diagnosis.verdict]
    if diagnosis.faults:
        words.append(spell_faults(diagnosis.faults))
    if diagnosis.reason:
        words.append(f"({diagnosis.reason.replace('_', ' ')})")
    return plain(" ".join(words), _COLOURS[diagnosis.verdict])


def diagnoses_table(diagnoses: Iterable[Diagnosis], costs: Costs) -> RenderableType:
    """A case to a row: its verdict, and the readings that moved it most."""
    rows = ((d.case_id, verdict(d), money(d.expected_cost), _main_reasons(d)) for d in diagnoses)
    return grid(["case", "verdict", ">expected cost", "why"], rows, caption=prices_note(costs))


def why_table(title: str, why: Why) -> RenderableType:
    """From the prior to the probability, a reading at a time."""
    rows: list[tuple[str | Text, ...]] = [("prior", "", f"{why.prior:.3f}", "")]
    rows += [(c.event, spell_value(c.value), f"{c.change:+.3f}", _bar(c.change)) for c in why.changes]
    rows.append(("other readings", "", f"{why.rest:+.3f}", _bar(why.rest)))
    rows.append((plain("probability", "bold"), "", plain(f"{probability(why):.3f}", "bold"), ""))
    return grid(["event", ">reading", ">change", ""], rows, title=title)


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
    '+0.61 oil_kpa <= 140: 120'
    """
    return f"{change.change:+.2f} {change.event}: {spell_value(change.value)}"


def _main_reasons(diagnosis: Diagnosis) -> Text:
    lines = []
    for hypothesis, why in diagnosis.why.items():
        lines.append(plain(f"{hypothesis} {probability(why):.1%}", "bold"))
        lines += [plain(f"  {spell_change(change)}") for change in why.changes[:_CHANGES_IN_A_LIST]]
    if diagnosis.unknown_readings:
        lines.append(plain(f"not used: {', '.join(diagnosis.unknown_readings)}", "dim"))
    return Text("\n").join(lines)


def _bar(change: float) -> Text:
    return Text("█" * round(min(abs(change), 1) * _BAR), "green" if change > 0 else "red")
