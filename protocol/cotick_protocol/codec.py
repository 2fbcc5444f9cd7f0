"""Bytes: msgpack for frames and what they carry, JSON for records and for what people read."""

from typing import Any, Final, NoReturn

import msgpack
import msgspec
import pydantic_core

_BIG_INTEGER: Final = 1  # an extension type: two's complement, big-endian
_FIRST_BUFFER_BYTES: Final = 512  # it grows as needed; msgpack's own 256 KiB cost more than a frame

# What a frame of the right shape can cause further in, where its content is decoded and followed.
UNUSABLE_CONTENT: Final = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)


class CodecError(ValueError):
    """Bytes that do not have the form that their topic requires."""


def _extension(value: Any) -> object:
    if isinstance(value, msgspec.Struct) and value.__struct_config__.array_like:
        return msgspec.structs.astuple(value)
    if isinstance(value, int):
        return msgpack.ExtType(_BIG_INTEGER, value.to_bytes(value.bit_length() // 8 + 1, signed=True))
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _from_extension(code: int, data: bytes) -> int:
    if code != _BIG_INTEGER:
        raise ValueError(f"unknown extension type {code}")
    return int.from_bytes(data, signed=True)


def _no_extension(code: int, data: bytes) -> NoReturn:
    raise ValueError(f"extension type {code} is not allowed here")


def pack(value: Any) -> bytes:
    packed: bytes = msgpack.Packer(default=_extension, buf_size=_FIRST_BUFFER_BYTES).pack(value)
    return packed


_encode_typed: Final = msgspec.msgpack.Encoder().encode


def pack_frame(frame: Any) -> bytes:
    """The bytes of `pack`, several times sooner. It does not check that the frame holds only plain data."""
    try:
        return _encode_typed(frame)
    except (OverflowError, TypeError):  # an integer beyond 64 bits, or a subclass of a plain type
        return pack(frame)


def unpack(data: bytes, *, simple: bool = False) -> Any:
    """Arrays come back as tuples.

    What a stranger may have sent is read as `simple`: without big integers, which are too long to
    print, and without numbers or arrays as keys, whose hashes can be chosen to collide.
    """
    extension = _no_extension if simple else _from_extension
    try:
        return msgpack.unpackb(data, use_list=False, strict_map_key=simple, ext_hook=extension)
    except (ValueError, TypeError, OverflowError, RecursionError, msgpack.UnpackException) as error:
        raise CodecError(f"not msgpack: {str(error) or type(error).__name__:.200}") from None


def to_json(value: Any) -> bytes:
    """One line of strict JSON. Infinities and NaN become text, and bytes base64."""
    return pydantic_core.to_json(value, inf_nan_mode="strings", bytes_mode="base64")


def number_restored(value: Any) -> Any:
    """An infinity or NaN that `to_json` has made text, as a float again. Anything else is left as it is."""
    return float(value) if type(value) is str and value in ("Infinity", "-Infinity", "NaN") else value
