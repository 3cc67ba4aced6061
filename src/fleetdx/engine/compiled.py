"""The one way in which kernels are compiled, and the types of the arrays that they take.

A kernel that needs many arrays takes them in `NamedTuple`s, and binds them to locals of the same names
before its loops. Its inner kernels take bare arrays, since numba counts a reference to each array of a
tuple at every call. A tuple also adds about a microsecond to a call from Python, so a pair of arrays
whose dtypes differ, and which cannot be swapped unseen, goes bare too.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numpy.typing import ArrayLike, NDArray

Bins = NDArray[np.uint16]  # each a bin of some reading, or `UNKNOWN`
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]  # positions and counts
Int32s = NDArray[np.int32]
UInt8s = NDArray[np.uint8]
UInt16s = NDArray[np.uint16]
UInt32s = NDArray[np.uint32]
Masks = NDArray[np.uint64]  # each with a bit for every lane
Float32s = NDArray[np.float32]
Records = NDArray[np.void]  # of a structured dtype, such as `EVENT` or `NODE`
Array = NDArray[Any]  # only for code that takes every dtype

CACHE_LINE = 64  # bytes
_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])


def records(dtype: np.dtype[np.void], *fields: ArrayLike) -> Records:
    """An array of this structured dtype, from an array for each of its fields in turn."""
    joined = np.empty(np.shape(fields[0])[0], dtype)
    for name, field in zip(dtype.names or (), fields, strict=True):
        joined[name] = field
    return joined


def aligned(table: Array) -> Array:
    """A copy that starts a line of the processor's cache, so that no load of its lanes straddles two."""
    room = np.empty(table.nbytes + CACHE_LINE, np.uint8)
    copy = room[-room.ctypes.data % CACHE_LINE :][: table.nbytes].view(table.dtype).reshape(table.shape)
    copy[:] = table
    return copy


class _MachineCode(FunctionCache):
    """Like the cache of numba, except that it does not import the whole compiler to load a kernel."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def compiled(kernel: _Kernel) -> _Kernel:
    """Cached on disk, free of the GIL, and free to reorder sums so that they use vector instructions."""
    jitted: Any = numba.njit(nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})(kernel)
    jitted._cache = _MachineCode(kernel)
    return cast(_Kernel, jitted)


@compiled
def how_many(flags: Flags) -> int:
    """To load a kernel that calls an array's `any` or `sum`, numba imports SciPy, which slows a command."""
    count = 0
    for at in range(len(flags)):
        count += flags[at]
    return count
