import json
import sys

import pytest

from cotick import InputError
from cotick.gateway.dialects import Frame, FrameError
from cotick.gateway.dialects.registry import dialect_names, find_dialect
from cotick.gateway.dialects.samples import describe, read_sample
from cotick.library.v2x import VehicleState

MESSAGE = b"\x00\x14\xab\x0d\x0a\x20"


@pytest.mark.parametrize(
    "data",
    [
        MESSAGE,
        b"0014ab0d0a20\n",
        b"00 14 AB\r\n0D 0A 20\r\n",
        b"0x0014ab0d0a20",
        b"0x00, 0x14, 0xAB, 0x0d, 0x0a, 0x20",
        b"00:14:ab:0d:0a:20",
        "0014ab0d0a20".encode("utf-8-sig"),
        "0014ab0d0a20\r\n".encode("utf-16"),
    ],
)
def test_bytes_are_read_however_they_were_saved(data):
    assert read_sample(data) == Frame(None, MESSAGE)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_however_it_was_saved(encoding):
    assert json.loads(read_sample('{\r\n"名": 1}\r\n'.encode(encoding)).payload.decode()) == {"名": 1}


def test_a_short_number_is_json_not_hex():
    assert read_sample(b"31\n").payload == b"31"


@pytest.mark.parametrize("payload", [[1], "[1]", "5b315d"])
def test_a_sample_may_name_its_topic(payload):
    assert read_sample(json.dumps({"topic": "a/b", "payload": payload}).encode()) == Frame("a/b", b"[1]")


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b" \r\n", "empty"), (b"0014a", "odd number")])
def test_a_sample_that_holds_no_message(data, cause):
    with pytest.raises(FrameError, match=cause):
        read_sample(data)


def test_a_vehicle_is_described_at_the_top_level():
    shown = describe([VehicleState(1, 50.0, 8.0, heading_deg=90.0), VehicleState(2)])
    keys = ("kind", "latitude", "longitude", "speed_mps", "heading_deg")
    assert [shown[key] for key in keys] == ["VehicleState", 50, 8, None, 90]
    assert [other["station_id"] for other in shown["more"]] == [2]


def test_plain_data_is_described_as_strict_json():
    assert describe([(b"\x01", float("nan"), {2: 3})]) == {"value": ["01", None, {"2": 3}]}
    assert describe([]) == {"kind": None}


def test_each_dialect_is_found_by_its_name():
    names = ["json", "vanetza", "etsi-uper", "j2735", "cn-rsu"]
    assert [find_dialect(name).name for name in names] == dialect_names()[:5] == names
    with pytest.raises(InputError, match="did you mean 'etsi-uper'"):
        find_dialect("etsi_uper")


def test_another_package_adds_a_dialect(tmp_path, monkeypatch):
    (tmp_path / "acme_dialect.py").write_text(
        "from cotick.gateway.dialects import Dialect, Frame\n"
        "class Acme(Dialect):\n"
        "    name, transports, writes = 'acme', ('udp',), (float,)\n"
        "    def read(self, frame, utc): return [float(frame.payload)]\n"
        "    def write(self, value, utc): return [Frame(None, b'%g' % value)]\n"
    )
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[cotick.dialects]\nacme = acme_dialect:Acme\ngone = acme_dialect:Gone\nodd = acme_dialect:Frame\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    acme = find_dialect("acme")()
    assert acme.decode(acme.device_encode(2.5, 0, own=True)[0], 0) == [2.5]
    with pytest.raises(FrameError, match="acme cannot read the frame: could not convert"):
        acme.decode(Frame(None, b"x"), 0)
    with pytest.raises(InputError, match="cannot be loaded from acme_dialect:Gone"):
        find_dialect("gone")
    with pytest.raises(InputError, match="not a subclass of Dialect"):
        find_dialect("odd")
    del sys.modules["acme_dialect"]
