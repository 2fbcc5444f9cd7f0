"""Brokers that cotick does not start by itself, on loopback."""

import contextlib
import os
import subprocess
from pathlib import Path
from unittest.mock import patch

import pytest

from cotick.bus import private
from cotick.bus.address import Broker
from cotick.bus.children import spawn, stop
from tests.system import require

AEDES = Path(__file__).with_name("aedes")


@contextlib.contextmanager
def aedes():
    node = require("node")
    if not (AEDES / "node_modules" / "aedes").exists():
        give_up = pytest.fail if os.environ.get("COTICK_REQUIRE_SYSTEM_PACKAGES") == "1" else pytest.skip
        give_up(f"aedes is not installed; run `make test`, or `npm ci` in {AEDES}")
    process = spawn([node, AEDES / "broker.js"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    try:
        with process.stdout:
            port = int(process.stdout.readline())
        yield Broker("127.0.0.1", port)
    finally:
        stop([process], grace_s=0)


@contextlib.contextmanager
def mosquitto_with(setting):
    require("mosquitto")
    with contextlib.ExitStack() as stack:
        with patch.object(private, "_MOSQUITTO_CONFIG", f"{private._MOSQUITTO_CONFIG}{setting}\n"):
            broker = stack.enter_context(private.private_broker("mosquitto")).broker
        yield broker
