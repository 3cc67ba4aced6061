"""Deciding what each column of a history is, and where a number's events may cut it."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fleetdx.domain import limits
from fleetdx.domain.batch import Batch, Floats
from fleetdx.domain.fillers import are_fillers, may_be_fillers
from fleetdx.domain.messages import UNREAD
from fleetdx.domain.names import folded, key, spell_number, usual_spellings
from fleetdx.domain.units import converted, is_unit, unit_in_name
from fleetdx.domain.values import (
    are_flags,
    as_flag,
    is_blank,
    magnitudes,
    means_no_data,
    measurement,
    split_unit,
)
from fleetdx.engine.compiled import Flags, Ints
from fleetdx.engine.readings.reading import YES_NO, Reading

MOST_CUTS, _GAPS = 254, 8
MOST_LABELS = 254  # the commonest; a rarer one is diagnosed like one never seen
MOST_CODES = 4096
_OFTEN_CASES, _OFTEN_SHARE = 3, 0.02  # fillers, before one is as ordinary as a blank
_FEW_NUMERALS = 8  # up to this many, numerals before a word that is no known unit are labels
_MOSTLY = 0.8  # of a column's cells must be numbers for it to be numeric
_ENOUGH = 20  # cases, before values that never repeat are taken for identifiers
_ENOUGH_LABELS = 8  # the same for labels, which teach nothing unless they repeat


class Found(NamedTuple):
    readings: list[Reading]  # sorted by name, so that the order of the columns does not matter
    ignored: list[str]
    notes: dict[str, str]


class _ColumnCells(NamedTuple):
    numbers: Floats
    texts: Counter[str]


def find_readings(batch: Batch, ignore: Iterable[str] = (), labelled: Iterable[str] = ()) -> Found:
    """`labelled` names the readings that are labels even where they look like numbers."""
    unwanted, labels = set(map(key, ignore)), set(map(key, labelled))
    columns: dict[str, list[int]] = {}
    for column, name in enumerate(batch.names):
        columns.setdefault(key(name), []).append(column)
    spellings, readings, found = usual_spellings(sorted(batch.names)), {}, Found([], list(ignore), {})
    for name_key, alike in columns.items():
        name, cells = spellings[name_key], _cells(batch, alike)
        reading, note = (
            (None, "set aside, as asked")
            if name_key in unwanted
            else _reading(name, cells, name_key in labels)
        )
        found.notes[name] = note
        if reading:
            readings[name_key] = reading
        elif name_key not in unwanted and (len(cells.numbers) or cells.texts):
            found.ignored.append(name)
    codes = Counter(code for codes in batch.codes or () for code in codes or ())
    for code in sorted(codes, key=lambda code: (-codes[code], code))[:MOST_CODES]:
        if key(code) not in unwanted and (key(code) not in readings or readings[key(code)].is_yes_no):
            readings[key(code)] = Reading(code, "code", YES_NO)
    if codes:
        found.notes["codes"] = f"{min(len(codes), MOST_CODES):,} fault codes"
    found.readings.extend(sorted(readings.values(), key=lambda reading: folded(reading.name)))
    found.ignored.sort()
    return found


def _cells(batch: Batch, columns: list[int]) -> _ColumnCells:
    numbers, texts = [], Counter[str]()
    for column in columns:
        values = batch.numbers[:, column]
        if column in batch.confidences:
            bare = np.isnan(values) & ~np.isnan(batch.confidences[column])
            values = np.where(
                bare & (batch.texts[column].indices < 0 if column in batch.texts else True), 1.0, values
            )
        numbers.append(values[np.isfinite(values)])
        if column in batch.texts:
            indices, spellings = batch.texts[column]
            counts = np.bincount(indices[indices >= 0], minlength=len(spellings)).tolist()
            texts.update(
                {text: n for text, n in zip(spellings, counts, strict=True) if n and not is_blank(text)}
            )
    del texts[UNREAD]  # it only marks a field that stood outside `readings`
    return _ColumnCells(np.concatenate(numbers), texts)


def _reading(name: str, cells: _ColumnCells, is_label: bool) -> tuple[Reading | None, str]:
    if not (size := len(cells.numbers) + cells.texts.total()):
        return None, "set aside: it is always blank"
    spelled, unit = _numbers_in_texts(name, cells.texts, cells.numbers)
    numbers = np.concatenate(
        [cells.numbers, np.repeat(list(spelled.values()), [cells.texts[t] for t in spelled])]
    )
    values, counts = np.unique(numbers, return_counts=True)
    words = Counter({t: n for t, n in cells.texts.items() if t not in spelled and not means_no_data(t)})
    if is_label or _are_labels(words, values, len(numbers)):
        return _label(name, cells, size)
    real = ~_fillers(values, counts)
    fillers = int(counts[~real].sum())
    unread = fillers + sum(n for word, n in words.items() if any(map(str.isdigit, word)))
    often = unread >= max(_OFTEN_CASES, _OFTEN_SHARE * size)
    note = f"; {size - len(numbers):,} cells of text count as unknown" if size > len(numbers) else ""
    note += (
        f"; {fillers:,} cells such as {spell_number(values[~real][0])} count as unknown" if fillers else ""
    )
    if np.isin(values[real], (0, 1)).all():
        return Reading(name, "flag", YES_NO, often_unread=often), "flag" + note
    cuts = cuts_of(values[real], counts[real])
    return Reading(name, "number", cuts, unit=unit, often_unread=often), "number" + (
        unit and f", in {unit}"
    ) + note


def _numbers_in_texts(name: str, texts: Counter[str], numbers: Floats) -> tuple[dict[str, float], str]:
    """The number that each text of a history's column stands for, and the column's unit.

    `numbers` are the column's other cells. Texts that are no number are left out.
    """
    filled = [text for text in texts if not means_no_data(text)]
    if (
        are_flags(filled)
        and (len(filled) > 1 or len(filled) == len(texts))
        and np.isin(numbers, (0, 1)).all()
    ):
        return {text: as_flag(text) or 0.0 for text in filled}, ""
    units = Counter(split_unit(text)[1] for text in filled)
    unit = max(sorted(filter(None, units)), key=units.__getitem__, default="")
    if unit and not is_unit(unit) and units[unit] <= _FEW_NUMERALS:  # "3 Series" and "5 Series" are labels
        filled, unit = [text for text in filled if not split_unit(text)[1]], ""
    if unit and converted(1, unit, named := unit_in_name(name, unit)) not in (None, 1):
        unit = named
    found = {text: measurement(text, name, unit) for text in filled}
    if doubtful := [text for text in filled if found[text] is None and "," in text]:
        usual = magnitudes([*numbers.tolist(), *filter(None, found.values())])
        found |= {text: measurement(text, name, unit, usual) for text in doubtful}
    return {text: number for text, number in found.items() if number is not None}, unit


def _are_labels(words: Counter[str], values: Floats, numbers: int) -> bool:
    """Many different numbers with a few words are a sensor and its logger's remarks, however frequent."""
    count, size = words.total(), words.total() + numbers
    if not numbers or len(values) > max(4 * len(words), _ENOUGH if (values % 1 == 0).all() else 4):
        return not numbers
    mostly = numbers >= _MOSTLY * size or count == 1 < numbers
    return not mostly or (count > max(2, size // 100) and (len(values) <= 2 or len(values) < len(words)))


def _fillers(values: Floats, counts: Ints) -> Flags:
    """Which of a column's different values are no reading, as its other values show."""
    doubtful = may_be_fillers(values)
    if not doubtful.any() or values[~doubtful].tolist() == [0, 1]:
        return doubtful
    return are_fillers(values, cuts_of(values[~doubtful], counts[~doubtful]))


def _label(name: str, cells: _ColumnCells, size: int) -> tuple[Reading | None, str]:
    values, repeats = np.unique(cells.numbers, return_counts=True)
    texts = cells.texts + Counter(dict(zip(map(spell_number, values), repeats.tolist(), strict=True)))
    counts, usual = Counter[str](), dict[str, str]()
    for text in sorted(texts, key=lambda text: (-texts[text], text)):
        counts[key(text)] += texts[text]
        usual.setdefault(key(text), " ".join(text.split()))
    if len(counts) == size >= _ENOUGH_LABELS or (size >= _ENOUGH and len(counts) > 0.9 * size):
        return None, "set aside: it only identifies the row"
    if len(counts) > limits.LABELS_PER_READING:
        return (
            None,
            f"set aside: it has {len(counts):,} labels, and the limit is {limits.LABELS_PER_READING:,}",
        )
    kept = sorted(sorted(counts, key=lambda label: (-counts[label], label))[:MOST_LABELS])
    rare = f", the commonest of {len(counts):,}" if len(kept) < len(counts) else ""
    return Reading(name, "label", labels=tuple(usual[label] for label in kept)), f"{len(kept)} labels{rare}"


def cuts_of(values: Floats, counts: Ints) -> tuple[float, ...]:
    """Cuts about as many cases apart, and in the widest gaps, each with as few digits as will do."""
    below = np.arange(len(values) - 1)
    if len(below) > MOST_CUTS:
        reached, even = np.cumsum(np.minimum(counts, counts.sum() / MOST_CUTS)), MOST_CUTS - _GAPS
        wanted = reached[-1] * np.arange(1, even + 1) / (even + 1)
        inner = np.abs(reached[:-1] / reached[-1] - 0.5) < 0.495
        gaps = np.argpartition((values[:-1] / 2 - values[1:] / 2) * inner, _GAPS)[:_GAPS]
        below = np.union1d(gaps, np.minimum(np.searchsorted(reached, wanted), len(values) - 2))
    return _round_between(values[below], values[below + 1])


def _round_between(lows: Floats, highs: Floats) -> tuple[float, ...]:
    """
    >>> _round_between(np.array([138.2, 3.0]), np.array([142.9, 4.0]))
    (140.0, 3.5)
    """
    middles, slacks = lows / 2 + highs / 2, highs / 4 - lows / 4
    with np.errstate(all="ignore"):
        units = 10 ** (np.floor(np.log10(np.abs(middles))) - np.arange(17)[:, None])
        digits = 1 + (np.abs(np.rint(middles / units) * units - middles) <= slacks).argmax(axis=0)
    cuts = np.array([float(f"{m:.{d}g}") for m, d in zip(middles.tolist(), digits.tolist(), strict=True)])
    return tuple(np.where((lows < cuts) & (cuts < highs), cuts, lows).tolist())
