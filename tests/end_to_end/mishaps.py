"""Runs of tests/models/mishaps.py, held at a known step while a test does its harm."""

import asyncio
import contextlib
import json
import secrets
import shutil
import socket
from itertools import count
from pathlib import Path

import cotick
from cotick.bus.address import Broker
from cotick.bus.children import spawn
from cotick.bus.request import request
from cotick_protocol.topics import Topics
from tests import commands
from tests.commands import MODELS, PATIENCE_S, eventually
from tests.processes import descendants_of


class Lab:
    """A project folder. The run in it is written to `out`."""

    def __init__(self, folder):
        self.folder, self.out, self.marks = folder, folder / "out", folder / "marks"
        self.marks.mkdir()
        shutil.copy(MODELS / "mishaps.py", folder)
        self.scenario = f"{folder}/mishaps.py:Pair"
        self.undisturbed = cotick.run(self.scenario, until=20, out=folder / "calm").digest
        self.mishaps = ""
        self.exits = contextlib.ExitStack()
        self._numbers = count()

    @property
    def _options(self):
        return {"cwd": self.folder, "env": {"MARKS": str(self.marks), "MISHAPS": self.mishaps}}

    def call(self, *arguments, status=0):
        return commands.cotick(*arguments, status=status, **self._options)

    def start(self, *arguments):
        logs = self.folder / f"logs{next(self._numbers)}"
        return self.exits.enter_context(commands.started(logs, *arguments, **self._options))

    def run(self, mishaps, *flags):
        self.mishaps = mishaps
        return self.start("run", self.scenario, "--until", 20, "--out", self.out, *flags)

    def reach(self, place):
        eventually((self.marks / f"wait:{place}").exists)

    def release(self, place):
        (self.marks / f"go:{place}").touch()

    def visits(self, place):
        return (self.marks / "visits").read_text().split().count(place)

    @property
    def summary(self):
        return json.loads((self.out / "summary.json").read_text())

    def restarts(self):
        return {host["name"]: host["restarts"] for host in self.summary["hosts"]}

    def assert_undisturbed(self):
        assert (self.summary["status"], self.summary["digest"]) == ("completed", self.undisturbed)

    def ask(self, command, **fields):
        return ask(self.out, command, **fields)

    def host(self, name):
        return next(host for host in self.ask("status")["hosts"] if host["name"] == name)


def ask(out, command, **fields):
    """What the control commands do, without the cost of a process."""
    contact = json.loads((out / "broker.json").read_text())
    broker = Broker.parse(contact["url"], username=contact["username"], password=contact["password"])
    topics, request_id = Topics(contact["run"]), secrets.token_hex(8)
    payload = json.dumps({"command": command, "id": request_id, **fields}).encode()
    reply_topic = topics.status if command == "status" else topics.reply(request_id)
    return json.loads(asyncio.run(request(broker, topics.control, payload, reply_topic, PATIENCE_S)))


def children(pid):
    """By process id, the names of the processes below this one."""
    return {child: Path(f"/proc/{child}/comm").read_text().strip() for child in descendants_of(pid)}


class OwnBroker:
    """A Mosquitto on loopback that is the user's, not the run's."""

    def __init__(self, lab, *, nodelay=True):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config, self._log = lab.folder / "mosquitto.conf", lab.folder / "mosquitto.log"
        self._config.write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nuser root\n"
            f"set_tcp_nodelay {str(nodelay).lower()}\n"
        )
        self.start()
        lab.exits.callback(self.kill)

    def start(self):
        with self._log.open("w") as log:
            self._process = spawn(["mosquitto", "-c", self._config], stderr=log)
        eventually(lambda: " running" in self._log.read_text())

    def kill(self):
        self._process.kill()
        self._process.wait()
