"""The file of orders' texts and what each `means`, which a person fills in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from fleetdx.domain.errors import InputError
from fleetdx.domain.limits import NOTE_CHARACTERS
from fleetdx.domain.names import checked, folded, found_faults, key, spell_faults
from fleetdx.engine.model.order_texts import Meaning
from fleetdx.formats.atomic import replacing
from fleetdx.formats.side_files import pairs
from fleetdx.formats.tabular.formulas import escaped
from fleetdx.formats.tabular.roles import text_of

ROUTINE = "routine"


def read_text_map(path: Path) -> dict[str, Meaning]:
    """A line whose `means` is blank is still to be mapped. Other columns are passed over."""
    mapped: dict[str, Meaning] = {}
    seen: dict[str, Meaning] = {}
    for origin, line, text_cell, means_cell in pairs(path, "text", "means"):
        with origin.at(line):
            if (text := text_of(text_cell)) and (means := text_of(means_cell)):
                meaning = mapped[checked(text, "the text", NOTE_CHARACTERS)] = parse_meaning(means)
                if seen.setdefault(folded(text), meaning) != meaning:
                    raise InputError(f"{text!r} means something else above; keep one")
    return mapped


def write_text_map(path: Path, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([headings, *([escaped(str(cell)) for cell in row] for row in rows)])
    with replacing(path, private=True) as file:
        file.write(text.getvalue().encode("utf-8-sig"))


def parse_meaning(means: str) -> Meaning:
    """
    >>> parse_meaning("Routine"), parse_meaning("no fault found"), parse_meaning("egr + turbo")
    (None, (), ('egr', 'turbo'))
    """
    if key(means) in (ROUTINE, key("routine work")):
        return None
    if not means.strip() or (found := found_faults([means])) is None:
        raise InputError(f"{means!r} says nothing; give a fault, `{ROUTINE}` or `ok`")
    return found


def spell_meaning(meaning: Meaning) -> str:
    return ROUTINE if meaning is None else spell_faults(meaning)
