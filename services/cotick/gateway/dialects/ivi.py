"""The road signs of an IVIM (ISO/TS 19321), with their zones."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, Final

from cotick.gateway.dialects import units
from cotick.gateway.dialects.asn1 import Notation, Tree
from cotick.gateway.dialects.base import FrameError
from cotick.gateway.dialects.paths import offset, read_line, write_step
from cotick.gateway.dialects.positions import read_position, write_position
from cotick.gateway.dialects.units import present, whole
from cotick.library.v2x import RoadSigns, Sign, SignCategory
from cotick.library.v2x.signs import Zone

# The choice in a pictogram's code, the names that it enumerates, and what each of those is.
_CATEGORIES: Final[dict[str, dict[str, SignCategory]]] = {
    "trafficSignPictogram": {
        "dangerWarning": "warning",
        "regulatory": "regulatory",
        "informative": "informative",
    },
    "publicFacilitiesPictogram": {"publicFacilities": "facility"},
    "ambientOrRoadConditionPictogram": {"ambientCondition": "ambient", "roadCondition": "road_condition"},
}
_IVI_TYPES: Final[dict[SignCategory | None, int]] = {"warning": 0, "regulatory": 1, "facility": 4}
_TRAFFIC_INFORMATION: Final = 2
_SPEED_LIMIT: Final = 557
_VIENNA_SPEED_LIMIT: Final = (2, 14)  # C14
_MPS_PER_UNIT: Final = (1 / 3.6, 0.447_04)  # km/h, and miles an hour
_NEW, _CANCELLATION, _NEGATION = 0, 2, 3
_ENGLISH: Final = 0b10000_00110  # two letters of the telegraph alphabet
_MOST_PARTS: Final = 16
_MOST_POINTS: Final = 32


def read_signs(ivi: Tree, station_id: int | None, utc: float, notation: Notation) -> RoadSigns:
    management = ivi["mandatory"]
    containers = [notation.read_choice(container) for container in ivi.get("optional") or ()]
    locations = [tree for name, tree in containers if name == "glc"]
    zones = {number: zone for tree in locations for number, zone in _read_zones(tree, notation)}
    parts = [part for name, tree in containers if name == "giv" for part in tree]
    position = read_position(locations[0]["referencePosition"], notation) if locations else {}
    until_ms, stamp = management.get("validTo"), management.get("timeStamp")
    now_ms = units.its_time_ms(utc) if stamp is None else notation.read_timestamp(stamp)
    return RoadSigns(
        station_id,
        position.get("latitude"),
        position.get("longitude"),
        tuple(sign for part in parts for sign in _read_part(part, zones, notation)),
        message_id=whole(management["iviIdentificationNumber"], "the identification number", 2**31),
        provider_id=whole(management["serviceProviderId"]["providerIdentifier"], "the provider", 16_383),
        country_code=notation.read_bit_string(management["serviceProviderId"]["countryCode"]),
        valid_s=None if until_ms is None else (notation.read_timestamp(until_ms) - now_ms) / 1000,
        ended=management["iviStatus"] in (_CANCELLATION, _NEGATION),
    )


def write_signs(value: RoadSigns, utc: float, notation: Notation) -> Tree:
    now_ms = units.its_time_ms(utc)
    management = {
        "serviceProviderId": {
            "countryCode": notation.bit_string(whole(value.country_code, "country_code", 1023), 10),
            "providerIdentifier": whole(value.provider_id, "provider_id", 16_383),
        },
        "iviIdentificationNumber": whole(value.message_id, "message_id", 32_767),
        "timeStamp": notation.timestamp(now_ms),
        "validTo": None
        if value.valid_s is None
        else notation.timestamp(now_ms + round(value.valid_s * 1000)),
        "iviStatus": _CANCELLATION if value.ended else _NEW,
    }
    if value.ended or not value.signs:
        return {"mandatory": present(management)}
    zones = list(dict.fromkeys(zone for sign in value.signs for zone in (*sign.zones, *sign.detection_zones)))
    if max(len(zones), len(value.signs)) > _MOST_PARTS:
        raise FrameError(f"an IVIM holds at most {_MOST_PARTS} signs and {_MOST_PARTS} zones")
    # A location needs at least one part. Without zones, add a part that has only the position.
    parts = [
        {"zoneId": number, "zone": _write_zone(zone, value, notation)} for number, zone in enumerate(zones, 1)
    ] or [{"zoneId": 1, "zoneExtension": 0}]
    location = {
        "referencePosition": write_position(value.latitude, value.longitude, None, notation),
        "parts": parts,
    }
    signs = [_write_sign(sign, zones, notation) for sign in value.signs]
    containers = [notation.choice("glc", location), notation.choice("giv", signs)]
    return {"mandatory": present(management), "optional": containers}


def _read_zones(location: Tree, notation: Notation) -> Iterator[tuple[int, Zone]]:
    """Reads the zones. An area becomes its outline, and a zone computed from another is left out."""
    origin = read_position(location["referencePosition"], notation)
    for part in location["parts"]:
        shape, tree = notation.read_choice(part["zone"]) if part.get("zone") else ("", {})
        if shape not in ("segment", "area"):
            continue
        how, points = notation.read_choice(tree["line"] if shape == "segment" else tree)
        if how.startswith("absolute"):
            read = notation.read_quantity
            places = [
                (read(units.LATITUDE, one["latitude"]), read(units.LONGITUDE, one["longitude"]))
                for one in points
            ]
            yield (
                part["zoneId"],
                tuple((north, east) for north, east in places if north is not None and east is not None),
            )
        elif origin["latitude"] is not None and origin["longitude"] is not None:
            yield part["zoneId"], tuple(read_line(origin["latitude"], origin["longitude"], points, notation))


def _write_zone(zone: Zone, value: RoadSigns, notation: Notation) -> Any:
    if value.latitude is None or value.longitude is None or not 1 <= len(zone) <= _MOST_POINTS:
        raise FrameError(f"a zone has 1 to {_MOST_POINTS} points, and needs the message's position")
    steps = []
    for before, place in pairwise([(value.latitude, value.longitude), *zone]):
        north, east = map(offset, before, place)
        if north is None or east is None:
            raise FrameError(f"{place} is too far from the zone's previous point; the limit is 0.013 degrees")
        steps.append(write_step(north, east, notation))
    return notation.choice("segment", {"line": notation.choice("deltaPositions", steps)})


def _read_part(part: Tree, zones: dict[int, Zone], notation: Notation) -> Iterator[Sign]:
    holds, shown = (
        tuple(zones[number] for number in part.get(name) or () if number in zones)
        for name in ("relevanceZoneIds", "detectionZoneIds")
    )
    text = "\n".join(line["textContent"] for line in part.get("extraText") or ()) or None
    lanes = tuple(whole(lane + 1, "a lane", 15) - 1 for lane in part.get("applicableLanes") or ())
    for code in part["roadSignCodes"]:
        sign = _read_code(*notation.read_choice(code["code"]), notation)
        yield replace(sign, text=text, zones=holds, detection_zones=shown, lanes=lanes)


def _read_code(catalogue: str, code: Any, notation: Notation) -> Sign:
    if (
        catalogue == "viennaConvention"
        and (code["roadSignClass"], code["roadSignCode"]) == _VIENNA_SPEED_LIMIT
    ):
        return Sign("regulatory", _SPEED_LIMIT, _speed_mps(code.get("value"), code.get("unit", 0)))
    if catalogue != "iso14823":
        return Sign()
    group, item = notation.read_choice(code["pictogramCode"]["serviceCategoryCode"])
    category = list(_CATEGORIES[group].values())[notation.read_enumerated(tuple(_CATEGORIES[group]), item)]
    picture = code["pictogramCode"]["pictogramCategoryCode"]
    number = 100 * whole(picture["nature"], "a nature", 9) + whole(
        picture["serialNumber"], "a serial number", 99
    )
    limit = dict(map(notation.read_choice, code.get("attributes") or ())).get("spe") or {}
    return Sign(category, number, _speed_mps(limit.get("speedLimitMax"), limit.get("unit", 0)))


def _speed_mps(speed: Any, unit: Any) -> float | None:
    if speed is None or unit not in (0, 1):
        return None
    return round(units.number(speed, "a speed limit") * _MPS_PER_UNIT[int(unit)], 3)


def _write_sign(sign: Sign, zones: list[Zone], notation: Notation) -> Tree:
    if sign.code is None and sign.speed_limit_mps is not None:
        sign = replace(sign, category="regulatory", code=_SPEED_LIMIT)
    if sign.category is None or sign.code is None or not 100 <= sign.code <= 999:
        raise FrameError("a sign needs a speed limit, or a category and a code from 100 to 999")
    lines = (sign.text or "").splitlines()
    if len(lines) > 4 or not all(1 <= len(line) <= 32 for line in lines):
        raise FrameError("a sign's text has up to 4 lines, of 1 to 32 characters")
    category = next(
        notation.choice(group, notation.enumerated(name, number))
        for group, names in _CATEGORIES.items()
        for number, (name, meaning) in enumerate(names.items())
        if meaning == sign.category
    )
    picture = {"nature": sign.code // 100, "serialNumber": sign.code % 100}
    code: Tree = {"pictogramCode": {"serviceCategoryCode": category, "pictogramCategoryCode": picture}}
    if sign.speed_limit_mps is not None:
        limit = {"speedLimitMax": min(max(round(sign.speed_limit_mps * 3.6), 0), 250), "unit": 0}
        code["attributes"] = [notation.choice("spe", limit)]
    language = notation.bit_string(_ENGLISH, 10)
    part = {
        "detectionZoneIds": [zones.index(zone) + 1 for zone in sign.detection_zones] or None,
        "relevanceZoneIds": [zones.index(zone) + 1 for zone in sign.zones] or None,
        "direction": 0,  # the same direction as the zones
        "applicableLanes": list(sign.lanes) or None,
        "iviType": _IVI_TYPES.get(sign.category, _TRAFFIC_INFORMATION),
        "roadSignCodes": [{"code": notation.choice("iso14823", code)}],
        "extraText": [{"layoutComponentId": 1, "language": language, "textContent": line} for line in lines]
        or None,
    }
    return present(part)
