"""Histories, cases and outcomes from files, frames and dicts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain import limits
from fleetdx.domain.batch import Batch, History
from fleetdx.domain.names import Faults, key, usual_spellings
from fleetdx.formats.export import write_history
from fleetdx.formats.outcomes import read_outcomes
from fleetdx.formats.sources import Source, name_of, read_blocks
from fleetdx.formats.tabular.blocks import Block, MessageBlock, Origin, Skip
from fleetdx.formats.tabular.columns import USUAL, Columns
from fleetdx.formats.tabular.numerals import Numerals
from fleetdx.formats.tabular.readings import read_readings, without_na
from fleetdx.formats.tabular.repeated_rows import RepeatedRows
from fleetdx.formats.tabular.roles import read_asset, read_codes, read_faults, read_ids, read_weight
from fleetdx.formats.tabular.times import Times

__all__ = [
    "Columns",
    "Source",
    "read_cases",
    "read_history",
    "read_outcomes",
    "stream_history",
    "write_history",
]


def read_cases(source: Source, columns: Columns = USUAL, skip: Skip | None = None) -> Iterator[Batch]:
    """The cases a batch at a time, so that a file of any length takes the same memory.

    >>> [batch] = read_cases([{"case_id": "0042", "oil_kpa": "120", "smoke": "yes", "codes": "p0087"}])
    >>> next(batch.cases())
    Case(case_id='0042', readings={'oil_kpa': 120.0, 'smoke': 1.0}, codes=['P0087'], asset=None, time=None)
    """
    numerals, times = Numerals(columns.decimal), Times(columns.day_first)

    def cases(whole: Block | MessageBlock, rows: slice) -> Batch:
        block = whole.take(rows)
        batch = _batch(block, numerals)
        if "time" in block.roles:
            read = times.column(block.origin, block.roles["time"], block.lines)
            batch = replace(batch, times=_unless_blank(read))
        return batch if isinstance(block, MessageBlock) else without_na(batch)

    roles = columns.roles("case_id", optional=("faults", "weight"))
    for block in read_blocks(source, roles, columns, numerals, skip):
        yield from block.origin.salvaged(partial(cases, block), range(len(block.lines)))


def read_history(source: Source, columns: Columns = USUAL) -> History:
    """Every case with its outcome. A case whose `faults` is blank is unconfirmed."""
    numerals, repeats = Numerals(columns.decimal), RepeatedRows()
    parts = list(_parts(source, columns, numerals, repeats))
    origin, lines = parts[-1].origin, [line for part in parts for line in part.lines]
    times = Times(columns.day_first).column(origin, [cell for part in parts for cell in part.times], lines)
    weights = [cell for part in parts for cell in part.weights]
    return History(
        replace(without_na(Batch.join([part.history.batch for part in parts])), times=_unless_blank(times)),
        _in_usual_spellings([faults for part in parts for faults in part.written], {}),
        np.array(origin.each(lambda cell: read_weight(cell, numerals), weights, lines))
        if columns.weight
        else None,
        {"case_id": f"{repeats.count:,} rows repeat an earlier row and are read once"}
        if repeats.count
        else {},
    )


def stream_history(source: Source, columns: Columns = USUAL) -> Iterator[History]:
    """The same a part at a time, without times and weights. Of earlier parts it keeps ids and outcomes."""
    for part in _parts(source, columns, Numerals(columns.decimal), RepeatedRows()):
        if len(part.history):
            yield History(without_na(part.history.batch), part.history.faults)


class _Part(NamedTuple):
    history: History  # each fault as it was first spelled
    origin: Origin
    lines: Sequence[int]
    written: Sequence[Faults | None]
    times: Sequence[Any]
    weights: Sequence[Any]


def _parts(source: Source, columns: Columns, numerals: Numerals, repeats: RepeatedRows) -> Iterator[_Part]:
    names: dict[str, None] = {}
    spellings: dict[str, str] = {}
    origin, has_cases, has_faults = Origin(name_of(source)), False, False
    for block in read_blocks(source, columns.roles("case_id", "faults"), columns, numerals):
        origin, has_cases, has_faults = block.origin, True, has_faults or "faults" in block.roles
        batch, blanks = _batch(block, numerals), [None] * len(block.lines)
        names |= dict.fromkeys(batch.names)
        if len(names) > limits.READINGS_PER_CASE:
            raise origin.error(None, f"over the limit of {limits.READINGS_PER_CASE:,} different readings")
        written = origin.each_distinct(read_faults, block.roles.get("faults", blanks), block.lines)
        history = History(batch, _in_usual_spellings(written, spellings))
        times = block.roles.get("time") or batch.times or blanks
        cells: list[Any] = [block.lines, written, times, block.roles.get("weight", blanks)]
        if len(rows := repeats.fresh(history, origin, block.lines, times)) < len(history):
            history, cells = history.take(rows), [[column[row] for row in rows] for column in cells]
        yield _Part(history, origin, *cells)
    if not has_cases:
        raise origin.error(None, "there are no cases")
    if not has_faults:
        raise origin.error(None, columns.roles().missing("faults", list(names)))


def _batch(block: Block | MessageBlock, numerals: Numerals) -> Batch:
    """The block's cases. Their times come later, since other blocks can show how to read them."""
    if isinstance(block, MessageBlock):
        if len(set[str]().union(*(case.readings for case in block.cases))) > limits.READINGS_PER_CASE:
            raise block.origin.error(
                None, f"over the limit of {limits.READINGS_PER_CASE:,} different readings"
            )
        return Batch.of(block.cases)
    origin, lines = block.origin, block.lines
    return replace(
        read_readings(block, read_ids(block), numerals),
        codes=_unless_blank(origin.each_distinct(read_codes, block.roles.get("codes", ()), lines)),
        assets=_unless_blank(origin.each_distinct(read_asset, block.roles.get("asset", ()), lines)),
    )


def _unless_blank(cells: list[Any]) -> list[Any] | None:
    return None if cells.count(None) == len(cells) else cells


def _in_usual_spellings(outcomes: list[Faults | None], settled: dict[str, str]) -> list[Faults | None]:
    """`settled` has the spellings that earlier outcomes chose, and gains those of these."""
    settled |= usual_spellings(fault for faults in outcomes if faults for fault in faults) | settled
    respelled = {
        faults: faults and tuple(settled[key(fault)] for fault in faults) for faults in set(outcomes)
    }
    return [respelled[faults] for faults in outcomes]
