"""Diagnoses as JSON Lines, written from their columns with no object made for a message or its parts.

Libraries spell every text and number. A kernel lays those pieces out as the fields of a `Diagnosis`.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec
import numpy as np
import orjson

from fleetdx.domain.batch import Floats
from fleetdx.domain.messages import Diagnosis
from fleetdx.engine.compiled import Ints, Records, UInt32s, compiled, how_many
from fleetdx.engine.pieces import joined, piece
from fleetdx.engine.ranking import largest
from fleetdx.engine.why.leading import UNIT, units

_LEADING = 5  # hypotheses that a diagnosis always lists
_NOTABLE = 0.01  # and any other from this probability up

_encode_lines: Callable[[Any], bytes] = msgspec.json.Encoder().encode_lines
_ONE_ON_A_LINE = bytes.maketrans(b",]", b"\n\n")
_FIELDS = Diagnosis.__struct_fields__
_FIELD_COUNT = len(_FIELDS)
_COST, _PROBABILITIES, _WHY = map(_FIELDS.index, ("expected_cost", "probabilities", "why"))
_NAMES = [f'{"," if at else "{"}"{name}":' for at, name in enumerate(_FIELDS)]
_MARKS = '{ } , : ] :{"prior": ,"rest": ,"changes":[ ]} ","value": ,"change": ,"usual":['
# The first pieces are those names, these marks, and the hypotheses.
_OPEN, _CLOSE, _COMMA, _COLON, _END_LIST = range(len(_NAMES), len(_NAMES) + 5)
_PRIOR, _REST, _CHANGES, _END_WHY, _VALUE, _CHANGE, _USUAL, _HYPOTHESES = range(_END_LIST + 1, _END_LIST + 9)
_MOST_PIECES, _MOST_NUMBERS = 14, 5  # of a line; a why's own, and a probability's, are fewer


class BatchNumbers(NamedTuple):
    """The fields of some diagnoses that hold numbers."""

    costs: Floats
    probabilities: Floats  # cases by hypotheses
    whys: Records  # of `WHY`, case by case
    lines: Records  # of `LINE`, why by why


class JsonWriter:
    def __init__(self, hypotheses: Sequence[str]) -> None:
        self._fixed = "\n".join([*_NAMES, *_MARKS.split(), ""]).encode() + _encode_lines(hypotheses)
        self._fixed_count = _HYPOTHESES + len(hypotheses)

    def lines(
        self, figures: BatchNumbers, words: bytes, word_count: int, **cells: Sequence[Any]
    ) -> memoryview:
        """`words` are those of the lines. `cells` has each other field: one for each case, or one for all."""
        sizes = [len(cells.get(name, ())) for name in _FIELDS]
        starts = np.array([*accumulate(sizes, initial=self._fixed_count + word_count)])
        layout, numbers = _lay_out(*figures, self._fixed_count, starts)
        columns = [_encode_lines(cells[name]) for name in _FIELDS if name in cells]
        # orjson reads an array as it is, in well under half the time that msgspec needs for a list.
        spelled = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:].translate(_ONE_ON_A_LINE)
        return joined(layout, self._fixed, words, *columns, spelled)


@compiled
def _lay_out(
    costs: Floats, probabilities: Floats, whys: Records, lines: Records, words: int, cells: Ints
) -> tuple[UInt32s, Floats]:
    """The layout, and its numbers in turn. `cells` has the first piece of each field, and of the numbers."""
    sizes, listed = _to_list(probabilities, whys)
    parts = len(listed) + len(whys) + len(lines)
    layout = np.empty(_MOST_PIECES * parts + 4 * _FIELD_COUNT * len(costs), np.uint32)
    numbers, used = np.empty(_MOST_NUMBERS * parts + len(costs)), np.zeros(2, np.uint64)

    def text(line: int, less: int = 1) -> None:
        layout[used[0]] = piece(line, less)
        used[0] += np.uint64(1)

    def number(before: int, value: float, less: int = 1) -> None:
        text(before)
        text(cells[-1] + np.int64(used[1]), less)
        numbers[used[1]] = value
        used[1] += np.uint64(1)

    named, entry, shown = 0, 0, 0
    for case in range(len(costs)):
        for field in range(_FIELD_COUNT):
            if field == _COST:
                number(field, np.rint(costs[case] * UNIT) / UNIT)
                continue
            text(field)
            if field != _PROBABILITIES and field != _WHY:
                text(min(cells[field] + case, cells[field + 1] - 1))
                continue
            text(_OPEN)
            for at in range(sizes[int(field == _WHY), case]):
                if at:
                    text(_COMMA)
                if field == _PROBABILITIES:
                    text(_HYPOTHESES + listed[named])
                    number(_COLON, units(probabilities[case, listed[named]]) / UNIT)
                    named += 1
                    continue
                why, entry = whys[entry], entry + 1
                text(_HYPOTHESES + why["hypothesis"])
                number(_PRIOR, why["prior"])
                number(_REST, why["rest"])
                text(_CHANGES)
                for place in range(why["size"]):
                    line, shown = lines[shown], shown + 1
                    if place:
                        text(_COMMA)
                    if np.isnan(line["bound"]):
                        text(words + line["words"])
                    else:  # a whole number loses its ".0"
                        is_whole = line["bound"] == np.rint(line["bound"]) and abs(line["bound"]) < 1e16
                        number(words + line["words"], line["bound"], 1 + 2 * is_whole)
                    if np.isnan(line["value"]):
                        text(_VALUE)
                        text(words + line["words"] + 1)
                    else:
                        number(_VALUE, line["value"])
                    number(_CHANGE, line["change"])
                    if -np.inf < line["low"] <= line["high"] < np.inf:
                        number(_USUAL, line["low"])
                        number(_COMMA, line["high"])
                        text(_END_LIST)
                    text(words + line["words"] + 2)
                text(_END_WHY)
            text(_CLOSE)
        text(_CLOSE, 0)
    return layout[: used[0]], numbers[: used[1]]


@compiled
def _to_list(probabilities: Floats, whys: Records) -> tuple[Ints, Ints]:
    """How many hypotheses each case lists, over how many it explains; then those listed, likeliest first."""
    sizes, width = np.zeros((2, len(probabilities)), np.int64), probabilities.shape[1]
    listed, count, entry = np.empty(probabilities.size + 1, np.int64), 0, 0
    unlisted, owed = np.empty(width), np.zeros(width, np.bool_)
    for case in range(len(probabilities)):
        notable, owed[:] = 0, False
        while entry < len(whys) and whys[entry]["case"] == case:
            owed[whys[entry]["hypothesis"]], sizes[1, case], entry = True, sizes[1, case] + 1, entry + 1
        for at in range(width):
            unlisted[at] = np.rint(probabilities[case, at] * UNIT)
            notable += unlisted[at] >= _NOTABLE * UNIT
        found = largest(unlisted, width, listed[count : count + min(max(notable, _LEADING), width)])
        for at in range(count, count + found):
            owed[listed[at]] = False
        for at in range(
            width if how_many(owed) else 0
        ):  # a hypothesis with a why is listed, however unlikely
            listed[count + found], found = at, found + owed[at]
        sizes[0, case], count = found, count + found
    return sizes, listed[:count]
