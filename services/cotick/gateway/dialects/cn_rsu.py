"""Chinese roadside units, which speak JSON on MQTT to a cloud platform. cotick plays the platform."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Final, Literal

from cotick.gateway.dialects import cn_bodies, json_text
from cotick.gateway.dialects.base import Dialect, Frame, FrameError
from cotick.gateway.dialects.topics import check_topic, matching_topic
from cotick.gateway.dialects.units import SAE_HEADING, SAE_SPEED, Scale
from cotick.library.v2x import Broadcast, Cause, Hazard, Participants, VehicleState

_OBU_BSM_TOPIC: Final = "oc/devices/+/user/obu/bsm/up"
_USUAL_TOPICS: Final = {
    "openv2x": {
        "rsm_up": "V2X/RSU/{esn}/RSM/UP/#",
        "rsi_up": "V2X/RSU/{esn}/RSI/UP/#",
        "bsm_up": _OBU_BSM_TOPIC,
        "rsm_down": "V2X/RSU/{esn}/RSM/DOWN",
        "rsi_down": "V2X/RSU/{esn}/RSI/DOWN",
    },
    "huawei": {
        "rsm_up": "v2x/v1/rsu/{esn}/rsm/up",
        "rsi_up": "v2x/v1/rsu/{esn}/rsi/up",
        "bsm_up": _OBU_BSM_TOPIC,
        "rsm_down": "v2x/v1/obu/{esn}/rsm/down",
        "rsi_down": "v2x/v1/rsu/{esn}/rsi/down",
    },
}
_UP: Final = ("rsm_up", "rsi_up", "bsm_up")
_DOWN: Final = ("rsm_down", "rsi_down")
_CONGESTION: Final = 707


@dataclass(frozen=True)
class CnRsu(Dialect):
    name = "cn-rsu"
    transports = ("mqtt",)
    writes = (Participants, VehicleState, Hazard)

    esn: str = "rsu1"
    """The unit's serial number, which stands for `{esn}` in topics."""
    unit_id: int | None = None
    """The `station_id` of its RSMs. An RSM names no unit, so two units' participant ids could clash."""
    platform: Literal["openv2x", "huawei"] = "openv2x"
    """The platform whose topics are the default, and whose form of RSM is sent. Both forms are read."""
    rsm_up: str | None = None
    rsi_up: str | None = None
    bsm_up: str | None = None
    rsm_down: str | None = None
    rsi_down: str | None = None
    event_types: dict[int, int] = field(default_factory=dict)
    """The RSI event type for each DENM cause. Only congestion is known without it."""
    bsm_speed_step_mps: float = 0.02
    bsm_heading_step_deg: float = 0.0125

    def __post_init__(self) -> None:
        check_topic("esn", self.esn)
        for option in (*_UP, *_DOWN):
            if (template := getattr(self, option)) is not None:
                check_topic(option, template, "esn", wildcards=option in _UP)
        if not (0 < self.bsm_speed_step_mps <= 1 and 0 < self.bsm_heading_step_deg <= 1):
            raise ValueError("bsm_speed_step_mps and bsm_heading_step_deg must be above 0, and at most 1")

    def subscriptions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._topic, _UP)))

    def device_subscriptions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._topic, _DOWN)))

    def read(self, frame: Frame, utc: float) -> list[Any]:
        document = json_text.parse(frame.payload)
        match document:
            case {"content": str(text)}:
                document = json_text.parse(text)
            case {"content": dict(content)}:
                document = content
        match document:
            case {"rsms": list(rsms)}:
                return [replace(cn_bodies.read_rsm(rsm), station_id=self.unit_id) for rsm in rsms]
            case [{"dev_pos": _}, *_]:
                return [
                    replace(cn_bodies.read_dawnline_rsm(rsm), station_id=self.unit_id) for rsm in document
                ]
            case {"rsiDatas": list()}:
                return cn_bodies.read_rsi(document, self._event_types)
            case {"event_content": list()}:
                return cn_bodies.read_dawnline_rsi(document, self._event_types)
            case {"vehicle_id": _, "pos": _} | {"vehicle_id": _, "time_stamp": _}:
                return [cn_bodies.read_bsm(document, *self._bsm_scales)]
        raise FrameError(
            f"{json_text.outline(document)} is not supported; cn-rsu reads RSM, RSI and an on-board "
            "unit's BSM, and not SPAT, MAP, VIR or the BSM reports of a roadside unit"
        )

    def write(self, value: Broadcast, utc: float) -> list[Frame]:
        if isinstance(value, VehicleState):
            value = cn_bodies.as_participants(value)
        if isinstance(value, Participants):
            return [Frame(self._topic("rsm_down"), self._rsm(value, utc))]
        assert isinstance(value, Hazard)
        # No published form ends an event; sending it again would renew it.
        if value.ended:
            return []
        content = json_text.serialise(cn_bodies.write_rsi(value, self._event_types)).decode()
        return [Frame(self._topic("rsi_down"), json_text.serialise({"name": "rsi", "content": content}))]

    def device_write(self, value: Any, utc: float, own: bool) -> list[Frame]:
        match value:
            case Participants():
                option, payload = "rsm_up", self._rsm(value, utc)
            case Hazard(ended=False):
                option, payload = "rsi_up", json_text.serialise(cn_bodies.write_rsi(value, self._event_types))
            case VehicleState():
                stamp = datetime.fromtimestamp(utc, UTC).isoformat(timespec="milliseconds")
                bsm = cn_bodies.write_bsm(value, stamp.replace("+00:00", "Z"), *self._bsm_scales)
                option, payload = "bsm_up", json_text.serialise(bsm)
            case _:
                return []
        return [Frame(matching_topic(self._topic(option).removesuffix("/#")), payload)]

    def _rsm(self, value: Participants, utc: float) -> bytes:
        rsms = {"rsms": [cn_bodies.write_rsm(value, utc, coded_types=self.platform == "huawei")]}
        return json_text.serialise(rsms if self.platform == "huawei" else {"content": rsms})

    def _topic(self, option: str) -> str:
        return (getattr(self, option) or _USUAL_TOPICS[self.platform][option]).format(esn=self.esn)

    @cached_property
    def _event_types(self) -> dict[int, int]:
        return {int(Cause.TRAFFIC_CONDITION): _CONGESTION, **self.event_types}

    @cached_property
    def _bsm_scales(self) -> tuple[Scale, Scale]:
        speed_steps, heading_steps = 1 / self.bsm_speed_step_mps, 1 / self.bsm_heading_step_deg
        fastest = round(SAE_SPEED.highest / SAE_SPEED.steps * speed_steps)
        turn = round(360 * heading_steps)
        return (
            replace(SAE_SPEED, steps=speed_steps, highest=fastest, unavailable=fastest + 1),
            replace(SAE_HEADING, steps=heading_steps, highest=turn, unavailable=turn),
        )
