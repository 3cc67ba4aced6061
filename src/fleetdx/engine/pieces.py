"""Joining pieces of text in the order that a kernel has laid out.

The pieces are the lines of one text, which has no other control character, as JSON Lines has none.
"""

import numpy as np

from fleetdx.engine.compiled import UInt8s, UInt32s, compiled
from fleetdx.engine.lanes import LANES, count, first, load, store

_RUN = 32  # bytes that are copied at once
_LINE_END = ord("\n")


@compiled
def piece(line: int, less: int = 1) -> int:
    """An item of a layout: this line, without so many of its last bytes, up to 3. The first is its end."""
    return line << 2 | less


def joined(layout: UInt32s, *texts: bytes) -> memoryview:
    """The lines are numbered through the texts in turn."""
    return _joined(layout, np.frombuffer(b"".join([*texts, b" " * LANES]), np.uint8)).data


@compiled
def _joined(layout: UInt32s, text: UInt8s) -> UInt8s:
    lines, size = 0, 0
    for start in range(0, len(text) - LANES, LANES):
        lines += int(count(load(text, (start,), LANES) <= _LINE_END))
    starts, lines = np.zeros(lines + 1, np.int64), 0
    for start in range(0, len(text) - LANES, LANES):
        ends = load(text, (start,), LANES) <= _LINE_END
        while ends:
            lines += 1
            starts[np.uint64(lines)], ends = start + first(ends) + 1, ends & (ends - np.uint64(1))
    for item in layout:
        line = np.uint64(item >> 2)
        size += starts[line + np.uint64(1)] - starts[line] - (item & 3)
    whole, size = np.empty(size + _RUN, np.uint8), 0
    for item in layout:
        line = np.uint64(item >> 2)
        start, length = starts[line], starts[line + np.uint64(1)] - starts[line] - (item & 3)
        store(whole, (size,), load(text, (start,), _RUN))
        for more in range(_RUN, length, _RUN):
            store(whole, (size + more,), load(text, (start + more,), _RUN))
        size += length
    return whole[:size]
