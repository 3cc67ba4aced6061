"""The model file: `MAGIC`, a format version, a SHA-256 of the body, and the body.

The body is zlib-compressed MessagePack of plain data. Nothing in it is ever run.
"""

import hashlib
import zlib
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from fleetdx.domain.errors import ModelError
from fleetdx.engine.model.model import Examples, Model
from fleetdx.engine.readings.evidence import Evidence, Reader
from fleetdx.engine.readings.reading import EVENT
from fleetdx.engine.tables.forest_kernels import NODE
from fleetdx.formats.model_check import misfits
from fleetdx.training.sketching import sketch_of
from fleetdx.training.usual.ranges import learn_usual

MAGIC = b"\x89FLEETDX"
FORMAT_VERSION = 3
_MOST_BYTES = 1 << 31  # of a body once it is unpacked; a larger one is refused as cut short
_VERSION_END = len(MAGIC) + 2
_BODY = _VERSION_END + hashlib.sha256().digest_size
_PLAIN = ("?", "u1", "<u2", "<u4", "<i4", "<i8", "<f4", "<f8")
_DTYPES = {"node": NODE, "event": EVENT} | {np.dtype(name).name: np.dtype(name) for name in _PLAIN}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def dump_model(model: Model) -> bytes:
    body = zlib.compress(msgspec.msgpack.encode(replace(model, examples=None), enc_hook=_dump_array), level=1)
    return MAGIC + FORMAT_VERSION.to_bytes(2) + hashlib.sha256(body).digest() + body


def load_model(data: bytes, source: object) -> Model:
    """`source` names the place in an error."""
    if not data.startswith(MAGIC):
        raise ModelError(f"{source}: this is not a fleetdx model file")
    if (version := int.from_bytes(data[len(MAGIC) : _VERSION_END])) > FORMAT_VERSION:
        raise ModelError(
            f"{source}: the model has format version {version}, and this fleetdx reads up to version "
            f"{FORMAT_VERSION}; upgrade fleetdx"
        )
    if hashlib.sha256(data[_BODY:]).digest() != data[_VERSION_END:_BODY]:
        raise ModelError(f"{source}: the model is truncated or corrupt (its checksum does not match)")
    try:
        body = zlib.decompressobj().decompress(data[_BODY:], _MOST_BYTES)
        model = msgspec.msgpack.decode(body, type=Model, dec_hook=_load_array)
        misfit = next(misfits(model), None)
    except (zlib.error, ValueError, TypeError, LookupError) as error:
        raise ModelError(f"{source}: the model cannot be read: {error}") from None
    if misfit:
        raise ModelError(f"{source}: the model is damaged: its {misfit} do not fit the rest; train it again")
    return _from_format_1(model, model.examples) if model.examples else model


def _from_format_1(model: Model, examples: Examples) -> Model:
    """It held a sample of real cases in place of the sketch and the usual ranges."""
    ids, outcomes, values = examples.ids, examples.outcomes, examples.values
    bins = Reader(model.readings).answers(Evidence.of_values(values)).bins
    return replace(
        model,
        sketch=sketch_of(model, round(model.means.weights.sum()), ids, bins, outcomes),
        usual=learn_usual(model.readings, model.named, outcomes, values),
    )


def _dump_array(array: Any) -> tuple[str, tuple[int, ...], bytes]:
    return _DTYPE_NAMES[array.dtype], array.shape, array.tobytes()


def _load_array(_: type, stored: Any) -> Any:
    dtype, shape, data = stored
    return np.frombuffer(data, _DTYPES[dtype]).reshape(shape).copy()
