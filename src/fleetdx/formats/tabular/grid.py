"""Rows under a header, as text files and workbooks have them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from statistics import median_low
from typing import Any

from fleetdx.domain import limits
from fleetdx.domain.names import key
from fleetdx.formats.tabular.blocks import BLOCK_CELLS, Block

TITLE_ROWS = 100  # how far down a header is looked for
Line = tuple[int, list[Any]]


def is_filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def matches(cells: Iterable[Any], sought: Collection[str]) -> int:
    """How many of the `sought` keys the row has."""
    return len({key(str(cell)) for cell in cells}.intersection(sought))


def header_among(rows: Iterable[Sequence[Any]], sought: Collection[str]) -> int:
    """The row with the most of the `sought` names; failing any, the first that is as full as most."""
    scores = []
    for at, cells in enumerate(rows):
        scores.append((matches(cells, sought), sum(map(is_filled, cells[1:])) + any(map(is_filled, cells))))
        if scores[-1][0] == len(sought) > 0:
            return at
    if any(found for found, _ in scores):
        return scores.index(max(scores))
    usual = median_low([width for _, width in scores if width] or [0])
    return next((at for at, (_, width) in enumerate(scores) if width >= usual), 0)


def checked_header(head: Block) -> Block:
    if len(head.header) > 2 * limits.READINGS_PER_CASE:
        cause = f"{len(head.header):,} columns; the limit is {limits.READINGS_PER_CASE:,} readings"
        raise head.origin.error(head.header_line, cause)
    return head._replace(columns=[[] for _ in head.header])


def grid_blocks(head: Block, rows: Iterable[Line]) -> Iterator[Block]:
    """The rows that fit the header of `head`. Empty ones and repeats of the header are passed over."""
    width = len(head.header)
    needed = max((at + 1 for at, name in enumerate(head.header) if is_filled(name)), default=0)

    def fitting() -> Iterator[Line]:
        for line, cells in rows:
            if not any(map(is_filled, cells)) or cells == head.header:
                continue
            if len(cells) < needed or any(map(is_filled, cells[width:])):
                fix = "; quote a cell that contains the separator" if len(cells) > width else ""
                head.origin.reject(line, f"the row has {len(cells)} cells and the header has {width}{fix}")
            else:
                yield line, cells[:width] + [None] * (width - len(cells))

    kept = fitting()
    while some := list(islice(kept, BLOCK_CELLS // max(width, 10))):
        lines, cells = zip(*some, strict=True)
        yield head._replace(lines=lines, columns=list(zip(*cells, strict=True)))
