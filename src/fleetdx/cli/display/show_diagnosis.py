"""Diagnoses as a person reads them: many in a table, or one why in full."""

from collections.abc import Iterable, Sequence

from rich.console import RenderableType
from rich.text import Text

from fleetdx.cli.display.terminal import grid, plain
from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Diagnosis, Why
from fleetdx.domain.wording import money, prices_note, probability, spell_change, spell_value

_COLOURS = {"repair": "bold red", "ok": "green", "escalate": "yellow"}
_CHANGES_IN_A_LIST = 2
_BAR = 20


def verdict(diagnosis: Diagnosis) -> Text:
    words = verdict_words(diagnosis.verdict, diagnosis.faults, diagnosis.reason)
    return plain(words, _COLOURS[diagnosis.verdict])


def verdict_words(verdict: str, faults: Sequence[str], reason: str | None) -> str:
    """
    >>> verdict_words("repair", ["egr", "turbo"], None), verdict_words("escalate", [], "poor_fit")
    ('repair egr+turbo', 'escalate (poor fit)')
    """
    return " ".join(filter(None, (verdict, "+".join(faults), reason and f"({reason.replace('_', ' ')})")))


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
