"""What `train` read, what it chose, and the cost to expect."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import RenderableType

from fleetdx.cli.display.terminal import grid, plain
from fleetdx.domain.costs import Costs
from fleetdx.domain.wording import money, prices_note, spell_share

_NAMES_LISTED = 8


def training_report(training: Mapping[str, Any], costs: Costs) -> Iterator[RenderableType]:
    by_note: dict[str, list[str]] = {}
    for name, note in training["columns"].items():
        by_note.setdefault(note, []).append(name)
    yield grid(
        ["read as", "columns"], ((note, _some(names)) for note, names in by_note.items()), title="Columns"
    )
    yield grid(["", "chosen"], training["choices"].items(), title="Choices")
    held = training["held_out"]
    rows = [
        ("cost if perfect", money(held["cost_perfect"])),
        ("cost", money(held["cost"])),
        ("cost if all human", money(held["cost_human"])),
        ("cost share (0 perfect, 1 all human)", spell_share(held["cost_share"])),
        ("escalated", f"{held['escalations'] / held['cases']:.1%}"),
        (
            "false positives / false negatives",
            f"{held['false_positives']:,.0f} / {held['false_negatives']:,.0f}",
        ),
    ]
    title = "Cost to expect, from cases held out of training"
    yield grid(["", f">{training['cases']:,} cases"], rows, title=title, caption=prices_note(costs))
    if training["unconfirmed"]:
        yield plain(f"{training['unconfirmed']:,} cases have no outcome and were left out.")
    yield plain(f"Wrote {training['model']}. It knows {_some(training['faults']) or 'no fault'}.")


def _some(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_LISTED
    return ", ".join(names[:_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
