"""Any value as JSON or msgpack, for rigs and microcontrollers whose software is the user's own."""

from dataclasses import dataclass
from typing import Any, Literal

import msgpack

from cotick.gateway.dialects import json_text
from cotick.gateway.dialects.base import Dialect, Frame, FrameError
from cotick.gateway.dialects.topics import check_topic, matching_topic
from cotick.values import plain


@dataclass(frozen=True)
class PlainData(Dialect):
    """A frame is one value. It is read as plain data: only its port knows its type."""

    name = "json"
    transports = ("mqtt",)
    writes = (object,)

    read_topic: str = "device/out"
    write_topic: str = "device/in"
    encoding: Literal["json", "msgpack"] = "json"

    def __post_init__(self) -> None:
        check_topic("read_topic", self.read_topic, wildcards=True)
        check_topic("write_topic", self.write_topic)

    def subscriptions(self) -> tuple[str, ...]:
        return (self.read_topic,)

    def device_subscriptions(self) -> tuple[str, ...]:
        return (self.write_topic,)

    def read(self, frame: Frame, utc: float) -> list[Any]:
        if self.encoding == "json":
            return [plain(json_text.parse(frame.payload))]
        try:
            return [plain(msgpack.unpackb(frame.payload, use_list=False, strict_map_key=False))]
        except ValueError as error:
            raise FrameError(f"the payload is not one msgpack value: {frame.payload[:40]!r}") from error

    def write(self, value: Any, utc: float) -> list[Frame]:
        return [Frame(self.write_topic, self._pack(value))]

    def device_write(self, value: Any, utc: float, own: bool) -> list[Frame]:
        return [Frame(matching_topic(self.read_topic), self._pack(value))]

    def _pack(self, value: Any) -> bytes:
        data = plain(value)
        return json_text.serialise(data) if self.encoding == "json" else bytes(msgpack.packb(data))
