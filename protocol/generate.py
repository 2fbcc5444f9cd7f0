"""Writes schemas/ and vectors/ from the types: `python protocol/generate.py`."""

import json
from collections import namedtuple
from pathlib import Path
from typing import Any

import msgspec
from pydantic import TypeAdapter

from cotick_protocol import frames as f
from cotick_protocol import outside
from cotick_protocol.codec import pack
from cotick_protocol.devices import DeviceFrame, DeviceOrder, DeviceReport
from cotick_protocol.envelope import Envelope, Kind, packets
from cotick_protocol.messages import Message
from cotick_protocol.time import BEFORE_START, SECOND

FRAMES = (Envelope, f.Presence, f.Beacon, f.Order, f.Report, f.Dismissal, DeviceReport, DeviceOrder, Message)
FORMS = (
    outside.SwitchForm,
    outside.MessageForm,
    outside.Command,
    outside.Look,
    outside.Reply,
    outside.Progress,
    outside.Notice,
)

RUN, COORDINATOR, HOST = "1111111111111111", "cccccccccccccccc", "aaaaaaaaaaaaaaaa"


def conversation() -> dict[str, tuple[Kind, int, Any]]:
    """By name: kind, sequence number and frame. A tap on a host of its own pours into a tank on another."""
    first, second = (SECOND, 0), (2 * SECOND, 0)
    setup = f.Setup(f.Settings(seed=1), ("tap.litres=2",), {"tap": "tap", "tank": "tank"})
    start = f.Order(0, f.Grant(f.Phase.START, BEFORE_START, setup=setup))
    step = f.Order(f.position_after(f.as_history(pack(start), 0)), f.Grant(f.Phase.STEP, first))
    line = b'{"time":1.0,"microstep":0,"kind":"event","source":"tap","port":"poured","value":2.0}'

    def post(tag: tuple[int, int]) -> dict[str, bytes]:
        return {"tank": pack([(0, (*tag, "\1tap", 0, 1), "tank", "inflow", 2.0)])}

    stepped = f.Report(
        second,
        post(second),
        records=(f.Record((*first, "\1tap", 0, 0), line, "event", "tap"),),
        counts=f.Counts(transitions=1, events=1),
    )
    heard = DeviceFrame(True, 1800000000.125, "device/out", b"1.5", (1.5,))
    failed = f.Report(failure=f.Failure("tap", second, "ValueError: dry", "Traceback ..."))
    return {
        "beacon": (Kind.BEACON, 0, f.Beacon(1.5)),
        "presence": (Kind.PRESENCE, 0, f.Presence(4242, ("tap",), {"tank.py": "0123456789abcdef"})),
        "orders-start": (Kind.ORDERS, 1, start),
        "report-start": (
            Kind.REPORT,
            1,
            f.Report(first, post(first), built={"/": (2090988740, 897455919, (3098538251, 1787738754))}),
        ),
        "orders-step": (Kind.ORDERS, 2, step),
        "report-step": (Kind.REPORT, 2, stepped),
        "report-failure": (Kind.REPORT, 3, failed),
        "out-of-step": (Kind.OUT_OF_STEP, 3, None),
        "device-report": (Kind.DEVICE_REPORT, 7, DeviceReport(True, frames=(heard,))),
        "device-order": (Kind.DEVICE_ORDER, 9, DeviceOrder(1800000000.25, 1800000000.0, values=(2.0,))),
        "dismissal": (Kind.DISMISSAL, 0, f.Dismissal("failed", "tap failed at 2 s")),
        "farewell": (Kind.FAREWELL, 0, None),
    }


def vector(kind: Kind, sequence: int, frame: Any) -> dict[str, Any]:
    body = b"" if frame is None else pack([pack(frame)] if kind is Kind.ORDERS else frame)
    downward = kind in (Kind.BEACON, Kind.ORDERS, Kind.DISMISSAL, Kind.DEVICE_ORDER)
    sender, addressee = (COORDINATOR, HOST) if downward else (HOST, COORDINATOR)
    if kind in (Kind.BEACON, Kind.PRESENCE, Kind.FAREWELL):
        addressee = ""
    run = "" if kind in (Kind.PRESENCE, Kind.FAREWELL) else RUN
    [packet] = packets(kind, run, sender, addressee, sequence, body)
    header = {"kind": kind, "run": run, "sender": sender, "addressee": addressee, "sequence": sequence}
    return {"packet": packet.hex(), "envelope": header, "frame": readable(frame)}


def readable(value: Any) -> Any:
    """As JSON, with the names of a frame's fields, and bytes as {"hex": ...}."""
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, dict):
        return {key: readable(item) for key, item in value.items()}
    return [readable(item) for item in value] if isinstance(value, tuple) else value


def describe_as_named_tuple(struct: Any) -> None:
    """pydantic knows no msgspec Struct."""
    twin = namedtuple(struct.__name__, struct.__struct_fields__, defaults=struct.__struct_defaults__)
    twin.__annotations__ = struct.__annotations__
    struct.__get_pydantic_core_schema__ = lambda _, handler: handler.generate_schema(twin)


def files() -> dict[str, Any]:
    describe_as_named_tuple(f.Record)
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schemas = {kind.__name__: dialect | TypeAdapter(kind).json_schema() for kind in (*FRAMES, *FORMS)}
    return {
        **{f"schemas/{name}.json": schema for name, schema in schemas.items()},
        **{f"vectors/{name}.json": vector(*said) for name, said in conversation().items()},
    }


if __name__ == "__main__":
    for name, content in files().items():
        path = Path(__file__).parent / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(content, indent=2) + "\n")
