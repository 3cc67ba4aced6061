"""The one way in which kernels are compiled, and the types of the arrays that they take.

A kernel that needs many arrays takes them in `NamedTuple`s, and binds their fields to locals, by name,
before its loops. Its inner kernels take bare arrays, since numba counts a reference to each array of a
tuple at every call. A tuple also adds about a microsecond to a call from Python, so a pair of arrays
whose dtypes differ, and which cannot be swapped unseen, goes bare too.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Bins = NDArray[np.uint16]  # each a bin of some reading, or `UNKNOWN`
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]  # positions and counts
Int32s = NDArray[np.int32]
UInt8s = NDArray[np.uint8]
UInt16s = NDArray[np.uint16]
UInt32s = NDArray[np.uint32]
Float32s = NDArray[np.float32]
Records = NDArray[np.void]  # of a structured dtype, such as `EVENT` or `NODE`
Array = NDArray[Any]  # only for code that takes every dtype

_Kernel = TypeVar("_Kernel", bound=Callable[..., Any])


def compiled(kernel: _Kernel) -> _Kernel:
    """Cached on disk, free of the GIL, and free to reorder sums so that they use vector instructions."""
    jit = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    return cast(_Kernel, jit(kernel))
