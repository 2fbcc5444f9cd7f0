"""A position as a satellite receiver would give it, for a unit on a bench: NMEA 0183 over TCP."""

import asyncio
from datetime import UTC, datetime
from functools import reduce
from operator import xor
from typing import Final

from cotick.library.v2x import VehicleState

_KNOTS_PER_MPS: Final = 3600 / 1852
_MINUTE_PARTS: Final = 100_000  # five decimals of a minute are 2 cm
_MAX_UNREAD_BYTES: Final = 64 * 1024


def sentences(state: VehicleState, utc: float) -> bytes:
    """RMC and GGA, which are all that gpsd needs for a fix with speed and heading."""
    moment = datetime.fromtimestamp(round(utc, 2), UTC)
    clock = f"{moment:%H%M%S}.{moment.microsecond // 10_000:02}"
    if state.latitude is None or state.longitude is None:
        return _sentence(f"GPRMC,{clock},V,,,,,,,{moment:%d%m%y},,,N") + _sentence(
            f"GPGGA,{clock},,,,,0,00,,,M,,M,,"
        )
    place = f"{_angle(state.latitude, 2, 'NS')},{_angle(state.longitude, 3, 'EW')}"
    knots = "" if state.speed_mps is None else f"{state.speed_mps * _KNOTS_PER_MPS:.2f}"
    course = "" if state.heading_deg is None else f"{round(state.heading_deg, 1) % 360:.1f}"
    altitude = "" if state.altitude_m is None else f"{state.altitude_m:.1f}"
    return _sentence(f"GPRMC,{clock},A,{place},{knots},{course},{moment:%d%m%y},,,A") + _sentence(
        f"GPGGA,{clock},{place},1,12,1.0,{altitude},M,0.0,M,,"
    )


def _angle(degrees: float, digits: int, hemispheres: str) -> str:
    whole, parts = divmod(round(abs(degrees) * 60 * _MINUTE_PARTS), 60 * _MINUTE_PARTS)
    return f"{whole:0{digits}}{parts / _MINUTE_PARTS:08.5f},{hemispheres[degrees < 0]}"


def _sentence(body: str) -> bytes:
    return b"$%b*%02X\r\n" % (body.encode(), reduce(xor, body.encode()))


class Listeners:
    """The connected receivers. One that does not read loses positions, and never blocks the gateway."""

    def __init__(self) -> None:
        self._transports: set[asyncio.Transport] = set()

    def feed(self, payload: bytes) -> None:
        self._transports = {transport for transport in self._transports if not transport.is_closing()}
        for transport in self._transports:
            if transport.get_write_buffer_size() < _MAX_UNREAD_BYTES:
                transport.write(payload)

    def protocol(self) -> asyncio.Protocol:
        listeners = self

        class Listener(asyncio.Protocol):
            def connection_made(self, transport: asyncio.BaseTransport) -> None:
                assert isinstance(transport, asyncio.Transport)
                listeners._transports.add(transport)

        return Listener()
