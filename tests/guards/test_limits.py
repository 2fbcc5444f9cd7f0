"""The table of limits in docs/reference/limits.md is the code's."""

import re
from pathlib import Path

from cotick.bus import access, connection
from cotick.cli import device_decode
from cotick.coordinator import control_api
from cotick.coordinator.real_time import device_link, pacer
from cotick.gateway import bridge, nmea
from cotick.scenario import document, spreadsheet
from cotick_protocol import envelope, outside

PAGE = Path(__file__).parents[2] / "docs/reference/limits.md"
LIMITS = {
    "A frame": envelope.MAX_FRAME_BYTES,
    "A packet": envelope.MAX_PACKET_BYTES,
    "A packet at the deployed broker": access.BROKER_PACKET_BYTES,
    "A topic": outside.MAX_TOPIC_LENGTH,
    "A link's queue, each way": connection.QUEUE_LIMIT_BYTES,
    "An outside input": outside.MAX_INPUT_BYTES,
    "Nesting of an outside input": outside.MAX_INPUT_DEPTH,
    "Rate of outside input": control_api.MAX_INPUTS_PER_S,
    "Outside inputs that wait for a step to end": control_api.MAX_WAITING_INPUTS,
    "Their size together": control_api.MAX_WAITING_BYTES,
    "A scenario file": document.MAX_YAML_BYTES,
    "Nesting of a scenario file": document.MAX_NESTING,
    "A scenario file with its YAML aliases expanded": document.MAX_VALUES,
    "A scenario's CSV files together": spreadsheet.MAX_CSV_BYTES,
    "An entity's path in an access list": access.PATH_DEPTH,
    "A device's frame": bridge.MAX_FRAME_BYTES,
    "A message for `cotick device decode`": device_decode._MAX_SAMPLE_BYTES,
    "Nesting of a device's value": outside.MAX_INPUT_DEPTH,
    "Devices' frames and values that wait for a step to end": pacer._MAX_WAITING,
    "A rig's frames in one step of lockstep": device_link._MAX_HELD,
    "NMEA that a receiver has not read": nmea._MAX_UNREAD_BYTES,
}


def test_the_documented_limits_are_the_real_ones():
    table = PAGE.read_text().partition("\n## ")[0]
    rows = re.findall(r"^\| ([^:|]+)[^|]* \| ([\d,]+) ?(KiB|MiB)?", table, re.MULTILINE)
    units = {"": 1, "KiB": 2**10, "MiB": 2**20}
    assert {what: int(number.replace(",", "")) * units[unit] for what, number, unit in rows} == LIMITS
