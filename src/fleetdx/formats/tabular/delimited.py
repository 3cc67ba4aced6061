"""CSV and its kin. Arrow parses each large chunk whose every line is a plain row, and `csv` the others."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from fleetdx.formats.tabular.blocks import Block, Origin
from fleetdx.formats.tabular.columns import Roles
from fleetdx.formats.tabular.grid import TITLE_ROWS, Grid, Line
from fleetdx.formats.tabular.numerals import Numerals
from fleetdx.formats.tabular.text import Chunk

_SEPARATORS = ",;\t|"
_WORTH_ARROW = 100_000  # characters; a smaller chunk is parsed in less time than Arrow takes to load
_COLUMN_CHARACTERS = 50_000  # in a block: about 10,000 rows, whose diagnoses still take little memory


def read_delimited(
    text: Iterator[Chunk], origin: Origin, roles: Roles, numerals: Numerals
) -> Iterator[Block]:
    grid, separator, rest = _header(text, origin, roles)
    numerals.points_are_usual = separator != ";"
    waiting = [rest]  # a stack
    following = iter(lambda: waiting.pop() if waiting else next(text, None), None)
    plain, largest = None, max(len(grid.header), 8) * _COLUMN_CHARACTERS
    for chunk in following:
        if len(chunk.text) > _WORTH_ARROW:
            from fleetdx.formats.tabular.plain_rows import PlainRows

            plain = plain or PlainRows(separator, grid, numerals)
            if len(chunk.text) <= largest and (block := plain.block(chunk)):
                yield block
                continue
            if halves := chunk.halves():  # so that one odd row slows only those around it
                waiting += reversed(halves)
                continue
        yield from grid.blocks(split_rows(chunk, following, separator, origin))


def split_rows(chunk: Chunk, more: Iterator[Chunk], separator: str, origin: Origin) -> Iterator[Line]:
    """The rows of `chunk`, and of as many more chunks as a quoted cell runs on into."""
    waiting = deque(chunk.lines())

    def lines() -> Iterator[str]:
        while waiting or (following := next(more, None)):
            if not waiting and following:
                waiting.extend(following.lines())
            yield waiting.popleft() + "\n"

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True)
    while waiting:
        line = chunk.line + reader.line_num
        try:
            yield line, next(reader)
        except csv.Error as error:
            raise origin.error(line, f"a quote is misplaced or never closed ({error})") from None


def split_line(line: str, separators: str = _SEPARATORS) -> tuple[str, list[str]]:
    """The first separator that gives the most cells, and those cells."""
    return max(_splits(line, separators), key=lambda split: len(split[1]), default=(",", [line]))


def _splits(line: str, separators: str = _SEPARATORS) -> Iterator[tuple[str, list[str]]]:
    for separator in separators:
        with suppress(csv.Error):
            yield separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _header(text: Iterator[Chunk], origin: Origin, roles: Roles) -> tuple[Grid, str, Chunk]:
    """The header is the first line that some separator splits into the column that `roles` looks for."""
    widest: Line = (1, [])
    for chunk in text:
        start = 0
        for number, line in enumerate(chunk.text.split("\n", TITLE_ROWS)[:-1], chunk.line):
            if found := [(len(cells), sep) for sep, cells in _splits(line) if roles.is_header(cells)]:
                separator = max(found, key=lambda split: split[0])[1]
                return _below(Chunk(number, chunk.text[start:]), separator, origin, roles)
            widest = max(widest, (number, split_line(line)[1]), key=lambda row: len(row[1]))
            start += len(line) + 1
        if chunk.line + chunk.text.count("\n") > TITLE_ROWS:
            break
    if not roles.required or not any(map(str.strip, widest[1])):
        raise origin.error(
            None, "the file has no header" if any(map(str.strip, widest[1])) else "the file is empty"
        )
    raise origin.error(widest[0], roles.missing(roles.required[0], widest[1]))


def _below(chunk: Chunk, separator: str, origin: Origin, roles: Roles) -> tuple[Grid, str, Chunk]:
    line, header = next(split_rows(chunk, iter(()), separator, origin))
    height = 1 + sum(name.count("\n") for name in header)
    grid = Grid(origin, line, header, roles)
    return grid, separator, Chunk(line + height, chunk.text.split("\n", height)[-1])
