"""Tables as text: a header `!,,evA,evB` over rows `hyp1+hyp2,weight,cell,cell`."""

import csv
import io
import re
from collections.abc import Iterator
from functools import lru_cache

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import checked, clean_faults, key, spell_faults, spell_number, usual_spellings
from fleetdx.engine.readings.event import Event, Terms
from fleetdx.engine.tables.table import Cell, Row, Table
from fleetdx.formats.tabular.blocks import Origin
from fleetdx.formats.tabular.delimited import split_line, split_rows
from fleetdx.formats.tabular.formulas import escaped, unescaped
from fleetdx.formats.tabular.numerals import Numerals, fraction, hand_written
from fleetdx.formats.tabular.roles import unless_totals
from fleetdx.formats.tabular.text import Chunk

_HEADER = re.compile(r'^ *"?! *"?([,;\t])', re.MULTILINE)
_NAME = r"(?:`((?:[^`]|``)+)`|([^<>=]+?))"  # backticks keep a name that looks like a test
_EVENT = re.compile(rf"{_NAME}(?: ?(<=|(?<!!)=(?!=)) ?(.+)| (is blank))?", re.DOTALL | re.IGNORECASE)
_FACTOR = r" ?([+-]) ?([\d.,]+(?:e[+-]?\d+)?) ?\* ?"
_TERM = re.compile(rf"{_FACTOR}(?:`((?:[^`]|``)+)`|([^`*]+?))(?=$|{_FACTOR})", re.IGNORECASE)


def parse_table(text: str, source: object) -> Table:
    """
    >>> parse_table("!,,smoke,oil_kpa <= 140\\npump,2,-,0.9/0.5\\n", "example").rows
    [Row(faults=('pump',), weight=2.0, cells={1: Cell(confidence=0.9, relevance=0.5)})]
    """
    origin = Origin(source)
    if not (found := _HEADER.search(text)):
        raise origin.error(None, "not a model file, nor table text with a header like `!,,evA,evB`")
    body = re.sub(r"(?m)^[ \t]*#.*$", "", text[found.start() :])
    split = split_rows(Chunk(text.count("\n", 0, found.start()) + 1, body + "\n"), iter(()), found[1], origin)
    filled = ((line, cells) for line, padded in split if (cells := _trimmed(padded)))
    line, header = next(filled)
    with origin.at(line):
        events = _events(header)
    rows = []
    for line, cells in filled:
        with origin.at(line):
            rows.append(_row(cells, events))
    if not any(row.weight for row in rows):
        raise origin.error(None, "the table has no row with a weight above 0")
    usual = usual_spellings(fault for row in rows for fault in row.faults)
    return Table(events, [row._replace(faults=tuple(usual[key(f)] for f in row.faults)) for row in rows])


def write_table(table: Table) -> str:
    """Text that reads back as the same table, to the last digit."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["!", "", *map(_spell_event, table.events)])
    for faults, weight, cells in table.rows:
        name = escaped(spell_faults(faults))
        spelled = ["-"] * len(table.events)
        for event, cell in cells.items():
            spelled[event] = _spell_cell(cell)
        writer.writerow(
            [f"'{name}" if name.lstrip("'").startswith(("#", "!")) else name, spell_number(weight)]
        )
        text.seek(text.tell() - 1)  # the cells need no quoting, and there may be thousands
        text.write(f",{','.join(spelled)}\n")
    return text.getvalue()


def content_lines(text: str) -> Iterator[tuple[int, str]]:
    """The numbered lines that are neither comments nor empty."""
    for number, line in enumerate(io.StringIO(text), 1):
        if line.strip(" \t,;\n") and not line.lstrip().startswith("#"):
            yield number, line


def split_cells(line: str) -> list[str]:
    """Where a line has as many of each, a comma is a decimal mark and the other separates."""
    return _trimmed(split_line(line, ";\t,")[1])


def parse_event(text: str) -> Event:
    """
    >>> parse_event("oil_kpa<=140")
    Event(reading='oil_kpa', test='<=', value=140.0, terms=())
    >>> parse_event("oil_kpa <= 40 + 0.1*rpm - 2*oil_c").terms
    ((0.1, 'rpm'), (-2.0, 'oil_c'))
    """
    text = unescaped(" ".join(checked(text, "an event", 10 * limits.NAME_CHARACTERS).split()))
    if not (parts := _EVENT.fullmatch(text)):
        raise InputError(
            f"{text!r} is not an event; write `name`, `name <= 140`, `name = label` or `name is blank`"
        )
    quoted, bare, test, value, blank = parts.groups()
    reading = checked(bare or quoted.replace("``", "`"), "a reading's name")
    if test == "=":
        return Event(reading, "=", value)
    if test == "<=":
        return Event(reading, "<=", *_bound(value, text))
    return Event(reading, "blank" if blank else "plain")


def _bound(text: str, event: str) -> tuple[float, Terms]:
    found = list(_TERM.finditer(text))
    number = text[: found[0].start()] if found else text
    if number + "".join(term[0] for term in found) != text:
        raise InputError(f"in {event!r}, {text!r} is not a number followed by terms such as `+ 0.1*rpm`")
    terms = [
        (_number(t[1] + t[2], event), checked(t[4] or t[3].replace("``", "`"), "a reading's name"))
        for t in found
    ]
    return _number(number, event), tuple(term for term in terms if term[0])


def _number(text: str, event: str) -> float:
    try:
        number = Numerals().read(text)
    except InputError:
        raise InputError(f"{text!r} could be thousands or decimals; write it with no comma") from None
    if number is None:
        raise InputError(f"in {event!r}, {text!r} is not a number")
    return number


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _events(header: list[str]) -> list[Event]:
    if len(header) < 3 or key(header[1]) not in ("", "weight"):
        raise InputError("the header is `!`, an empty cell over the weights, then the events: `!,,evA,evB`")
    events = list(map(parse_event, header[2:]))
    usual = usual_spellings(name for event in events for name in event.readings)
    if len(usual) > limits.READINGS_PER_CASE:
        raise InputError(f"{len(usual):,} readings; the limit is {limits.READINGS_PER_CASE:,}")
    events = [event.renamed(lambda name: usual[key(name)]) for event in events]
    seen: dict[Event, int] = {}
    for column, event in enumerate(events, 3):
        if (first := seen.setdefault(event._replace(value=key(str(event.value))), column)) != column:
            raise InputError(f"columns {first} and {column} are both {str(event)!r}; remove one")
    return events


def _row(cells: list[str], events: list[Event]) -> Row:
    if cells[0] == "!":
        raise InputError("a second header; a file holds one table")
    if len(cells) != len(events) + 2:
        raise InputError(
            f"the row has {len(cells)} cells and the header has {len(events) + 2}; `-` is irrelevant"
        )
    if (weight := hand_written(cells[1])) is None or weight < 0:
        raise InputError(f"a weight is a number that is not negative, not {cells[1][:40]!r}")
    name = cells[0][1:] if re.match("'+[#!]", cells[0]) else unescaped(cells[0])
    relevant = {
        at: _cell(text, events[at]) for at, text in enumerate(cells[2:]) if text not in ("-", "\u2013")
    }
    return Row(clean_faults([unless_totals(name)]), weight, relevant)


def _cell(text: str, event: Event) -> Cell:
    confidence, slash, relevance = text.partition("/")
    return Cell(
        fraction(confidence, f"the training confidence of {str(event)!r}"),
        fraction(relevance, f"the relevance of {str(event)!r}") if slash else 1.0,
    )


def _spell_event(event: Event) -> str:
    def quoted(name: str) -> str:
        unsafe = re.search(r"[<>=`]|(?i: is blank)$|!$", name) or (event.terms and "*" in name)
        return "`{}`".format(name.replace("`", "``")) if unsafe else name

    return escaped(" ".join(str(event.renamed(quoted)).split()))


@lru_cache(maxsize=16)  # a tree's cells are all 0 or 1
def _spell_cell(cell: Cell) -> str:
    return spell_number(cell.confidence) + ("" if cell.relevance == 1 else f"/{spell_number(cell.relevance)}")
