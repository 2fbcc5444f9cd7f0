"""The CAM and the VAM bit by bit. CAMs are the bulk of what is sent, and pycrate lacks the present VAM."""

from typing import Final

from cotick.gateway.dialects import etsi, units
from cotick.gateway.dialects.bit_layout import BitLayout, BitReader, BitWriter, Field
from cotick.gateway.dialects.paths import path_steps
from cotick.gateway.dialects.roles import ETSI_ROLES, etsi_role
from cotick.library.v2x import PersonState, VehicleState

# Every confidence is "unavailable".
_HEADER: Final = BitLayout(
    Field("protocol_version", 8),
    Field("message_id", 8),
    Field("station_id", 32),
    Field("generation_time", 16),
)
_BASIC_CONTAINER: Final = BitLayout(
    Field("extension", 1, always=0),
    Field("station_type", 8),
    Field("latitude", 31, -900_000_000),
    Field("longitude", 32, -1_800_000_000),
    Field("semi_major_confidence", 12, always=4095),
    Field("semi_minor_confidence", 12, always=4095),
    Field("semi_major_orientation", 12, always=3601),
    Field("altitude", 20, -100_000),
    Field("altitude_confidence", 4, always=15),
)
_HEADING_AND_SPEED: Final = (
    Field("heading", 12),
    Field("heading_confidence", 7, 1, always=127),
    Field("speed", 14),
    Field("speed_confidence", 7, 1, always=127),
)
_ACCELERATION: Final = (Field("acceleration", 9, -160), Field("acceleration_confidence", 7, always=102))
_VEHICLE_MOTION: Final = BitLayout(
    Field("vehicle_container_without_options", 9, always=0),
    *_HEADING_AND_SPEED,
    Field("drive_direction_forward", 2, always=0),
    Field("length", 10, 1),
    Field("length_confidence", 3, always=4),
    Field("width", 6, 1),
    *_ACCELERATION,
    Field("curvature", 11, -1023, always=1023),
    Field("curvature_confidence", 3, always=7),
    Field("curvature_mode", 3, always=2),
    Field("yaw_rate", 16, -32_766),
    Field("yaw_rate_confidence", 4, always=8),
)
_PERSON_MOTION: Final = BitLayout(
    Field("extension_and_options", 12, always=0), *_HEADING_AND_SPEED, *_ACCELERATION
)
_PATH_POINT: Final = BitLayout(
    Field("has_time", 1),
    Field("north", 18, -131_071),
    Field("east", 18, -131_071),
    Field("altitude_unavailable", 15, -12_700, always=12_800),
)


def write_cam(vehicle: VehicleState, station_id: int, utc: float) -> bytes:
    has_details, role = etsi.has_details(vehicle), etsi_role(vehicle.role)
    special = etsi.SPECIAL_CONTAINERS.get(role)
    bits = _begun("cam", station_id, utc)
    bits.put_flags(False, has_details, special is not None)
    _put_basic_container(bits, vehicle)
    bits.put_fields(
        _VEHICLE_MOTION,
        length=units.ETSI_LENGTH.write(vehicle.length_m),
        width=units.ETSI_WIDTH.write(vehicle.width_m),
        yaw_rate=units.ETSI_YAW_RATE.write(vehicle.yaw_rate_dps),
        **_motion(vehicle),
    )
    lights = vehicle.lights or ()
    if has_details:
        steps = list(path_steps(vehicle))
        bits.put(ETSI_ROLES.index(role), 1 + 4)  # after the extension bit of a choice of one
        bits.put_flags(*(light in lights for light in etsi.LIGHTS))
        bits.put(len(steps), 6)
        for north, east, interval in steps:
            bits.put_fields(_PATH_POINT, has_time=interval is not None, north=north, east=east)
            if interval is not None:
                bits.put(interval - 1, 1 + 16)
    if special:
        bits.put(ETSI_ROLES.index(role) - 1, 1 + 3)
        bits.put(0, special.plain_bits)
        if special.has_siren:
            bits.put_flags(*(light in lights for light in etsi.ALARMS))
    return bits.to_bytes()


def write_vam(person: VehicleState, station_id: int, utc: float) -> bytes:
    bits = _begun("vam", station_id, utc)
    bits.put(0, 5)  # no extension, and none of the four optional containers
    _put_basic_container(bits, person)
    bits.put_fields(_PERSON_MOTION, **_motion(person))
    return bits.to_bytes()


def read_vam(message: bytes) -> PersonState:
    """Reads a VAM of either edition. Up to protocol version 2, the motion container was optional."""
    bits = BitReader(message, "VAM")
    header = bits.take_fields(_HEADER)
    bits.take(1)
    has_motion = header["protocol_version"] >= 3 or bits.take(1)
    bits.take(4)
    basic = bits.take_fields(_BASIC_CONTAINER)
    motion = bits.take_fields(_PERSON_MOTION) if has_motion else {}
    return PersonState(
        header["station_id"],
        units.LATITUDE.read(basic["latitude"]),
        units.LONGITUDE.read(basic["longitude"]),
        units.ETSI_SPEED.read(motion.get("speed")),
        units.ETSI_HEADING.read(motion.get("heading")),
        units.ETSI_ACCELERATION.read(motion.get("acceleration")),
        altitude_m=units.ETSI_ALTITUDE.read(basic["altitude"]),
        station_type=etsi.STATION_TYPES.get(basic["station_type"]),
    )


def _begun(kind: str, station_id: int, utc: float) -> BitWriter:
    bits, message = BitWriter(), etsi.MESSAGES[kind]
    bits.put_fields(
        _HEADER,
        protocol_version=message.version,
        message_id=message.message_id,
        station_id=station_id,
        generation_time=units.its_time_ms(utc) % 65_536,
    )
    return bits


def _put_basic_container(bits: BitWriter, state: VehicleState) -> None:
    bits.put_fields(
        _BASIC_CONTAINER,
        station_type=etsi.STATION_CODES[state.station_type],
        latitude=units.LATITUDE.write(state.latitude),
        longitude=units.LONGITUDE.write(state.longitude),
        altitude=units.ETSI_ALTITUDE.write(state.altitude_m),
    )


def _motion(state: VehicleState) -> dict[str, int]:
    return {
        "heading": units.ETSI_HEADING.write(state.heading_deg),
        "speed": units.ETSI_SPEED.write(state.speed_mps),
        "acceleration": units.ETSI_ACCELERATION.write(state.acceleration_mps2),
    }
