"""Evaluations as a person reads them: one in detail, or several side by side."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from fleetdx.cli.display.terminal import grid, plain
from fleetdx.domain.costs import Costs
from fleetdx.domain.messages import Why
from fleetdx.domain.names import spell_faults
from fleetdx.domain.wording import money, prices_note, probability, spell_change
from fleetdx.evaluation.evaluate import Evaluation
from fleetdx.evaluation.misdiagnoses import Misdiagnosis
from fleetdx.reports.comparison import errors_by_fault, mix_shift, mixes, notes, summary

_MOST_ROWS = 25
_CHANGES = 3


def evaluations_report(runs: Sequence[Evaluation], costs: Costs) -> Iterator[RenderableType]:
    headings = [f">{run.title}" for run in runs]
    yield grid(
        ["", *headings], summary(runs), title="Cost", caption=f"{notes(runs)} {prices_note(costs) or ''}"
    )
    if len(runs) == 1:
        yield from _in_detail(runs[0])
        return
    errors = [(fault, *(f"{p:,} / {n:,}" for p, n in row)) for fault, row in errors_by_fault(runs).items()]
    yield _shortened(["fault", *headings], errors, "False positives / false negatives")
    if len(parts := mixes(runs)) > 1:
        outcomes = dict.fromkeys(outcome for mix in parts.values() for outcome in mix)
        shares = [(o, *(f"{mix.get(o, 0):.1%}" for mix in parts.values())) for o in outcomes]
        title = f"Mix of outcomes: the parts differ in {mix_shift(*parts.values()):.1%} of their cases"
        yield _shortened(["outcome", *(f">{part}" for part in parts)], shares, title)
    for run in runs:
        if run.misdiagnoses:
            yield _misdiagnoses(run.misdiagnoses, f"Misdiagnoses of {run.title}")


def _in_detail(run: Evaluation) -> Iterator[RenderableType]:
    headings = [
        "fault",
        ">cases",
        ">found",
        ">escalated",
        ">false negatives",
        ">false positives",
        ">excess cost",
    ]
    rows = [
        (
            fault,
            *(f"{n:,}" for n in (f.cases, f.found, f.escalated, f.false_negatives, f.false_positives)),
            money(f.excess),
        )
        for fault, f in run.by_fault.items()
    ]
    if rows:
        yield _shortened(headings, rows, "By fault")
    if run.mistakes:
        rows = [
            (spell_faults(m.named), spell_faults(m.real), f"{m.cases:,}", money(m.excess))
            for m in run.mistakes
        ]
        yield _shortened(["said", "really", ">cases", ">excess cost"], rows, "Costliest mistakes", 10)
    if run.misdiagnoses:
        title = f"Misdiagnoses: {len(run.misdiagnoses):,} of {sum(m.cases for m in run.mistakes):,}"
        yield _misdiagnoses(run.misdiagnoses, title)


def _misdiagnoses(misdiagnoses: Sequence[Misdiagnosis], title: str) -> RenderableType:
    rows = ((m.case_id, _side(m, m.named), _side(m, m.real)) for m in misdiagnoses)
    return grid(["case", "said, and why", "really, and why it lost"], rows, title=title)


def _side(misdiagnosis: Misdiagnosis, faults: Sequence[str]) -> Text:
    lines = []
    for hypothesis in faults or [spell_faults(())]:
        contested = hypothesis in misdiagnosis.why
        lines += _lines(hypothesis, misdiagnosis.why[hypothesis]) if contested else [plain(hypothesis, "dim")]
    return Text("\n").join(lines)


def _lines(hypothesis: str, why: Why | None) -> list[Text]:
    if why is None:
        return [plain(hypothesis, "bold"), plain("  the model has never seen it")]
    changes = [plain(f"  {spell_change(change)}") for change in why.changes[:_CHANGES]]
    return [plain(f"{hypothesis} {probability(why):.1%}", "bold"), *changes]


def _shortened(
    headings: list[str], rows: Sequence[Sequence[str]], title: str, most: int = _MOST_ROWS
) -> RenderableType:
    more = f"{len(rows) - most:,} more are in --json and --html." if len(rows) > most else None
    return grid(headings, rows[:most], title=title, caption=more)
