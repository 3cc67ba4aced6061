"""What `train` read, what it chose, and the cost to expect."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType

from fleetdx.cli.display.show_columns import columns_table, some
from fleetdx.cli.display.terminal import grid, plain
from fleetdx.domain.costs import Costs
from fleetdx.domain.wording import money, prices_note, spell_share


def training_report(training: Mapping[str, Any], costs: Costs) -> Iterator[RenderableType]:
    yield columns_table(training["columns"])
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
    yield plain(f"Wrote {training['model']}. It knows {some(training['faults']) or 'no fault'}.")
