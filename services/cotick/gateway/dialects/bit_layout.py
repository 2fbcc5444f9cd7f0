"""A fast UPER encoder for parts of fixed shape, whose fields are simply packed end to end.

Vehicle states are sent a thousand times a second, and a general ASN.1 encoder is too slow for that.
"""

from typing import NamedTuple

from cotick.gateway.dialects.base import FrameError


class Field(NamedTuple):
    name: str
    bits: int
    lowest: int = 0
    always: int | None = None
    """The value that is sent in every message."""


class BitLayout:
    def __init__(self, *fields: Field) -> None:
        self.bits = sum(field.bits for field in fields)
        self._constant = 0
        self._places: dict[str, tuple[int, int, int]] = {}
        shift = self.bits
        for field in fields:
            shift -= field.bits
            if field.always is None:
                self._places[field.name] = (shift, field.lowest, (1 << field.bits) - 1)
            else:
                self._constant |= (field.always - field.lowest) << shift

    def pack(self, values: dict[str, int]) -> int:
        packed = self._constant
        for name, (shift, lowest, mask) in self._places.items():
            count = values[name] - lowest
            assert 0 <= count <= mask, f"{name} {values[name]} does not fit its field"
            packed |= count << shift
        return packed

    def unpack(self, packed: int) -> dict[str, int]:
        """The fields that vary."""
        return {name: (packed >> shift & mask) + low for name, (shift, low, mask) in self._places.items()}


class BitWriter:
    def __init__(self) -> None:
        self._value = self._bits = 0

    def put(self, value: int, bits: int) -> None:
        assert 0 <= value < 1 << bits, f"{value} does not fit in {bits} bits"
        self._value, self._bits = self._value << bits | value, self._bits + bits

    def put_flags(self, *flags: bool) -> None:
        for flag in flags:
            self._value = self._value << 1 | flag
        self._bits += len(flags)

    def put_fields(self, layout: BitLayout, **values: int) -> None:
        self.put(layout.pack(values), layout.bits)

    def put_open_type(self, data: bytes) -> None:
        if len(data) < 0x80:
            self.put(len(data), 8)
        else:
            self.put(0x8000 | len(data), 16)
        self.put(int.from_bytes(data), 8 * len(data))

    def to_bytes(self) -> bytes:
        padding = -self._bits % 8
        return (self._value << padding).to_bytes((self._bits + padding) // 8)


class BitReader:
    def __init__(self, data: bytes, name: str) -> None:
        self._value, self._left = int.from_bytes(data), 8 * len(data)
        self._what = f"the {name} of {len(data)} bytes"

    def take(self, bits: int) -> int:
        if bits > self._left:
            raise FrameError(f"{self._what} is cut short or damaged")
        self._left -= bits
        return self._value >> self._left & (1 << bits) - 1

    def take_flags(self, count: int) -> list[bool]:
        return [bool(self.take(1)) for _ in range(count)]

    def take_growing_flags(self, count: int) -> list[bool]:
        """A bit string that later editions may have made longer."""
        return self.take_flags(self._take_length() if self.take(1) else count)

    def take_fields(self, layout: BitLayout) -> dict[str, int]:
        return layout.unpack(self.take(layout.bits))

    def take_open_type(self) -> bytes:
        size = self._take_length()
        return self.take(8 * size).to_bytes(size)

    def _take_length(self) -> int:
        return self.take(15) if self.take(1) else self.take(7)
