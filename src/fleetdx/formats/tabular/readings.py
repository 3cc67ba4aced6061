"""Turns a block's reading cells into numbers, labels, confidences and unknowns."""

from collections.abc import Mapping
from decimal import Decimal
from itertools import islice
from math import isnan, nan
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from fleetdx.domain.batch import Batch, Texts
from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Confidence
from fleetdx.domain.names import key
from fleetdx.formats.tabular.blocks import Block, Coded
from fleetdx.formats.tabular.formulas import unescaped
from fleetdx.formats.tabular.numerals import Numerals, is_blank

_Cell = tuple[float, str | None, float]  # number, label, confidence
_BLANK: _Cell = (nan, None, nan)
_SAMPLE = 100  # spellings of each column that vote on the decimal mark


def read_readings(block: Block, ids: list[str], numerals: Numerals) -> Batch:
    numbers = block.numbers
    numerals.learn(
        text
        for coded in block.coded.values()
        for text in islice(coded.values, _SAMPLE)
        if isinstance(text, str)
    )
    texts, confidences = {}, {}
    for column, coded in block.coded.items():
        values, labels, sureness = zip(*_cells(block, column, numerals), _BLANK, strict=True)
        if not all(map(isnan, values)):
            np.copyto(numbers[:, column], np.take(values, coded.indices), where=coded.indices >= 0)
        if found := _texts(coded, labels):
            texts[column] = found
        if not all(map(isnan, sureness)):
            confidences[column] = np.take(sureness, coded.indices)
    if (infinite := np.isinf(numbers)).any():
        numbers[infinite] = nan
    return Batch(ids, block.layout.names, numbers, texts, confidences)


def without_na(batch: Batch) -> Batch:
    """`na` is a blank, except in a column of labels, where it may well be one of them."""
    for column, (indices, spellings) in list(batch.texts.items()):
        labels = [None if key(label) == "na" else label for label in spellings]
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


def _cells(block: Block, column: int, numerals: Numerals) -> list[_Cell]:
    cells: list[_Cell] = []
    coded = block.coded[column]
    try:
        for value in coded.values:
            cells.append(_text(value, numerals) if isinstance(value, str) else _value(value))
    except InputError as error:
        line = block.lines[int(np.argmax(coded.indices == len(cells)))]
        raise block.origin.error(line, f"column {block.layout.names[column]!r}: {error}") from None
    return cells


def _text(text: str, numerals: Numerals) -> _Cell:
    text = text.strip("\0").strip()
    if (number := numerals.read(text)) is not None:
        return number, None, nan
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
