"""One case as lines of `event,confidence`, the input that goes with table text."""

from collections.abc import Collection, Iterator
from itertools import chain

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Case, Confidence, Value
from fleetdx.domain.names import key
from fleetdx.formats.table_text import content_lines, parse_event, split_cells
from fleetdx.formats.tabular.blocks import Origin
from fleetdx.formats.tabular.grid import TITLE_ROWS, matches
from fleetdx.formats.tabular.numerals import fraction, hand_written
from fleetdx.formats.tabular.text import Chunk, whole_text

_HEADER = ["event", "confidence"]


def are_event_lines(first: Chunk, sought: Collection[str]) -> bool:
    """Whether the file has no header, and starts with a name and a number."""
    lines = (line for _, line in content_lines("\n".join(first.text.split("\n", TITLE_ROWS)[:-1])))
    cells = split_cells(next(lines, ""))
    if len(cells) != 2 or any(matches(row, sought) for row in chain([cells], map(split_cells, lines))):
        return False
    return list(map(key, cells)) == _HEADER or hand_written(cells[1]) is not None


def read_event_lines(text: Iterator[Chunk], origin: Origin, case_id: str) -> Case:
    readings: dict[str, Value] = {}
    seen: dict[str, int] = {}
    for number, line in content_lines(whole_text(text, origin.name, limits.MESSAGE_BYTES)):
        with origin.at(number):
            if list(map(key, cells := split_cells(line))) == _HEADER:
                continue
            name, value = _reading(cells)
            if (first := seen.setdefault(key(name), number)) != number:
                raise InputError(f"{name!r} is also on line {first}")
            readings[name] = value
    return Case(case_id, readings)


def _reading(cells: list[str]) -> tuple[str, Value]:
    if not 1 <= len(cells) <= 2:
        raise InputError(f"the line has {len(cells)} cells; write `event,confidence`")
    event = parse_event(cells[0])
    if event.test not in ("plain", "="):
        raise InputError(f"a confidence cannot answer {cells[0]!r}; give the reading in a CSV or JSON case")
    if cells[1:] in ([], ["-"], ["?"]):
        return event.reading, None
    confidence = fraction(cells[1], "a confidence")
    if event.test == "plain" and confidence in (0, 1):
        return event.reading, confidence
    return event.reading, Confidence(confidence, event.value)
