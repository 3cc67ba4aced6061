"""Diagnoses as a person reads them: many in a table, or one why in full."""

from collections.abc import Iterable, Sequence

from rich.console import RenderableType
from rich.text import Text

from fleetdx.cli.display.terminal import grid, plain
from fleetdx.domain.costs import Costs
from fleetdx.domain.glossary import NO_GLOSSARY, Glossary
from fleetdx.domain.messages import Diagnosis, Why
from fleetdx.domain.wording import money, prices_note, probability, spell_change, spell_line, summary

_COLOURS = {"repair": "bold red", "ok": "green", "escalate": "yellow"}
_CHANGES_IN_A_LIST = 2
_BAR = 10


def verdict(diagnosis: Diagnosis) -> Text:
    words = verdict_words(diagnosis.verdict, diagnosis.faults, diagnosis.reason)
    return plain(words, _COLOURS[diagnosis.verdict])


def verdict_words(verdict: str, faults: Sequence[str], reason: str | None) -> str:
    """
    >>> verdict_words("repair", ["egr", "turbo"], None), verdict_words("escalate", [], "poor_fit")
    ('repair egr+turbo', 'escalate (poor fit)')
    """
    return " ".join(filter(None, (verdict, "+".join(faults), reason and f"({reason.replace('_', ' ')})")))


def diagnoses_table(
    diagnoses: Iterable[Diagnosis], costs: Costs, glossary: Glossary = NO_GLOSSARY
) -> RenderableType:
    """A case to a row: its verdict, and the readings that moved it most."""
    rows = ((d.case_id, verdict(d), money(d.expected_cost), _main_reasons(d, glossary)) for d in diagnoses)
    return grid(["case", "verdict", ">expected cost", "why"], rows, caption=prices_note(costs))


def why_table(title: str, why: Why, glossary: Glossary = NO_GLOSSARY) -> RenderableType:
    """From the prior to the probability, a reading at a time."""
    rows: list[tuple[str | Text, ...]] = [("prior", f"{why.prior:.3f}", "")]
    rows += [(spell_line(c, glossary), f"{c.change:+.3f}", _bar(c.change)) for c in why.changes]
    rows.append(("other readings", f"{why.rest:+z.3f}", _bar(why.rest)))
    rows.append((plain("probability", "bold"), plain(f"{probability(why):.3f}", "bold"), ""))
    return grid(["reading", ">change", ""], rows, title=title)


def unexplained_lines(diagnosis: Diagnosis, glossary: Glossary) -> list[Text]:
    return [plain(f"unexplained: {spell_line(line, glossary)}", "yellow") for line in diagnosis.unexplained]


def _main_reasons(diagnosis: Diagnosis, glossary: Glossary) -> Text:
    lines = []
    if said := summary(diagnosis, glossary):
        lines.append(plain(said))
    else:
        for hypothesis, why in diagnosis.why.items():
            lines.append(plain(f"{hypothesis} {probability(why):.1%}", "bold"))
            lines += [plain(f"  {spell_change(c, glossary)}") for c in why.changes[:_CHANGES_IN_A_LIST]]
        lines += unexplained_lines(diagnosis, glossary)[:_CHANGES_IN_A_LIST]
    if diagnosis.unknown_readings:
        lines.append(plain(f"not used: {', '.join(diagnosis.unknown_readings)}", "dim"))
    return Text("\n").join(lines)


def _bar(change: float) -> Text:
    return Text("█" * round(min(abs(change), 1) * _BAR), "green" if change > 0 else "red")
