"""Vanetza-NAP: ETSI messages as JSON on the unit's MQTT broker."""

from dataclasses import dataclass
from typing import Any, Final, Literal

from cotick.gateway.dialects import etsi, json_text, vanetza_bodies, vanetza_cpm
from cotick.gateway.dialects.asn1 import Tree, asn1_type
from cotick.gateway.dialects.base import Dialect, Frame, FrameError
from cotick.gateway.dialects.topics import check_topic
from cotick.gateway.dialects.units import MAX_STATION_ID, whole, whole_or_none
from cotick.gateway.dialects.vanetza_bodies import NOTATION
from cotick.library.v2x import Broadcast, Hazard, Participants, PersonState, VehicleState

# The unit reads the station id that it is given as a signed 32-bit number.
_MAX_GIVEN_ID: Final = 2**31 - 1
# The key that identifies each kind. The order matters, because a MAPEM has `intersections` too.
_TELLTALE_KEYS: Final = {
    "camParameters": "cam",
    "management": "denm",
    "msgIssueRevision": "mapem",
    "intersections": "spatem",
    "vamParameters": "vam",
    "mandatory": "ivim",
    "requestor": "srem",
    "status": "ssem",
    "cpmContainers": "cpm",
}


@dataclass(frozen=True)
class Vanetza(Dialect):
    name = "vanetza"
    transports = ("mqtt",)
    writes = tuple(message.value_class for message in etsi.MESSAGES.values())

    prefix: str = ""
    """What a unit puts before its topics on a remote broker, such as `obu229` or `p10`."""
    cam: Literal["nested", "flat"] = "nested"
    """The form of the CAMs that we send. Both are read."""
    release: Literal[1, 2] = 2
    """The ETSI release whose field names are sent. Older units use 1, with nested CAMs on `cam_full`."""
    cpm: Literal["bare", "named"] = "bare"
    """Whether the containers of the CPMs that we send are wrapped in their types' names. Both are read."""

    def __post_init__(self) -> None:
        if self.prefix:
            check_topic("prefix", self.prefix)

    def subscriptions(self) -> tuple[str, ...]:
        return (*(self._topic("out", kind) for kind in etsi.MESSAGES), self._topic("own", "cam"))

    def device_subscriptions(self) -> tuple[str, ...]:
        return tuple(self._topic("in", kind) for kind in etsi.MESSAGES)

    def prepare(self) -> None:
        asn1_type("LaneDirection")

    def read(self, frame: Frame, utc: float) -> list[Any]:
        document = json_text.parse(frame.payload)
        if not isinstance(document, dict):
            raise FrameError(f"a Vanetza message is a JSON object, not {json_text.outline(document)}")
        fields = document.get("fields", document)
        given_id = etsi.either({**document, **fields.get("header", {})}, "stationId", "stationID")
        station_id = whole_or_none(given_id, "the station id", MAX_STATION_ID)
        body = etsi.either(fields, *(message.body_name for message in etsi.MESSAGES.values())) or fields
        for key, kind in _TELLTALE_KEYS.items():
            if key in body and kind == "cpm":
                return [vanetza_cpm.read_cpm(body, station_id)]
            if key in body:
                return etsi.read_body(kind, body, station_id, utc, NOTATION)
        if "latitude" in body and "longitude" in body:
            return [vanetza_bodies.read_flat_cam(body, station_id)]
        raise FrameError(
            f"{json_text.outline(body)} is not supported; vanetza reads {', '.join(etsi.MESSAGES).upper()}"
        )

    def write(self, value: Broadcast, utc: float) -> list[Frame]:
        kind, body = etsi.kind_of(value), self._body(value, utc)
        if value.station_id is not None:
            key = "stationID" if self._is_flat(kind) else "stationId"
            body[key] = whole(value.station_id, "station_id", _MAX_GIVEN_ID)
        return [Frame(self._topic("in", kind), json_text.serialise(body))]

    def device_write(self, value: Any, utc: float, own: bool) -> list[Frame]:
        if not isinstance(value, Broadcast) or not isinstance(value, self.writes):
            return []
        kind, body = etsi.kind_of(value), self._body(value, utc)
        station_id = whole(value.station_id or 0, "station_id", MAX_STATION_ID)
        if not self._is_flat(kind):
            spelling = "Id" if self.release == 2 and kind in ("cam", "denm", "vam", "cpm") else "ID"
            header = {
                "protocolVersion": etsi.MESSAGES[kind].version,
                f"message{spelling}": etsi.MESSAGES[kind].message_id,
                f"station{spelling}": station_id,
            }
            body = {"fields": {"header": header, etsi.MESSAGES[kind].body_name: body}}
        # Only CAMs have a topic for the unit's own.
        topic = self._topic("own" if own and kind == "cam" else "out", kind)
        return [Frame(topic, json_text.serialise({"timestamp": utc, "stationID": station_id, **body}))]

    def _body(self, value: Broadcast, utc: float) -> Tree:
        match value:
            case PersonState():
                return vanetza_bodies.write_vam(value.measured_at("centre"), utc, self.release)
            case VehicleState() if self.cam == "flat":
                return vanetza_bodies.write_flat_cam(value.measured_at("front"))
            case VehicleState():
                return vanetza_bodies.write_nested_cam(value.measured_at("front"), utc, self.release)
            case Hazard():
                return vanetza_bodies.write_denm(value, utc, self.release)
            case Participants():
                return vanetza_cpm.write_cpm(value, utc, named=self.cpm == "named")
        return etsi.write_infrastructure(value, utc, NOTATION)

    def _is_flat(self, kind: str) -> bool:
        return kind == "cam" and self.cam == "flat"

    def _topic(self, direction: str, kind: str) -> str:
        is_nested = kind == "vam" or (kind, self.cam) == ("cam", "nested")
        leaf = f"{kind}_full" if is_nested and self.release == 1 else kind
        topic = f"vanetza/{direction}/{leaf}"
        return f"{self.prefix.rstrip('/')}/{topic}" if self.prefix else topic
