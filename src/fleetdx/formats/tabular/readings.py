"""Turns a block's reading cells into numbers, labels, confidences and unknowns."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from math import isnan, nan
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from fleetdx.domain.batch import Batch, Floats, Texts
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Confidence
from fleetdx.domain.names import folded, spell_number
from fleetdx.domain.values import is_blank, magnitudes, measurement, split_unit, ways_to_read
from fleetdx.formats.tabular.blocks import Block, Coded, is_arrow, is_split
from fleetdx.formats.tabular.formulas import unescaped
from fleetdx.formats.tabular.numerals import Numerals

_Cell = tuple[float, str | None, float]  # number, label, confidence
_BLANK: _Cell = (nan, None, nan)
_SAMPLE = 100  # cells of each column that vote on the decimal mark


def read_readings(block: Block, columns: dict[int, str], ids: list[str], numerals: Numerals) -> Batch:
    """`columns` has the name of each column that is a reading."""
    numerals.dialect, names = block.dialect, list(columns.values())
    parsed: Any = block.columns if is_split(block.columns) else None
    top = parsed.take(slice(_SAMPLE)) if parsed else block.columns
    for column, name in columns.items():
        if not parsed and isinstance(block.columns[column], np.ndarray):
            continue
        is_whole = parsed and parsed.plain[column] and not parsed.pointed[column]  # so it shows no mark
        if not (is_whole or numerals.is_sure_of(name)):
            numerals.learn(name, _first_texts(top[column]))
    shape = len(block.lines), len(names)
    numbers = parsed.numbers.take([*columns], axis=1, mode="clip") if parsed else np.empty(shape, order="F")
    texts, confidences = {}, {}
    for column, (source, name) in enumerate(columns.items()):
        if parsed and parsed.plain[source] and numerals.mark_for(".", name) == ".":
            continue
        if isinstance(cells := block.columns[source], np.ndarray):
            numbers[:, column] = cells
            continue
        numbers[:, column] = nan
        mark = next((mark for mark in ".," if numerals.mark_for(mark, name) == mark), None)
        if (coded := _fill_numbers(numbers[:, column], cells, mark)) is None:
            continue
        values, labels, sureness = zip(
            *_cells(block, name, coded, numerals, numbers[:, column]), _BLANK, strict=True
        )
        if not all(map(isnan, values)):
            np.copyto(numbers[:, column], np.take(values, coded.indices), where=coded.indices >= 0)
        if found := _texts(coded, labels):
            texts[column] = found
        if not all(map(isnan, sureness)):
            confidences[column] = np.take(sureness, coded.indices)
    if (infinite := np.isinf(numbers)).any():
        numbers[infinite] = nan
    return Batch(ids, names, numbers, texts, confidences)


def _first_texts(cells: Any) -> Any:
    if not is_arrow(cells):
        return cells[:_SAMPLE]
    return cells[:_SAMPLE].to_pylist() if str(cells.type) == "string" else ()


def _fill_numbers(numbers: Floats, cells: Any, mark: str | None) -> Coded | None:
    """Fill in the cells that are plainly numbers, and return the others."""
    if is_arrow(cells):
        from fleetdx.formats.tabular.arrow import fill_numbers

        return fill_numbers(numbers, cells, mark)
    if set(map(type, cells)) <= {float, int, bool, type(None)}:
        with suppress(OverflowError):
            numbers[:] = cells
            return None
    return Coded.of(cells)


def without_na(batch: Batch) -> Batch:
    """`na` is a blank, except in a column of labels, where it may well be one of them."""
    for column, (indices, spellings) in list(batch.texts.items()):
        labels = [None if folded(label) == "na" else label for label in spellings]
        if None in labels:
            rest = _texts(Coded(indices, spellings), (*labels, None))
            if rest is None:
                del batch.texts[column]
            elif (rest.indices >= 0).sum() < np.isfinite(batch.numbers[:, column]).sum():
                batch.texts[column] = rest
    return batch


def _texts(coded: Coded, labels: tuple[str | None, ...]) -> Texts | None:
    spellings = [label for label in dict.fromkeys(labels) if label is not None]
    if not spellings:
        return None
    index_of: dict[str | None, int] = {None: -1} | {label: index for index, label in enumerate(spellings)}
    return Texts(np.array([index_of[label] for label in labels], np.int32).take(coded.indices), spellings)


def _cells(block: Block, name: str, coded: Coded, numerals: Numerals, plain: Floats) -> list[_Cell]:
    """`plain` has the column's other numbers. A number that no mark settles may be like them in one way."""
    numerals.learn(name, coded.values[:_SAMPLE])
    cells: list[_Cell] = []
    errors: dict[int, InputError] = {}
    for value in coded.values:
        try:
            cells.append(_text(value, name, numerals) if isinstance(value, str) else _value(value))
        except InputError as error:
            errors[len(cells)] = error
            cells.append(_BLANK)
    usual = magnitudes([*plain.tolist(), *(cell[0] for cell in cells)]) if errors else ()
    for index, failure in errors.items():
        text = value.replace(".", ",") if isinstance(value := coded.values[index], str) else ""
        if (number := measurement(text, name, usual=usual)) is None:
            line = block.lines[int(np.argmax(coded.indices == index))]
            raise block.origin.error(line, f"column {name!r}: {failure}")
        cells[index] = number, None, nan
    return cells


def _text(text: str, name: str, numerals: Numerals) -> _Cell:
    """A number with a unit stays a text, since only a model knows which unit its reading is in."""
    numeral, unit = text.strip("\0").strip(), ""
    try:
        if (number := numerals.read(numeral, name)) is not None:
            return number, None, nan
        numeral, unit = split_unit(text := numeral)
        if unit and len(set(ways_to_read(numeral).values())) > 1:
            return nan, f"{spell_number(numerals.read(numeral, name) or 0)} {unit}", nan
    except InputError:
        if not (numerals.for_a_model or unit):
            raise
        left_open = f"{numeral.replace('.', ',')} {unit}".strip()  # with a point it would pass for settled
        return (None if unit else numerals.suggested(numeral, name)) or nan, left_open, nan
    if text.startswith('{"confidence"'):
        return _value(text.encode())
    return _BLANK if is_blank(text) else (nan, unescaped(text), nan)


def _value(value: Any) -> _Cell:
    try:
        if isinstance(value, Real | Decimal | np.bool_):
            return float(value), None, nan
        if isinstance(value, bytes) and value.startswith(b"{"):
            value = msgspec.json.decode(value, type=Confidence)
        elif isinstance(value, Mapping):
            value = msgspec.convert(value, Confidence)
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(str(error)) from None
    if isinstance(value, Confidence):
        if isinstance(value.value, str):
            return nan, value.value, value.confidence
        return nan if value.value is None else float(value.value), None, value.confidence
    if isinstance(value, list | tuple | set | np.ndarray):
        raise InputError("a reading is a number, a flag, a label or a confidence, not a list")
    if value is None or str(value) in ("<NA>", "NaT"):
        return _BLANK
    return nan, value.decode(errors="replace") if isinstance(value, bytes) else str(value), nan
