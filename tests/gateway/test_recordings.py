"""Captures and GPS logs: written, read, and played as devices."""

import io
import json
import random
import struct
import subprocess
from dataclasses import replace

import dpkt
import pytest
from pytest import approx

from cotick.errors import InputError
from cotick.gateway.dialects.registry import find_dialect
from cotick.gateway.recordings.capture import read_capture
from cotick.gateway.recordings.export import write_capture
from cotick.gateway.recordings.fixes import read_drive
from cotick.gateway.recordings.mqtt_stream import publish_packet
from cotick.gateway.recordings.player import recording_of
from cotick.gateway.wiring import dialect_of
from cotick.library.v2x import Hazard, SignalGroup, SignalStates, VehicleState
from cotick.scenario import load_scenario
from cotick.scenario.source import Where
from cotick.values import plain
from tests.gateway.dialects.values import MAKERS, UTC, perceived
from tests.gateway.test_decode import decode
from tests.real_time.lab import write_scenario
from tests.system import require

CAR = VehicleState(7, 50.0, 8.0, 10.0, 90.0)
EtsiUper, J2735, Vanetza = map(find_dialect, ("etsi-uper", "j2735", "vanetza"))
CAM, PACKET = (EtsiUper(geonetworking=flag).encode(CAR, UTC)[0].payload for flag in (False, True))
BSM = J2735().device_encode(CAR, UTC)[0].payload
ETHERNET = b"\xff" * 6 + bytes(6)
WLAN = b"\x88\x00" + bytes(24) + bytes.fromhex("aaaa03000000")


def pcap(link_type, *packets):
    out = io.BytesIO()
    writer = dpkt.pcap.Writer(out, linktype=link_type)
    for number, packet in enumerate(packets):
        writer.writepkt(packet, UTC + number / 4)
    return out.getvalue()


def udp(payload, port=4400):
    datagram = dpkt.udp.UDP(sport=1, dport=port, ulen=8 + len(payload), data=payload)
    return bytes(dpkt.ip.IP(p=17, data=datagram))


def tcp(sequence, payload):
    return bytes(dpkt.ip.IP(p=6, data=dpkt.tcp.TCP(sport=1883, dport=5, seq=sequence, data=payload)))


@pytest.mark.parametrize(
    ("link_type", "packet"),
    [
        (1, ETHERNET + b"\x89\x47" + PACKET + bytes(4)),
        (1, ETHERNET + b"\x81\x00\x00\x05\x89\x47" + PACKET),
        (1, ETHERNET + b"\x88\xdc\x03\x00\x20\x2b\x03\x80\x28" + BSM + bytes(4)),
        (1, ETHERNET + b"\x08\x00" + udp(CAM)),
        (105, WLAN + b"\x89\x47" + PACKET),
        (127, b"\x00\x00\x0a\x00" + bytes(6) + WLAN + b"\x89\x47" + PACKET + bytes(4)),
        (113, bytes(14) + b"\x08\x00" + udp(PACKET)),
        (276, b"\x89\x47" + bytes(18) + PACKET),
        (0, b"\x02\x00\x00\x00" + udp(CAM)),
        (
            229,
            bytes(dpkt.ip6.IP6(nxt=17, plen=8 + len(CAM), src=bytes(16), dst=bytes(16), data=udp(CAM)[20:])),
        ),
        (147, CAM),
    ],
    ids=lambda part: part if isinstance(part, int) else "",
)
def test_a_message_is_found_on_every_link(link_type, packet):
    printed = decode(pcap(link_type, packet), "--dialect=etsi-uper")
    assert (printed["station_id"], printed["speed_mps"], printed["packet"], printed["utc"]) == (7, 10, 1, UTC)


def frames_in(data):
    return [(one.frame.topic, one.frame.payload) for one in read_capture(io.BytesIO(data), "it")]


def test_fragments_and_segments_are_joined():
    whole = udp(bytes(range(200)))[20:]
    parts = [
        dpkt.ip.IP(p=17, id=9, mf=start == 0, offset=start // 8, data=whole[start : start + 104])
        for start in (0, 104)
    ]
    stream = publish_packet("a/b", bytes(300)) + b"\xd0\x00" + b"\x32\x06\x00\x01c\x00\x07x"
    segments = [tcp(2**32 - 50, stream[:100]), tcp(2**32 - 50, stream[:100]), tcp(40, stream[90:])]
    assert frames_in(pcap(101, *map(bytes, parts), *segments)) == [
        (None, bytes(range(200))),
        ("a/b", bytes(300)),
        ("c", b"x"),
    ]


def test_each_interface_of_a_pcapng_has_its_own_link_and_clock():
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    def packet(interface, ticks, data):
        return block(6, struct.pack("<5I", interface, *divmod(ticks, 2**32), len(data), len(data)) + data)

    data = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)) + block(
        1, struct.pack("<HHI", 147, 0, 0)
    )
    data += block(1, struct.pack("<HHIHHB3xI", 101, 0, 0, 9, 1, 9, 0))
    data += packet(0, 5 * 10**6, CAM) + packet(1, 6 * 10**9, udp(CAM))
    assert [(one.utc, one.frame.payload) for one in read_capture(io.BytesIO(data), "it")] == [
        (5, CAM),
        (6, CAM),
    ]
    with pytest.raises(InputError, match="cut short or damaged after 1 packets"):
        frames_in(data[:-9])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pcap(1)[:10], "cut short"),
        (pcap(9, CAM), "link type 9"),
        (pcap(101, udp(CAM)), "need --dialect"),
        (CAM, "give its --dialect"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_what_cannot_be_read_is_named(data, cause):
    with pytest.raises(InputError, match=cause):
        decode(data)


def test_damage_anywhere_gives_frames_or_an_input_error():
    rng, whole = random.Random(1), pcap(101, udp(CAM), tcp(1, publish_packet("a", CAM)), udp(PACKET))
    outcomes = set()
    for _ in range(300):
        data = bytearray(whole[: rng.choice((len(whole), rng.randrange(4, len(whole))))])
        data[rng.randrange(len(data))] = rng.randrange(256)
        try:
            outcomes.add(len(frames_in(bytes(data))))
        except InputError:
            outcomes.add(None)
    assert {None, 3} <= outcomes


def entry(dialect, value, direction, utc=UTC):
    frames = dialect.encode(value, utc) if direction == "out" else dialect.device_encode(value, utc)
    for frame in frames:
        topic = None if "udp" in dialect.transports else frame.topic
        fields = {"direction": direction, "utc": utc, "topic": topic, "bytes": frame.payload.hex()}
        yield json.loads(
            json.dumps({"kind": "device", "source": dialect.name, "value": plain(value), **fields})
        )


def exported(entries):
    write_capture(entries, out := io.BytesIO())
    return out.getvalue()


def test_wireshark_finds_nothing_amiss_in_an_export():
    rng = random.Random(2)
    dialects = (
        EtsiUper(offset=78, btp_header=True),
        EtsiUper(geonetworking=True),
        Vanetza(),
        J2735(),
        find_dialect("json")(),
    )
    values = [make(rng) for make in (*MAKERS, perceived) if make.__name__ != "participants"]
    entries = [
        one
        for dialect in dialects
        for value in values
        for way in ("in", "out")
        for one in entry(dialect, value, way)
    ]
    entries += [entries[0] | {"value": None, "bytes": "0202ff"}, entries[-1] | {"bytes": "20" * 65_000}]
    fields = [flag for name in ("frame.protocols", "_ws.malformed", "_ws.expert") for flag in ("-e", name)]
    checks = [flag for layer in ("ip", "udp", "tcp") for flag in ("-o", f"{layer}.check_checksum:TRUE")]
    command = [require("tshark"), "-n", "-r", "-", "-T", "fields", *fields, *checks]
    report = subprocess.run(command, input=exported(entries), capture_output=True, check=True).stdout.decode()
    assert "Malformed" not in report and "Expert" not in report, report
    # Wireshark 4.0 knows no VAM, so that ends at its BTP header.
    assert report.count("gnw:btpb") == 3 * 2 * 9 and report.count("gnw:btpb:its") >= 3 * 2 * 8
    assert report.count(":mqtt") >= 2 * len(values)


def played(folder, file, data, **keys):
    (folder / file).write_bytes(data)
    unit = {"plays": file, "to": "street.heard", **keys}
    scenario = write_scenario(folder, entities={"street": "street.py:Street"}, devices={"obu": unit})
    [device] = load_scenario(str(scenario), ()).devices.values()
    return [(round(one.time_s, 3), *one.read()) for one in recording_of(device, dialect_of(device))]


@pytest.mark.parametrize("dialect", [EtsiUper(), Vanetza(), J2735()], ids=repr)
def test_an_export_plays_what_the_devices_said(dialect, tmp_path):
    car = replace(CAR, reference="centre", yaw_rate_dps=0.0) if dialect.name == "j2735" else CAR
    spat = SignalStates(None if dialect.name == "j2735" else 3, 1, (SignalGroup(1, "red", 7.5),))
    entries = [
        *entry(dialect, replace(car, station_id=8), "out"),
        *entry(dialect, car, "in", UTC + 1),
        *entry(dialect, spat, "in", UTC + 1.5),
    ]
    assert played(tmp_path, "run.pcap", exported(entries), dialect=dialect.name) == [(0, car), (0.5, spat)]


def test_other_traffic_in_a_capture_is_not_played(tmp_path):
    hazard = EtsiUper().encode(Hazard(7, cause=1), UTC)[0].payload
    data = pcap(101, udp(b"a name, please", port=53), udp(CAM), udp(b"and another", port=53), udp(hazard))
    assert [(time_s, value.kind) for time_s, value in played(tmp_path, "a.pcap", data)] == [
        (0, "VehicleState"),
        (0.5, "Hazard"),
    ]
    assert len(played(tmp_path, "a.pcap", data, plays_from="0.2s")) == 1
    with pytest.raises(InputError, match="has nothing that j2735 reads"):
        played(tmp_path, "a.pcap", data, dialect="j2735")


GPX = """<?xml version="1.0" encoding="UTF-8"?>
<gpx version="1.1" creator="a logger" xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>
<trkpt lat="50.0" lon="8.0"><time>2026-03-01T23:59:59Z</time></trkpt></trkseg><trkseg>
<trkpt lat="50.00018" lon="8.0"><time>2026-03-02T01:00:01+01:00</time></trkpt>
</trkseg></trk></gpx>"""


@pytest.mark.parametrize(
    "text",
    [
        GPX,
        "time,lat,lon\n10,50,8\n12,50.00018,8\n",
        "\ufeffMy drive\r\n\r\nLongitude;Latitude;Time (s)\r\n8,0;50,0;0,5\r\n;;1\r\n8,0;50,00018;2,5\r\n",
        "timestamp\tlat\tlng\tspeed (km/h)\tcourse\n"
        "1772409599000\t50\t8\t36.04\t-1\n1772409601000\t50.00018\t8\t36.04\t0\n",
        "time,lat,lon,note\n3/1/2026 11:59:58 PM,0,0,no fix\n"
        "3/1/2026 11:59:59 PM,50,8\n3/2/2026 12:00:01 AM,50.00018,8\n",
    ],
)
def test_a_drive_is_played_at_10_hz_however_it_was_saved(text, tmp_path):
    states = played(tmp_path, "drive", text.encode(), station_id=42)
    assert [time_s for time_s, _ in states] == [step / 10 for step in range(21)]
    _, half_way = states[10]
    assert (half_way.station_id, half_way.latitude, half_way.speed_mps, half_way.heading_deg) == (
        42,
        50.00009,
        10.01,
        0,
    )


def drive_in(folder, text):
    (folder / "drive").write_text(text)
    return read_drive(folder / "drive", Where("scenario", 1))


def test_a_stop_keeps_the_heading_and_a_long_gap_is_silent(tmp_path):
    drive = drive_in(tmp_path, "t,lat,lon\n0,50,8\n1,50,8\n2,50,8.0001\n3,50.000001,8.0001\n30,50,8.001\n")
    assert [drive.at(time_s, 1).heading_deg for time_s in (0, 1.5, 2.5)] == approx([90] * 3)
    assert drive.at(15, 1) is None and drive.at(30, 1).longitude == approx(8.001)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,2\n", "needs a header with `time`"),
        ("time,lat,lon\n0,50,8\n", "at least two fixes"),
        ("time,lat,lon\n5,50,8\n4,50,8\n", "drive:3: time goes back by 1 s"),
        ("time,lat,lon\n0,5000.12,8\n", "drive:2: .* decimal degrees"),
        ("time,lat,lon\nnoon,50,8\n", "drive:2: the time is 'noon'"),
        ("time,lat,lon\n0,50 N,8\n", "drive:2: the latitude is '50 N'"),
        ('t,lat,lon,note\n0,50,8\n1,50,8,"left\n2,50,8\n', "drive:3: .* quotation mark left open"),
        ("time,lat,lon,speed\n0,50,8,36\n2,50.00018,8,36\n", "3.6 times .* speed_kmh"),
        (GPX.replace("<time>2026-03-01T23:59:59Z</time>", ""), "point 1: it has no time"),
        (GPX[:-20], "not valid GPX"),
    ],
    ids=lambda part: part[:20],
)
def test_a_drive_that_cannot_be_played_says_why(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        drive_in(tmp_path, text)
