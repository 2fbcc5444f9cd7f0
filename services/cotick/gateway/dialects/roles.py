"""A vehicle's role, in the two lists that the standards have for it."""

from typing import Final, get_args

from cotick.library.v2x import Role

ETSI_ROLES: Final[tuple[Role, ...]] = get_args(Role)[:13]
"""By code. A CAM knows the police, fire engines and ambulances only as `emergency`."""

# The BasicVehicleRole of J2735, which an SREM has too. The first eight are ETSI's.
_BASIC_ROLES: Final[dict[int, Role]] = {
    **dict(enumerate(ETSI_ROLES[:8])),
    9: "commercial",
    12: "police",
    13: "fire",
    14: "ambulance",
    15: "road_operator",
    22: "military",
}
_BASIC_CODES: Final = {role: code for code, role in _BASIC_ROLES.items()}
_TRANSIT: Final = 16


def etsi_role(role: Role | None) -> Role:
    return role if role in ETSI_ROLES else "emergency" if role else "default"


def basic_role_code(role: Role) -> int:
    return _BASIC_CODES.get(role, 0)


def read_basic_role(code: int | None) -> Role | None:
    return None if code is None else "public_transport" if code == _TRANSIT else _BASIC_ROLES.get(code)
