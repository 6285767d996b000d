"""State as bytes: MessagePack, with arrays compressed one by one."""

from functools import partial
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np
import zstandard

from litecanary.analysis.migration import from_format_1
from litecanary.errors import InputError

FORMAT = 2
_WORTH_COMPRESSING = 2560  # bytes; the many samples of 600 values are just under it, and hardly compress
T = TypeVar("T")


def _pack_array(compressor: zstandard.ZstdCompressor, array: np.ndarray | np.generic) -> object:
    if isinstance(array, np.generic):
        return array.item()
    # Bit sets stay as they are, so that a checkpoint does not grow as they fill.
    compress = array.nbytes > _WORTH_COMPRESSING and array.dtype != np.uint8
    # A long table goes column by column: a column's values are alike, so they compress better and faster.
    order: Literal["C", "F"] = "F" if compress and len(array) == max(array.shape) else "C"
    raw = array.tobytes(order)
    return array.dtype.str, array.shape, compress, compressor.compress(raw) if compress else raw, order


def _unpack_array(_: type, packed: Any) -> np.ndarray:
    dtype, shape, compressed, raw, *order = packed  # format 1 names no order
    values = np.frombuffer(zstandard.decompress(raw) if compressed else raw, dtype)
    return np.asarray(values.reshape(shape, order=order[0] if order else "C").copy())


def pack(state: object) -> bytes:
    pack_array = partial(_pack_array, zstandard.ZstdCompressor(level=1))
    return bytes([FORMAT]) + msgspec.msgpack.encode(state, enc_hook=pack_array)


def unpack(packed: bytes, kind: type[T]) -> T:
    if packed[:1] not in (bytes([1]), bytes([FORMAT])):
        raise InputError(f"the checkpoint is not in format 1 or {FORMAT}, the ones that this release reads")
    try:
        fields = msgspec.msgpack.decode(packed[1:])
        return msgspec.convert(
            from_format_1(fields) if packed[0] == 1 else fields, kind, dec_hook=_unpack_array
        )
    except (msgspec.DecodeError, zstandard.ZstdError, KeyError, TypeError) as error:
        raise InputError(f"the checkpoint is damaged: {error}") from None
