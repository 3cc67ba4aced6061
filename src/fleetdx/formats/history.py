"""Histories, cases and outcomes from files, frames and dicts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fleetdx import limits
from fleetdx.batch import Batch, History
from fleetdx.formats.blocks import Block, Messages, Origin, Skip
from fleetdx.formats.columns import USUAL, Columns
from fleetdx.formats.export import write_history
from fleetdx.formats.numerals import Numerals
from fleetdx.formats.outcomes import read_outcomes
from fleetdx.formats.readings import read_readings, without_na
from fleetdx.formats.roles import read_asset, read_codes, read_faults, read_ids, read_weight
from fleetdx.formats.sources import Source, name_of, read_blocks
from fleetdx.formats.times import Times
from fleetdx.names import Faults, key, spell_faults, usual_spellings

__all__ = ["Columns", "Source", "read_cases", "read_history", "read_outcomes", "write_history"]


def read_cases(source: Source, columns: Columns = USUAL, skip: Skip | None = None) -> Iterator[Batch]:
    """The cases a batch at a time, so that a file of any length takes the same memory.

    >>> [batch] = read_cases([{"case_id": "0042", "oil_kpa": "120", "smoke": "yes", "codes": "p0087"}])
    >>> next(batch.cases())
    Case(case_id='0042', readings={'oil_kpa': 120.0, 'smoke': 1.0}, codes=['P0087'], asset=None, time=None)
    """
    numerals, times = Numerals(columns.decimal), Times(columns.day_first)
    for block in read_blocks(
        source, columns.roles("case_id", optional=("faults", "weight")), columns, numerals, skip
    ):
        batch = _batch(block, numerals)
        if "time" in block.roles:
            batch = replace(
                batch, times=_unless_blank(times.column(block.origin, block.roles["time"], block.lines))
            )
        yield batch if isinstance(block, Messages) else without_na(batch)


def read_history(source: Source, columns: Columns = USUAL) -> History:
    """Every case with its outcome. A case whose `faults` is blank is unconfirmed."""
    numerals = Numerals(columns.decimal)
    batches: list[Batch] = []
    lines: list[int] = []
    names: set[str] = set()
    cells: dict[str, list[Any]] = {"faults": [], "time": [], "weight": []}
    origin, has_faults = Origin(name_of(source)), False
    for block in read_blocks(source, columns.roles("case_id", "faults"), columns, numerals):
        origin, has_faults = block.origin, has_faults or "faults" in block.roles
        batches.append(batch := _batch(block, numerals))
        lines += block.lines
        for role, gathered in cells.items():
            gathered += block.roles.get(role) or (role == "time" and batch.times) or [None] * len(batch)
        names.update(batch.names)
        if len(names) > limits.READINGS_PER_CASE:
            raise origin.error(None, f"over the limit of {limits.READINGS_PER_CASE:,} different readings")
    if not batches:
        raise origin.error(None, "there are no cases")
    if not has_faults:
        raise origin.error(None, columns.roles().missing("faults", batches[0].names))
    times = _unless_blank(Times(columns.day_first).column(origin, cells["time"], lines))
    weights = (
        origin.each(lambda cell: read_weight(cell, numerals), cells["weight"], lines)
        if columns.weight
        else None
    )
    history = History(
        replace(without_na(Batch.join(batches)), times=times),
        _in_usual_spellings(origin.each_distinct(read_faults, cells["faults"], lines)),
        None if weights is None else np.array(weights),
    )
    return _without_repeats(history, origin, lines)


def _batch(block: Block | Messages, numerals: Numerals) -> Batch:
    """The block's cases. Their times come later, since other blocks can show how to read them."""
    if isinstance(block, Messages):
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


def _in_usual_spellings(outcomes: list[Faults | None]) -> list[Faults | None]:
    usual = usual_spellings(fault for faults in outcomes if faults for fault in faults)
    respelled = {faults: faults and tuple(usual[key(fault)] for fault in faults) for faults in set(outcomes)}
    return [respelled[faults] for faults in outcomes]


def _without_repeats(history: History, origin: Origin, lines: Sequence[int]) -> History:
    """A row that repeats an earlier one is read once. An id cannot have two outcomes."""
    ids, outcomes = history.batch.ids, history.faults
    times_seen = Counter(ids)
    rows = [row for row, case_id in enumerate(ids) if times_seen[case_id] > 1]
    if not rows:
        return history
    confirmed: dict[str, int] = {}
    seen, repeats = set(), set()
    for row, case in zip(rows, history.batch.take(rows).cases(), strict=True):
        if (faults := outcomes[row]) is not None:
            first = confirmed.setdefault(case.case_id, row)
            if outcomes[first] != faults:
                raise origin.error(
                    lines[row],
                    f"case {case.case_id!r} is {spell_faults(faults)!r} here but "
                    f"{spell_faults(outcomes[first] or ())!r} on {origin.unit} {lines[first]}; keep one",
                )
        if (content := (repr(case), faults)) in seen:
            repeats.add(row)
        seen.add(content)
    if repeats:
        history.notes["case_id"] = f"{len(repeats):,} rows repeat an earlier row and are read once"
    return history.take([row for row in range(len(ids)) if row not in repeats])
