"""State as bytes: MessagePack, with arrays compressed one by one."""

from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard

from litecanary.analysis.migration import from_format_1
from litecanary.errors import InputError

FORMAT = 2
_WORTH_COMPRESSING = 512  # bytes
T = TypeVar("T")


def _pack_array(array: np.ndarray | np.generic) -> object:
    if isinstance(array, np.generic):
        return array.item()
    raw = array.tobytes()
    # Bit sets stay as they are, so that a checkpoint does not grow as they fill.
    compress = len(raw) > _WORTH_COMPRESSING and array.dtype != np.uint8
    return array.dtype.str, array.shape, compress, zstandard.compress(raw, 1) if compress else raw


def _unpack_array(_: type, packed: Any) -> np.ndarray:
    dtype, shape, compressed, raw = packed
    return np.frombuffer(zstandard.decompress(raw) if compressed else raw, dtype).reshape(shape).copy()


def pack(state: object) -> bytes:
    return bytes([FORMAT]) + msgspec.msgpack.encode(state, enc_hook=_pack_array)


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
