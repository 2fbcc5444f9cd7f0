"""The real coordinator, hosts and gateways on a made-up clock, with function calls for a bus."""

import json
import shutil
from collections import deque
from functools import partial
from itertools import count
from pathlib import Path

from cotick.coordinator.machine import Coordinator
from cotick.coordinator.membership import Policy
from cotick.coordinator.run_controller import RunController
from cotick.errors import RunError
from cotick.gateway.bridge import Bridge
from cotick.gateway.dialects import Frame
from cotick.gateway.uplink import Uplink
from cotick.gateway.wiring import dialect_of
from cotick.host.machine import Host
from cotick.launch.hosting import Hosting
from cotick.launch.manifests import new_manifest
from cotick.launch.replay import Replayer
from cotick.runs.folder import RunFolder
from cotick.runs.record import read_records
from cotick.scenario import load_scenario
from cotick_protocol.frames import Presence
from cotick_protocol.topics import Topics
from tests.simulation.network import Timeline

TRANSIT_S = 0.001
COUNTER = {"counter": "plant.py:Counter"}
RIG = {"dialect": "json", "address": "mqtt://127.0.0.1:1", "to": "counter.added", "from": "counter.count"}


def write_scenario(folder, **sections):
    for models in ("plant.py", "street.py"):
        shutil.copy(Path(__file__).with_name(models), folder)
    (folder / "lab.yaml").write_text(json.dumps({"entities": COUNTER, **sections}, indent=1))
    return folder / "lab.yaml"


class Unit:
    """A device and its gateway."""

    def __init__(self, lab, device, plug_in=None):
        self.sent = []  # to the device: (clock, frame)
        self.positions = []
        self.on_frame = lambda frame: None
        self.connected, self.obstacle, self.alive = True, "", True
        self.report_delay_s = 0.0
        self.dialect = dialect_of(device)
        self.bridge = Bridge(device, self.dialect, lab.clock, self._transmit, self.positions.append, plug_in)
        self.uplink = Uplink(self.bridge, lab.incarnation(), lab.clock)
        self._lab, self._name = lab, device.name
        lab.listeners.append((lab.topics.to_device(device.name), self._from_bus))
        lab.every(0.25, self._report)

    def say(self, value, topic="device/out"):
        self.publish(Frame(topic, value if isinstance(value, bytes) else json.dumps(value).encode()))

    def broadcast(self, value):
        self.publish(*self.dialect.device_encode(value, self.bridge.utc()))

    def publish(self, *frames):
        for frame in frames:
            self.bridge.receive(frame)
        self._report()

    def values(self, topic="device/in"):
        return [json.loads(frame.payload) for _, frame in self.sent if frame.topic == topic]

    def _transmit(self, frame):
        if self.connected:
            self.sent.append((self._lab.clock(), frame))
            self._lab.after(TRANSIT_S, self.on_frame, frame)
        return self.connected

    def _from_bus(self, topic, packet):
        if self.alive:
            self.uplink.receive(packet)
            if self.bridge.has_news:
                self._report()

    def _report(self):
        for packet in self.uplink.report(self.connected, self.obstacle) if self.alive else ():
            send = partial(self._lab.publish, self._lab.topics.from_device(self._name), packet)
            self._lab.after(self.report_delay_s, send) if self.report_delay_s else send()


class Lab(Timeline):
    def __init__(self, folder, *, hosts=False, checkpoint_every_s=None, **sections):
        super().__init__()
        self.cost_s = lambda: 0.0  # of a microstep
        self.copies = lambda topic: 1  # of a packet
        self.listeners = []
        self.incarnation = map("process{}".format, count()).__next__
        self.scenario = load_scenario(str(write_scenario(folder, **sections)), ())
        self.manifest = new_manifest(self.scenario, Hosting(in_process=not hosts))
        self.topics = Topics(self.manifest.name)
        self.folder = RunFolder(folder / "out")
        self.folder.path.mkdir()
        self.folder.write_manifest(self.manifest)
        self.host = self.coordinator = None
        self._inbox, self._tick_at = deque(), 0.0
        self._plan = dict.fromkeys(sections.get("entities", COUNTER), "host") if hosts else {}
        self._policy = Policy(join_timeout_s=10, checkpoint_every_s=checkpoint_every_s)
        self.every(1, lambda: None)  # so that there is always a next event
        self.start_coordinator()
        self.units = {
            name: Unit(self, device) for name, device in self.scenario.devices.items() if not device.is_vacant
        }
        if hosts:
            self.start_host()
            self.listeners.append((self.topics.to_host("host"), lambda *packet: self.host.receive(*packet)))
            self.every(0.5, lambda: self.publish(*self.host.heartbeat()))

    def start_coordinator(self):
        """A successor takes up the folder as the last one left it."""
        if self.coordinator:
            self.controller.close()
        manifest = self.folder.read_manifest()
        self.controller = controller = RunController(
            self.scenario, manifest, self.clock, self._policy.checkpoint_every_s, self.scenario.devices, 10
        )
        controller.open(self.folder)
        controller.simulation.partition.step = partial(self._costly, controller.simulation.partition.step)
        self.pacer = controller.pacer
        self.coordinator = Coordinator(
            controller,
            self._plan,
            self._policy,
            incarnation=self.incarnation(),
            publish=self.publish,
            clock=self.clock,
        )

    def start_host(self):
        if self.host:
            self.publish(*self.host.farewell())
        self.host = Host(
            "host",
            Presence(0, ("host",), self.manifest.fingerprint),
            lambda setup: self.scenario.build(setup.settings).partition,
            topics=self.topics,
            incarnation=self.incarnation(),
            publish=self.publish,
            clock=self.clock,
        )

    def _costly(self, step, posts):
        """The world goes on meanwhile, and the coordinator's packets wait."""
        done_at = self.now + self.cost_s()
        while self._events[0][0] < done_at:
            self.step()
        self.now = done_at
        return step(posts)

    def every(self, period_s, action, start_s=0.0, end_s=float("inf")):
        def again():
            if self.now < end_s:
                self.after(period_s, again)
                action()

        self.after(max(0.0, start_s - self.now), again)

    def publish(self, topic, packet):
        for _ in range(self.copies(topic)):
            self.after(TRANSIT_S, self._deliver, topic, packet)

    def command(self, command):
        self.publish(self.topics.control, json.dumps({"command": command}).encode())

    def _deliver(self, topic, packet):
        if topic.endswith(("/up", "/control")):
            self._inbox.append((topic, packet))
        for wanted, listener in self.listeners:
            if wanted == topic:
                listener(topic, packet)

    def run(self, until_s=600):
        """Until the run is over, or the clock reads this."""
        while not self.coordinator.over and self.now < until_s:
            wake_at = max(self.now, min(self._tick_at, self.coordinator.wake_at))
            if self._inbox:
                self.coordinator.receive(*self._inbox.popleft())
            elif self._events[0][0] <= wake_at:
                self.step()
            elif wake_at >= self._tick_at:
                self.now = wake_at
                self.coordinator.tick(connected=True)
                self._tick_at = self.now + 0.05
            else:
                self.now = wake_at
                self.coordinator.advance()
        return self

    def finish(self):
        """The summary."""
        try:
            self.run()
            assert self.coordinator.over, self.coordinator.status()
            summary = {"status": "completed" if self.controller.completed else "interrupted"}
        except RunError as error:
            summary = {"status": "failed", "error": str(error)}
        self.controller.recovery.sync()
        self.controller.close()
        summary |= self.pacer.figures() | self.controller.results()
        self.folder.write_summary(summary)
        return summary

    def status(self):
        return json.loads(self.coordinator.status())

    def record(self, kind):
        return [entry for entry in read_records(self.folder.record_file) if entry["kind"] == kind]

    def replay(self, *overrides, name="replay"):
        return Replayer(self.folder, None, overrides, None, 0.0).run(self.folder.path.with_name(name))
