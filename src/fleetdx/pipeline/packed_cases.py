"""Decoding a wide case straight into a row of numbers.

A dict of its readings would cost more than its diagnosis. A fleet's messages have much the same names in the
same order, so a decoder is made for that layout. Any other message is decoded in the ordinary way.
"""

import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import chain, pairwise
from math import nan
from operator import itemgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from fleetdx.domain import limits
from fleetdx.domain.batch import Batch, Texts
from fleetdx.domain.messages import Case, SentCase, Value, case_of, decode_case

FEWEST_MESSAGES = 100  # in a batch that is worth it; so many also show a layout
_READINGS = range(12, 513)  # with fewer a dict is as quick, and with more a message out of order is slow
_UNUSUAL = 0.1  # the share of a batch that may have another layout before a new one is looked for


class PackedReadings(Struct, gc=False):
    """Stands in `Case.readings` until `unpack`. It is no mapping, so it cannot be taken for an empty one."""

    layout: "MessageLayout"
    numbers: bytes
    texts: tuple[str | None, ...]


class MessageLayout:
    """`readings` has the names in the order of a message, each with whether it is a text."""

    def __init__(self, readings: tuple[tuple[str, bool], ...]) -> None:
        numbers = [at for at, (_, is_text) in enumerate(readings) if not is_text]
        self._texts = [at for at, (_, is_text) in enumerate(readings) if is_text]
        self._names = [readings[at][0] for at in (*numbers, *self._texts)]
        self._numbers = len(numbers)
        self._sorted = itemgetter(*numbers, *self._texts)
        self._pack = struct.Struct(f"{len(numbers)}d").pack
        fields: list[Any] = [
            (f"_{at}", str | None, None) if is_text else (f"_{at}", float | bool | None, nan)
            for at, (_, is_text) in enumerate(readings)
        ]
        names = {f"_{at}": name for at, (name, _) in enumerate(readings)}
        row = msgspec.defstruct("Row", fields, rename=names, forbid_unknown_fields=True, gc=False)
        message = msgspec.defstruct("Message", [("readings", row | None, None)], bases=(SentCase,), gc=False)
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(message).decode

    def decode(self, message: bytes | None) -> Case:
        """As `decode_case`, but with `PackedReadings` if the message has this layout."""
        if not message or len(message) > limits.MESSAGE_BYTES or (self._texts and b"\\u0000" in message):
            return decode_case(message)
        try:
            sent = self._decode(message)
            values, texts = astuple(sent.readings), ()
        except (ValueError, TypeError, RecursionError):
            return decode_case(message)
        if self._texts:
            values = self._sorted(values)
            values, texts = values[: self._numbers], values[self._numbers :]
        try:
            numbers = self._pack(*values)
        except struct.error:
            numbers = self._pack(*[nan if value is None else value for value in values])
        sent.readings = PackedReadings(self, numbers, texts)
        return case_of(sent)

    def batch(self, cases: Sequence[Case]) -> Batch:
        """Of cases that it has packed."""
        rows: list[Any] = [case.readings for case in cases]
        numbers = np.empty((len(cases), len(self._names)))
        packed = np.frombuffer(b"".join([row.numbers for row in rows]))
        numbers[:, : self._numbers], numbers[:, self._numbers :] = packed.reshape(len(cases), -1), nan
        texts = enumerate(map(_texts, zip(*[row.texts for row in rows], strict=True)), self._numbers)
        codes, assets, times = [c.codes for c in cases], [c.asset for c in cases], [c.time for c in cases]
        parts: list[Any] = [None if p.count(None) == len(p) else p for p in (codes, assets, times)]
        return Batch([case.case_id for case in cases], self._names, numbers, dict(texts), {}, *parts)


class CaseDecoders:
    """Follows the layout of the messages that come. Threads may share it."""

    def __init__(self) -> None:
        self._layout: MessageLayout | None = None

    def for_batch(self, size: int) -> Callable[[bytes | None], Case]:
        return layout.decode if (layout := self._layout) and size >= FEWEST_MESSAGES else decode_case

    def learn(self, sent: Sequence[tuple[bytes, Case]]) -> None:
        """From a batch as it was decoded."""
        unusual = sum([type(case.readings) is dict for _, case in sent])
        if unusual >= max(FEWEST_MESSAGES, _UNUSUAL * len(sent)):
            self._layout = _layout_of(sent[:: len(sent) // FEWEST_MESSAGES])


def unpack(case: Case, message: bytes | None) -> None:
    """Give the case its readings by name, if they are packed."""
    if type(case.readings) is not dict:
        case.readings = decode_case(message).readings


def gathered(cases: Sequence[Case], keep: Callable[[str], bool]) -> Batch | Sequence[Case]:
    """What to hand a diagnoser for the cases of one batch. `keep` is as in `Batch.of`."""
    packed = [at for at, case in enumerate(cases) if type(case.readings) is not dict]
    if not packed:
        return cases
    first: Any = cases[packed[0]].readings
    batch: Batch = first.layout.batch([cases[at] for at in packed])
    if others := [at for at, case in enumerate(cases) if type(case.readings) is dict]:
        rest = Batch.of([cases[at] for at in others], keep)
        batch = Batch.join([batch, rest]).take(np.argsort(packed + others))
        batch = replace(batch, left_out={others[row]: values for row, values in rest.left_out.items()})
    return batch


def _layout_of(sample: Sequence[tuple[bytes, Case]]) -> MessageLayout | None:
    """One that fits most of these messages, if they are wide, mostly filled, and in one order."""
    given = [c.readings if type(c.readings) is dict else decode_case(m).readings for m, c in sample]
    seen: dict[str, Value] = {}
    for readings in given:
        seen.update(readings)
        if len(seen) >= _READINGS.stop:
            return None
    if len(seen) not in _READINGS or sum(map(len, given)) < len(given) * len(seen) / 2:
        return None
    order = TopologicalSorter[str](dict.fromkeys(seen, ()))
    for before, after in dict.fromkeys(chain.from_iterable(map(pairwise, given))):
        order.add(after, before)
    with suppress(ValueError):  # they are in no one order, or msgspec cannot have such a name
        layout = _layout(tuple((name, isinstance(seen[name], str)) for name in order.static_order()))
        if sum(type(layout.decode(message).readings) is dict for message, _ in sample) < len(sample) / 2:
            return layout
    return None


_layout = lru_cache(maxsize=4)(MessageLayout)


def _texts(cells: Sequence[str | None]) -> Texts:
    spellings = [text for text in dict.fromkeys(cells) if text is not None]
    index = {None: -1} | {text: at for at, text in enumerate(spellings)}
    return Texts(np.array([index[cell] for cell in cells], np.int32), spellings)
