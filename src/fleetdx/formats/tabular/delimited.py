"""CSV and its kin. A large chunk whose every line is a plain row is split at once, and others by `csv`."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import suppress

from fleetdx.domain.limits import LINE_CHARACTERS
from fleetdx.formats.tabular.blocks import Block, Origin
from fleetdx.formats.tabular.grid import TITLE_ROWS, Line, checked_header, grid_blocks, header_among, matches
from fleetdx.formats.tabular.text import Chunk

_WORTH_ARROW = 16_000  # characters; a smaller chunk is split sooner row by row
_EMPTY_ROW = re.compile(r'\n[ \t",;|]*\n')


def read_delimited(text: Iterator[Chunk], origin: Origin, sought: Collection[str]) -> Iterator[Block]:
    first = next(text)
    while True:  # a pipe is not waited on once it has shown its header
        top = first.text.split("\n", TITLE_ROWS)[:-1]
        at = header_among((split_line(line, sought=sought)[1] for line in top), sought)
        separator, header = split_line(top[at], sought=sought)
        enough = len(top) == TITLE_ROWS or len(first.text) > LINE_CHARACTERS
        if enough or matches(header, sought) == len(sought) > 0 or not (more := next(text, None)):
            break
        first = Chunk(first.line, first.text + more.text)
    titled = Chunk(first.line + at, first.text.split("\n", at)[-1])
    line, header = next(split_rows(titled, iter(()), separator, origin._replace(skip=None)))
    head = Block(origin, header, [], [], "semicolons" if separator == ";" else "table", line)
    yield checked_header(head)
    height = 1 + sum(name.count("\n") for name in header)
    waiting = [Chunk(line + height, titled.text.split("\n", height)[-1])]  # a stack
    following = iter(lambda: waiting.pop() if waiting else next(text, None), None)
    for chunk in following:
        if len(chunk.text) > _WORTH_ARROW:
            from fleetdx.formats.tabular.arrow import plain_rows

            if _is_plain(chunk.text, top[at]) and (columns := plain_rows(chunk, separator, len(header))):
                yield head._replace(lines=range(chunk.line, chunk.line + len(columns[0])), columns=columns)
                continue
            if halves := chunk.halves():  # so that one odd row slows only those around it
                waiting += reversed(halves)
                continue
        yield from grid_blocks(head, split_rows(chunk, following, separator, origin))


def _is_plain(text: str, header: str) -> bool:
    """Whether it has no empty row, no repeat of the header, and no quote that Arrow would read otherwise."""
    if '"' in text and (' "' in text or text[text.rfind("\n", 0, -1) + 1 :].count('"') % 2):
        return False
    return header not in text and not _EMPTY_ROW.search(f"\n{text}")


def split_rows(chunk: Chunk, more: Iterator[Chunk], separator: str, origin: Origin) -> Iterator[Line]:
    """The rows of `chunk`, and of as many more as a quoted cell runs into. A stray quote costs one line."""
    waiting, line = deque(chunk.lines()), chunk.line
    taken: list[str] = []

    def lines() -> Iterator[str]:
        while waiting or (following := next(more, None)):
            if not waiting and following:
                waiting.extend(following.lines())
            taken.append(waiting.popleft())
            yield taken[-1] + "\n"

    while waiting:
        try:
            yield line, next(csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True))
            line += len(taken)
        except csv.Error as error:
            origin.reject(line, f"a quote is misplaced or never closed ({error})")
            waiting.extendleft(reversed(taken[1:]))
            line += 1
        taken.clear()


def split_line(line: str, separators: str = ";\t|,", sought: Collection[str] = ()) -> tuple[str, list[str]]:
    """The first separator that gives the most `sought` names and then the most cells, with those cells."""
    splits = []
    for separator in [separator for separator in separators if separator in line] or ",":
        with suppress(csv.Error):
            splits.append((separator, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))
    return max(splits, key=lambda split: (matches(split[1], sought), len(split[1])), default=(",", [line]))
