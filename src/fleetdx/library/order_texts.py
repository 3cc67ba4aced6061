"""The lines of work orders as a file for a spreadsheet."""

from pathlib import Path

from fleetdx.domain.progress import OpenEndedProgress
from fleetdx.feeds.texts.learning import learn_texts
from fleetdx.feeds.texts.lines import count_orders, fresh_reader, lines_of, unsure_groups
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.formats.fleet.reading import open_fleet
from fleetdx.formats.text_map import read_text_map, spell_meaning, write_text_map
from fleetdx.ledger import Ledger
from fleetdx.ledger.faults import FaultNames
from fleetdx.runtime.settings import Settings

_HEADINGS = ("text", "means", "orders", "group", "suggestion", "taken_as", "mapped_by")


def write_order_lines(
    output: Path,
    fleet: Path | None,
    *,
    every: bool,
    database_url: str | None,
    progress: OpenEndedProgress | None,
) -> tuple[int, int]:
    """Returns how many orders are mapped, and how many are not.

    What a person has filled in `output` already stays there, and nothing that was learned goes under `means`.
    """
    kept = read_text_map(output) if output.exists() else {}
    if fleet:
        with open_fleet(fleet, progress) as export:
            orders, mapped = export.orders, export.text_map
        reader = OrderTextReader(mapped, learn_texts(orders, mapped, FaultNames({})))
    else:
        with (
            Ledger.open_existing(Settings.load(database_url=database_url).database_url) as ledger,
            ledger.read() as db,
        ):
            reader, orders = fresh_reader(db)
    lines = lines_of(orders, reader)
    rows: list[list[object]] = [[text, spell_meaning(meaning)] for text, meaning in kept.items()]
    for number, group in enumerate(unsure_groups([line for line in lines if line.text not in kept]), 1):
        rows += [
            [one.text, "", one.orders, number, "" if one.means is None else spell_meaning(one.means)]
            for one in group
        ]
    if every:
        rows += [
            [one.text, "", one.orders, "", "", spell_meaning(one.means), one.mapped_by]
            for one in lines
            if one.mapped_by
        ]
    write_text_map(output, _HEADINGS, (row + [""] * (len(_HEADINGS) - len(row)) for row in rows))
    return count_orders(lines)
