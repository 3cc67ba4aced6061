"""Histories, cases and outcomes from files, frames and dicts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fleetdx.domain import limits
from fleetdx.domain.batch import Batch, Floats, History
from fleetdx.domain.names import Faults, key, usual_spellings, with_lists_split
from fleetdx.formats.export import write_history
from fleetdx.formats.outcomes import read_outcomes
from fleetdx.formats.sources import Source, name_of, read_rows
from fleetdx.formats.tabular.blocks import Origin, Skip
from fleetdx.formats.tabular.columns import USUAL, Columns
from fleetdx.formats.tabular.numerals import Numerals
from fleetdx.formats.tabular.readings import read_readings, without_na
from fleetdx.formats.tabular.repeated_rows import RepeatedRows
from fleetdx.formats.tabular.roles import (
    FlatRows,
    MessageRows,
    asset_or_none,
    codes_of_rows,
    read_asset,
    read_faults,
    read_ids,
    read_weight,
)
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
    numerals, times = Numerals(columns.decimal, for_a_model=True), Times(columns.day_first)

    def cases(whole: FlatRows | MessageRows, some: slice) -> Batch:
        batch = _batch(rows := whole.take(some), numerals)
        if "time" in rows.roles:
            batch = replace(batch, times=_unless_blank(times.where_readable(rows.roles["time"])))
        return batch

    roles = columns.roles("case_id", optional=("faults", "weight"))
    for rows in read_rows(source, roles, columns, skip):
        yield from rows.origin.salvaged(partial(cases, rows), range(len(rows.lines)))


def read_history(source: Source, columns: Columns = USUAL) -> History:
    """Every case with its outcome. A case whose `faults` is blank is unconfirmed."""
    numerals, repeats = Numerals(columns.decimal), RepeatedRows()
    parts = list(_parts(source, columns, numerals, repeats))
    origin, lines = parts[-1].origin, [line for part in parts for line in part.lines]
    times = Times(columns.day_first).column(origin, [cell for part in parts for cell in part.times], lines)
    written = [faults for part in parts for faults in part.written]

    def weights(cells: list[Any]) -> Floats | None:
        return (
            np.array(origin.each(partial(read_weight, numerals=numerals), cells, lines))
            if _unless_blank(cells)
            else None
        )

    return History(
        replace(without_na(Batch.join([part.history.batch for part in parts])), times=_unless_blank(times)),
        _in_usual_spellings(list(map(with_lists_split(written).__getitem__, written)), {}),
        weights([cell for part in parts for cell in part.weights]),
        {"case_id": f"{repeats.count:,} rows repeat an earlier row and are read once"}
        if repeats.count
        else {},
        weights([cell for part in parts for cell in part.stands_for]),
    )


def stream_history(source: Source, columns: Columns = USUAL) -> Iterator[History]:
    """The same a part at a time, to test a model on. Of earlier parts it keeps ids and outcomes."""
    times = Times(columns.day_first)
    for part in _parts(source, columns, Numerals(columns.decimal, for_a_model=True), RepeatedRows()):
        if len(part.history):
            batch = replace(part.history.batch, times=_unless_blank(times.where_readable(part.times)))
            yield History(batch, part.history.faults)


class _Part(NamedTuple):
    history: History  # each fault as it was first spelled
    origin: Origin
    lines: Sequence[int]
    written: Sequence[Faults | None]
    times: Sequence[Any]
    weights: Sequence[Any]
    stands_for: Sequence[Any]


def _parts(source: Source, columns: Columns, numerals: Numerals, repeats: RepeatedRows) -> Iterator[_Part]:
    names: dict[str, None] = {}
    spellings: dict[str, str] = {}
    origin, has_cases, has_faults = Origin(name_of(source)), False, False
    for block in read_rows(source, columns.roles("case_id", "faults"), columns):
        origin, has_cases, has_faults = block.origin, True, has_faults or "faults" in block.roles
        batch, blanks = _batch(block, numerals), [None] * len(block.lines)
        names |= dict.fromkeys(batch.names)
        if len(names) > limits.READINGS_PER_CASE:
            raise origin.error(None, f"over the limit of {limits.READINGS_PER_CASE:,} different readings")
        written = origin.each_distinct(read_faults, block.roles.get("faults", blanks), block.lines)
        history = History(batch, _in_usual_spellings(written, spellings))
        times = block.roles.get("time") or batch.times or blanks
        cells: list[Any] = [
            block.lines,
            written,
            times,
            *(block.roles.get(role, blanks) for role in ("weight", "stands_for")),
        ]
        if len(rows := repeats.fresh(history, origin, block.lines, times)) < len(history):
            history, cells = history.take(rows), [[column[row] for row in rows] for column in cells]
        yield _Part(history, origin, *cells)
    if not has_cases:
        raise origin.error(None, "there are no cases")
    if not has_faults:
        raise origin.error(None, columns.roles().missing("faults", list(names)))


def _batch(block: FlatRows | MessageRows, numerals: Numerals) -> Batch:
    """The block's cases. Their times come later, since other blocks can show how to read them."""
    if isinstance(block, MessageRows):
        if len(set[str]().union(*(case.readings for case in block.cases))) > limits.READINGS_PER_CASE:
            raise block.origin.error(
                None, f"over the limit of {limits.READINGS_PER_CASE:,} different readings"
            )
        return Batch.of(block.cases)
    origin, lines = block.origin, block.lines
    return replace(
        read_readings(block.block, block.layout.named_readings, read_ids(block), numerals),
        codes=_unless_blank(codes_of_rows(block)),
        assets=_unless_blank(
            origin.each_distinct(
                asset_or_none if numerals.for_a_model else read_asset, block.roles.get("asset", ()), lines
            )
        ),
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
