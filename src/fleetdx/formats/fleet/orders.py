"""Work orders, from rows that may each be one line of an order."""

import time
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import isnan
from typing import Any

import numpy as np
from msgspec.structs import replace

from fleetdx.domain import limits
from fleetdx.domain.errors import InputError
from fleetdx.domain.names import Faults, clean_faults, with_lists_split
from fleetdx.domain.signals import Order, order_of
from fleetdx.domain.values import split_unit
from fleetdx.formats.fleet.asset_names import identifier
from fleetdx.formats.fleet.source_rows import SourceReader, SourceRows
from fleetdx.formats.fleet.sources import OrderSource, listed
from fleetdx.formats.fleet.summary import ColumnSummary
from fleetdx.formats.tabular.roles import read_faults, text_of

_LARGEST_COST = 1e12


def read_orders(source: OrderSource, reader: SourceReader) -> list[Order]:
    """The rows of one id and asset are one order, except that planned lines stay apart from repairs."""
    exports: dict[tuple[str, str, bool, float], dict[str, list[Order]]] = defaultdict(dict)
    for run in reader.runs():
        for line in _lines(source, reader, run):
            by_file = exports[line.order_id, line.asset, line.planned, line.opened]
            by_file.setdefault(run.file.shown, []).append(line)
    orders: dict[tuple[str, str, bool], list[Order]] = defaultdict(list)
    for identity, by_file in exports.items():
        # Overlapping exports repeat an order: take the last that has it closed, or else the last.
        orders[identity[:3]] += max(reversed(by_file.values()), key=_are_closed)
    reader.summary.orders = len(orders)
    merged = []
    for lines in orders.values():
        try:
            merged.append(_merged(list(dict.fromkeys(lines))))
        except InputError as error:
            raise reader.entry.section.error("id", f"order {lines[0].order_id!r}: {error}") from None
    split = with_lists_split(order.faults for order in merged)
    return [replace(order, faults=split[order.faults]) for order in merged]


def with_distinct_ids(orders: Iterable[Order]) -> list[Order]:
    """By `opened`. Of orders that share an id the earliest keeps it, so new rows change no older id."""
    ordered = sorted(dict.fromkeys(orders), key=lambda order: order.opened)
    taken = {order.order_id for order in ordered}
    uses: dict[str, int] = defaultdict(int)
    for at, order in enumerate(ordered):
        uses[order.order_id] += 1
        if uses[order.order_id] > 1:
            while (
                free := f"{order.order_id[: limits.NAME_CHARACTERS - 10]}~{uses[order.order_id]}"
            ) in taken:
                uses[order.order_id] += 1
            taken.add(free)
            ordered[at] = replace(order, order_id=free)
    return ordered


def _lines(source: OrderSource, reader: SourceReader, run: SourceRows) -> Iterator[Order]:
    names, opened = run.asset_names(), run.times("opened")
    closed = opened if source.closed is None else run.times("closed", may_be_blank=True)
    planned = run.holds("planned", source.planned, blank=False).tolist()
    ids = [None] * len(planned) if source.id is None else run.each(run.column("id"), identifier)
    faults = [run.each(run.column("fault", name), read_faults) for name in listed(source.fault)]
    texts = [run.each(run.column("text", name), text_of) for name in listed(source.text)]
    costs = [None] * len(planned) if source.cost is None else _costs(run, reader.summary.columns)
    lines, now = [], time.time()
    for row in np.flatnonzero(run.good).tolist():
        name = names[1][names[0][row]] or ""
        try:
            lines.append(
                order_of(
                    ids[row],
                    reader.names.main[reader.names.number(name)],
                    float(opened[row]),
                    None if isnan(closed[row]) else float(closed[row]),
                    _all_faults([column[row] for column in faults]),
                    _all_texts([column[row] for column in texts]),
                    planned=planned[row],
                    cost=costs[row],
                    now=now,
                )
            )
        except InputError as error:
            run.reject(row, str(error))
    run.accept(names, opened)
    yield from lines


def _costs(run: SourceRows, summaries: list[ColumnSummary]) -> list[float | None]:
    """A cell that is no amount leaves the cost unknown: the repair still happened."""
    column = run.column("cost")
    run.rows.readings([column], run.reject)  # settles the decimal mark, or says that the file leaves it open

    def cost(cell: Any) -> float | None:
        if isinstance(cell, float) and abs(cell) <= _LARGEST_COST:
            return cell
        if (text := text_of(cell)) is None:
            return None
        amount = run.rows.numerals.read(split_unit(_without_currency(text))[0], run.rows.header[column])
        if amount is not None and abs(amount) <= _LARGEST_COST:
            return amount
        if not summaries:
            why = f"its cells that are not amounts, such as {text[:40]!r}"
            summaries.append(ColumnSummary(run.rows.header[column], left_out=why))
        return None

    return run.each(column, cost)


def _without_currency(text: str) -> str:
    return "".join(character for character in text if unicodedata.category(character) != "Sc")


def _merged(lines: Sequence[Order]) -> Order:
    costs = [line.cost for line in lines if line.cost is not None]
    text = _all_texts([line.text for line in lines])
    return replace(
        lines[0],
        opened=min(line.opened for line in lines),
        closed=max(line.closed or 0.0 for line in lines) if _are_closed(lines) else None,
        faults=_all_faults([line.faults for line in lines]),
        text=text and text[: limits.NOTE_CHARACTERS],
        cost=max(0.0, sum(costs)) if costs else None,  # a line may be a credit
    )


def _are_closed(lines: Iterable[Order]) -> bool:
    return all(line.closed is not None for line in lines)


def _all_faults(found: Sequence[Faults | None]) -> Faults | None:
    if len(known := [faults for faults in found if faults is not None]) < 2:
        return known[0] if known else None
    return clean_faults(fault for faults in known for fault in faults)


def _all_texts(texts: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, texts))) or None
