"""Evaluations side by side, for the terminal and the HTML report."""

from collections.abc import Callable, Mapping, Sequence

from fleetdx.domain.wording import money, spell_share
from fleetdx.evaluation.evaluate import Evaluation, FaultFigures


def _of(part: float, whole: float) -> str:
    return f" ({part / whole:.0%})" if whole else ""


_LINES: dict[str, Callable[[Evaluation], str]] = {
    "cases": lambda run: f"{run.cases:,}",
    "cost if perfect": lambda run: money(run.cost_perfect),
    "+ wasted repairs": lambda run: money(run.wasted_repairs),
    "+ misses": lambda run: money(run.misses),
    "+ human diagnoses": lambda run: money(run.human_diagnoses),
    "= cost": lambda run: money(run.cost),
    "cost as foreseen": lambda run: money(run.cost_perfect + run.expected_excess),
    "cost if all human": lambda run: money(run.cost_human),
    "cost if nothing is done": lambda run: money(run.cost_nothing),
    "savings": lambda run: money(run.savings) + _of(run.savings, run.cost_human),
    "cost share": lambda run: spell_share(run.cost_share),
    "false positives": lambda run: f"{run.false_positives:,}",
    "false negatives": lambda run: f"{run.false_negatives:,}",
    "escalations": lambda run: f"{run.escalations:,}" + _of(run.escalations, run.cases),
}


def summary(runs: Sequence[Evaluation]) -> list[list[str]]:
    """A line for each figure: its name, then its value in each run."""
    lines = [[name, *map(spell, runs)] for name, spell in _LINES.items()]
    for reason in dict.fromkeys(reason for run in runs for reason in run.reasons):
        lines.append([f"  {reason.replace('_', ' ')}", *(f"{run.reasons.get(reason, 0):,}" for run in runs)])
    if any(run.unconfirmed for run in runs):
        lines.append(["left out, unconfirmed", *(f"{run.unconfirmed:,}" for run in runs)])
    return lines


def notes(runs: Sequence[Evaluation]) -> str:
    """How to read the summary."""
    said = ["A cost share of 0 is perfect, and 1 is a person for every case."]
    if split := next((run for run in runs if run.trained_on != run.tested_on), None):
        one, other = split.trained_on, split.tested_on
        said.append(f"{one} → {other} is trained on {one} and tested on {other}.")
    if any(run.seen_in_training for run in runs):
        said.append("A model that is tested on cases it was trained on looks better than it is.")
    return " ".join(said)


def errors_by_fault(runs: Sequence[Evaluation]) -> dict[str, list[tuple[int, int]]]:
    """For each fault, each run's false positives and false negatives; the most first."""
    faults = dict.fromkeys(fault for run in runs for fault in run.by_fault)
    rows = {fault: [run.by_fault.get(fault, FaultFigures()) for run in runs] for fault in faults}
    errors = {fault: [(f.false_positives, f.false_negatives) for f in row] for fault, row in rows.items()}
    return dict(sorted(errors.items(), key=lambda item: -sum(map(sum, item[1]))))


def mixes(runs: Sequence[Evaluation]) -> dict[str, dict[str, float]]:
    """The mix of outcomes in each part of the history that was tested on."""
    return {run.tested_on or "all": run.mix for run in runs}


def mix_shift(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    """The share of cases that would have to change outcome to turn one mix into the other.

    >>> mix_shift({"ok": 0.75, "turbo": 0.25}, {"ok": 0.5, "egr": 0.5})
    0.5
    """
    return sum(abs(one.get(outcome, 0) - other.get(outcome, 0)) for outcome in {*one, *other}) / 2
