"""The usual message needs no interpreting: numbers, flags and labels, spelled as the model spells them."""

import struct
from collections.abc import Sequence
from itertools import repeat
from math import nan
from typing import Any

import numpy as np

from fleetdx.domain.batch import Batch
from fleetdx.domain.messages import Case
from fleetdx.domain.names import FLAGS
from fleetdx.engine.readings.reading import Reading

_SPELLED: dict[Any, float] = {None: nan} | FLAGS


class Packer:
    """`positions` says which of the model's readings each column of a packed batch is."""

    def __init__(self, readings: Sequence[Reading], ignored: Sequence[str]) -> None:
        self.positions = [at for at, reading in enumerate(readings) if reading.kind != "code"]
        self._names = [readings[at].name for at in self.positions]
        self._usual = frozenset([*self._names, *ignored])
        self._pack = struct.Struct(f"{len(self._names)}d").pack
        self._labels: list[tuple[int, dict[Any, float]]] = [
            (column, {None: nan} | {label: reading.label_bin(label) for label in reading.labels})
            for column, reading in enumerate(map(readings.__getitem__, self.positions))
            if reading.kind == "label"
        ]

    def packed(self, cases: Sequence[Case]) -> Batch | None:
        """A batch of numbers alone, in which a label is its position; None if any case is unusual."""
        packed = bytearray()
        for case in cases:
            if list(case.readings) == self._names:  # as a frame's rows have them, which needs no look-up
                values: list[Any] = list(case.readings.values())
            elif self._usual.issuperset(case.readings):
                values = list(map(case.readings.get, self._names, repeat(nan)))
            else:
                return None
            try:
                for column, positions in self._labels:
                    values[column] = positions[label] if (label := values[column]) == label else nan
                packed += self._numbers(values)
            except (KeyError, struct.error):
                return None
        numbers, codes = np.frombuffer(packed).reshape(len(cases), len(self._names)), [c.codes for c in cases]
        listed, ids = codes if codes.count(None) < len(codes) else None, [case.case_id for case in cases]
        assets, times = [case.asset for case in cases], [case.time for case in cases]
        return Batch(ids, self._names, numbers, {}, {}, listed, assets, times)

    def _numbers(self, values: list[Any]) -> bytes:
        try:
            return self._pack(*values)
        except struct.error:
            return self._pack(*map(_SPELLED.get, values, values))
