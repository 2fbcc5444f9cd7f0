"""`cotick device decode`."""

import json
import subprocess

import pytest
from typer.testing import CliRunner

from cotick.cli.commands import application
from cotick.errors import InputError
from cotick.gateway.dialects.registry import find_dialect
from cotick.library.v2x import VehicleState
from tests.commands import COTICK
from tests.gateway.dialects.test_recorded_messages import DIALECTS, MESSAGES

CAR = VehicleState(7, 48.265, 11.671, speed_mps=12.5, heading_deg=None)
UNSUPPORTED = {"vir_up.json"}


def frame_of(dialect, **options):
    return find_dialect(dialect)(**options).device_encode(CAR, 0)[0].payload


def decode(data, *flags):
    result = CliRunner().invoke(
        application(only=["device"]), ["device", "decode", *flags, "-"], input=data, catch_exceptions=False
    )
    return json.loads(result.stdout)


def motion(printed):
    return [printed[key] for key in ("latitude", "longitude", "speed_mps", "heading_deg")]


@pytest.mark.parametrize("dialect", ["json", "vanetza", "etsi-uper", "j2735", "cn-rsu"])
def test_a_vehicle_is_at_the_top_level(dialect):
    assert motion(decode(frame_of(dialect), "--dialect", dialect)) == [48.265, 11.671, 12.5, None]


@pytest.mark.parametrize("dialect", ["vanetza", "etsi-uper", "j2735"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: f"{data.hex()}\n".encode(),
        lambda data: f"{data.hex(' ').upper()}\r\n\r\n".encode("utf-8-sig"),
        lambda data: f"0x{data.hex()}\r\n".encode("utf-16"),
        lambda data: ",\n".join(f"0x{byte:02x}" for byte in data).encode(),
    ],
)
def test_hex_as_people_save_it(dialect, saved):
    frame = frame_of(dialect)
    assert decode(saved(frame), "--dialect", dialect) == decode(frame, "--dialect", dialect)


def test_options_reach_the_dialect():
    frame = frame_of("etsi-uper", offset=78)
    assert decode(frame, "--dialect=etsi-uper", "--option=offset=78")["station_id"] == 7


@pytest.mark.parametrize(
    ("data", "flags", "cause"),
    [
        (b"", [], "is empty"),
        (b"0" * 2**21, [], "over the limit"),
        (frame_of("etsi-uper")[:20], [], "cut short"),
        (frame_of("etsi-uper", offset=78), [], "try offset: 78"),
        (b"00", ["--option=ofset=4"], "did you mean 'offset'"),
        (b"00", ["--option=offset"], "NAME=VALUE"),
        (b"00", ["--dialect=etsi"], "did you mean 'etsi-uper'"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_the_cause_is_named(data, flags, cause):
    with pytest.raises(InputError, match=cause):
        decode(data, "--dialect=etsi-uper", *flags)


def test_a_file_that_is_not_a_frame_exits_with_2(tmp_path):
    (tmp_path / "cut.json").write_text('{"latitude": 4')
    command = [*COTICK, "device", "decode", "--dialect", "vanetza", "cut.json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: cut.json: the payload is not JSON")


@pytest.mark.skipif(not MESSAGES.is_dir(), reason="the recorded messages are not beside the checkout")
@pytest.mark.parametrize("folder", DIALECTS)
def test_every_recorded_message(folder):
    for file in (MESSAGES / folder).iterdir():
        if file.name in UNSUPPORTED:
            with pytest.raises(InputError, match="not supported"):
                decode(file.read_bytes(), "--dialect", DIALECTS[folder])
        elif file.suffixes in ([".hex"], [".json"]):
            assert decode(file.read_bytes(), "--dialect", DIALECTS[folder])["kind"], file
