"""One case in full: its verdict, each why, and why the truth lost."""

from collections.abc import Iterator, Mapping

from rich.console import RenderableType
from rich.text import Text

from fleetdx.cli.display.show_diagnosis import unexplained_lines, verdict, why_table
from fleetdx.cli.display.terminal import plain
from fleetdx.domain.costs import Costs
from fleetdx.domain.glossary import NO_GLOSSARY, Glossary
from fleetdx.domain.messages import Diagnosis, Why
from fleetdx.domain.wording import money, prices_note, spell_change, summary


def explanation_report(
    diagnosis: Diagnosis, truth: Mapping[str, Why | None], costs: Costs, glossary: Glossary = NO_GLOSSARY
) -> Iterator[RenderableType]:
    yield Text.assemble(plain(f"{diagnosis.case_id}: ", "bold"), verdict(diagnosis))
    if escalation := summary(diagnosis, glossary):
        yield plain(escalation)
    yield from unexplained_lines(diagnosis, glossary)
    yield plain("Probabilities: " + ", ".join(f"{h} {p:.5f}" for h, p in diagnosis.probabilities.items()))
    yield plain(f"Expected cost: {money(diagnosis.expected_cost)}")
    if note := prices_note(costs):
        yield plain(note, "dim")
    if diagnosis.unknown_readings:
        yield plain(f"Not used: {', '.join(diagnosis.unknown_readings)}")
    yield ""
    said = diagnosis.faults or [diagnosis.verdict]
    for hypothesis, why in diagnosis.why.items():
        if hypothesis not in truth:
            yield why_table(f"Why {hypothesis}", why, glossary)
    for hypothesis, found in truth.items():
        if found is None:
            yield plain(f"The truth, {hypothesis}, lost because the model has never seen it.")
        elif hypothesis in said:
            yield why_table(f"Why {hypothesis}, which is right", found, glossary)
        else:
            yield why_table(f"Why the truth, {hypothesis}, lost", found, glossary)
            yield plain(_most_against(found, glossary))


def _most_against(why: Why, glossary: Glossary) -> str:
    against = min(why.changes, key=lambda change: change.change, default=None)
    if against is None or against.change >= 0:
        return "None of these readings counted against it: it had too little support."
    return f"What counted most against it: {spell_change(against, glossary)}"
