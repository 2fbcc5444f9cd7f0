"""The schemas, the golden frames and the specification say what the code does."""

import json
import re
import runpy
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator, ValidationError

from cotick.host.executor import Executor
from cotick.kernel.state import Parcel
from cotick.scenario import load_scenario
from cotick_protocol import devices, frames, outside
from cotick_protocol.codec import unpack
from cotick_protocol.envelope import Envelope, Kind, decode, open_envelope
from tests.commands import MODELS

PROTOCOL = Path(__file__).parents[2] / "protocol"
SPECIFICATION = PROTOCOL.parent / "docs/internals/protocol.md"
PARCELS = {name: number for name, number in vars(Parcel).items() if name.isupper()}
GENERATOR = runpy.run_path(str(PROTOCOL / "generate.py"))
BODIES = {
    Kind.PRESENCE: frames.Presence,
    Kind.ORDERS: frames.Order,
    Kind.REPORT: frames.Report,
    Kind.DISMISSAL: frames.Dismissal,
    Kind.BEACON: frames.Beacon,
    Kind.DEVICE_REPORT: devices.DeviceReport,
    Kind.DEVICE_ORDER: devices.DeviceOrder,
}


def stored(name):
    return json.loads((PROTOCOL / name).read_text())


def validate(kind, data):
    """JSON has neither tuples nor bytes, which the schemas call arrays and binary strings."""
    as_json = json.loads(json.dumps(data, default=bytes.hex))
    Draft202012Validator(stored(f"schemas/{kind.__name__}.json")).validate(as_json)


def golden_body(name):
    envelope = open_envelope(bytes.fromhex(stored(f"vectors/{name}.json")["packet"]))
    return unpack(envelope.body)[0] if envelope.kind == Kind.ORDERS else envelope.body


def test_the_stored_files_are_what_the_types_give():
    found = {str(path.relative_to(PROTOCOL)): stored(path) for path in PROTOCOL.glob("*/*.json")}
    advice = "run `python protocol/generate.py`; a packet that changes needs a new version of the protocol"
    assert found == GENERATOR["files"](), advice


@pytest.mark.parametrize("name", sorted(path.stem for path in PROTOCOL.glob("vectors/*.json")))
def test_a_golden_packet_decodes_to_its_values_and_fits_its_schema(name):
    vector = stored(f"vectors/{name}.json")
    packet = bytes.fromhex(vector["packet"])
    envelope = open_envelope(packet)
    validate(Envelope, unpack(packet))
    assert vector["envelope"].items() <= envelope._asdict().items()
    if kind := BODIES.get(envelope.kind):
        assert GENERATOR["readable"](decode(kind, golden_body(name))) == vector["frame"]
        validate(kind, unpack(golden_body(name)))
    else:
        assert (envelope.body, vector["frame"]) == (b"", None)


def test_a_real_host_gives_the_golden_reports():
    start, step = (decode(frames.Order, golden_body(f"orders-{name}")).grant for name in ("start", "step"))
    partition = (
        load_scenario(str(MODELS / "tank.yaml"), start.setup.overrides).build(start.setup.settings).partition
    )
    partition.distribute("tap", start.setup.placement)
    executor = Executor(partition)
    assert executor.answer(start) == decode(frames.Report, golden_body("report-start"))
    assert executor.answer(step) == decode(frames.Report, golden_body("report-step"))


@pytest.mark.parametrize(
    ("kind", "wrong"), [(outside.Command, {"command": "jump"}), (frames.Beacon, ["old"]), (Envelope, [1, 2])]
)
def test_the_schemas_refuse_something(kind, wrong):
    with pytest.raises(ValidationError):
        validate(kind, wrong)


def test_the_specification_names_every_field_and_number():
    text = SPECIFICATION.read_text(encoding="utf-8")
    tuples = [kind for kind in vars(frames).values() if hasattr(kind, "_fields") and kind is not Envelope]
    for kind in tuples:
        assert f"| {kind.__name__} | `{', '.join(kind._fields)}` |" in text
    assert f"[{', '.join(Envelope._fields)}]" in text
    for name, number in [*Kind.__members__.items(), *frames.Phase.__members__.items(), *PARCELS.items()]:
        assert f"| {number:d} | {name} |" in text
    for form in GENERATOR["FORMS"]:
        assert set(form.model_fields) <= set(re.findall(r"`(\w+)`", text))


def test_the_specifications_mosquitto_examples_are_taken():
    forms = {"x_res": outside.SwitchForm, "inbox": outside.MessageForm, "control": outside.Command}
    text = SPECIFICATION.read_text(encoding="utf-8")
    examples = re.findall(r"^mosquitto_pub .*/(\w+) -m '(.*)'$", text, re.MULTILINE)
    assert {leaf for leaf, _ in examples} == set(forms)
    for leaf, payload in examples:
        outside.read_form(forms[leaf], payload.encode())
        validate(forms[leaf], json.loads(payload))
