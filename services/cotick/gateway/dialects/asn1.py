"""ASN.1 values as Python trees, and pycrate, which turns those into UPER and back."""

import unicodedata
from functools import cache
from threading import Lock
from typing import Any, Final

from cotick.extras import import_extra
from cotick.gateway.dialects.base import FrameError
from cotick.gateway.dialects.units import Scale, number, whole

Tree = dict[str, Any]

_HOMES: Final = {
    "CAM": ("ITS_CAM_2", "CAM_PDU_Descriptions"),
    "DENM": ("ITS_DENM_3", "DENM_PDU_Descriptions"),
    "SPATEM": ("ITS_IS", "SPATEM_PDU_Descriptions"),
    "MAPEM": ("ITS_IS", "MAPEM_PDU_Descriptions"),
    **{name: ("ITS_IS", f"{name}_PDU_Descriptions") for name in ("IVIM", "SREM", "SSEM")},
    **dict.fromkeys(
        ("ExteriorLights", "LightBarSirenInUse", "SpecialTransportType", "VehicleRole"),
        ("ITS_IS", "ITS_Container"),
    ),
}
_INTERSECTION_TYPES: Final = ("ITS_IS", "DSRC")

# pycrate's types store their last value, so only one thread may use them at a time.
_in_use: Final = Lock()


@cache
def asn1_type(name: str) -> Any:
    package, module = _HOMES.get(name, _INTERSECTION_TYPES)
    # Otherwise pycrate prints a line on standard output for each unknown extension.
    import_extra("pycrate_asn1rt.asnobj").ASN1Obj._SILENT = True
    codec = getattr(getattr(import_extra(f"pycrate_asn1dir.{package}"), module), name.replace("-", "_"))
    if name in ("SPAT", "SPATEM"):
        # J2735's later editions let a time mark go up to 36111, in the same bits. We check what we read.
        codec._SAFE_BND = False
    return codec


def from_uper(name: str, data: bytes) -> Tree:
    codec = asn1_type(name)
    with _in_use:
        try:
            codec.from_uper(data)
        except Exception as error:
            raise FrameError(
                f"the {name} of {len(data)} bytes is cut short or damaged: {error!s:.120}"
            ) from error
        tree: Tree = codec.get_val()
    return tree


def to_uper(name: str, tree: Tree) -> bytes:
    codec = asn1_type(name)
    with _in_use:
        codec.set_val(tree)
        return bytes(codec.to_uper())


@cache
def bit_numbers(type_name: str) -> dict[str, int]:
    """The named bits of a BIT STRING type."""
    return dict(asn1_type(type_name)._cont.items())


@cache
def _code_names(type_name: str) -> tuple[str, ...]:
    """The names of an ENUMERATED type, whose codes count from 0."""
    return tuple(asn1_type(type_name)._cont)


def ascii_name(text: str | None) -> str | None:
    """The text in ASCII, so that it fits a DescriptiveName."""
    plain = unicodedata.normalize("NFKD", (text or "").replace("ß", "ss")).encode("ascii", "ignore").decode()
    return plain[:63] or None


class Notation:
    """How a tree spells ASN.1's constructs. This one is pycrate's; JSON dialects override it."""

    unknown_mark = 36_001
    over_an_hour_mark = 36_000

    def quantity(self, scale: Scale, value: float | None) -> Any:
        return scale.write(value)

    def read_quantity(self, scale: Scale, item: Any) -> float | None:
        return scale.read(item)

    def choice(self, name: str, item: Any) -> Any:
        return name, item

    def read_choice(self, item: Any) -> tuple[str, Any]:
        name, chosen = item
        return name, chosen

    def enumerated(self, name: str, code: int) -> Any:
        return name

    def read_enumerated(self, names: tuple[str, ...], item: Any) -> int:
        return names.index(item)

    def code(self, type_name: str, code: int) -> Any:
        return self.enumerated(_code_names(type_name)[code], code)

    def read_code(self, type_name: str, item: Any) -> int | None:
        """None for a code that a later edition has added."""
        names = _code_names(type_name)
        if isinstance(item, str):
            return names.index(item) if item in names else None
        return code if (code := whole(item, type_name, 255)) < len(names) else None

    def bit_string(self, value: int, size: int) -> Any:
        return value, size

    def read_bit_string(self, item: Any) -> int:
        return int(item[0])

    def vehicle_id(self, station_id: int) -> Any:
        return self.choice("stationID", station_id)

    def bits(self, type_name: str, *names: str) -> Any:
        size = asn1_type(type_name)._const_sz.lb
        return sum(1 << (size - 1 - bit_numbers(type_name)[name]) for name in names), size

    def read_bit(self, type_name: str, name: str, item: Any) -> bool:
        bits, size = item
        return bool(bits >> (size - 1 - bit_numbers(type_name)[name]) & 1)

    def timestamp(self, its_time_ms: int) -> Any:
        return its_time_ms

    def read_timestamp(self, item: Any) -> int:
        return round(number(item, "a time stamp"))
