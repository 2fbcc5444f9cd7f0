"""The real coordinator and hosts, joined by a queue, under a clock that only a test moves."""

import tracemalloc
from collections import deque
from pathlib import Path

from cotick.coordinator.machine import Coordinator
from cotick.coordinator.membership import Policy
from cotick.coordinator.run_controller import RunController
from cotick.host.machine import Host
from cotick.launch.hosting import Hosting
from cotick.launch.manifests import new_manifest
from cotick.runs.folder import RunFolder
from cotick.scenario import load_scenario
from cotick.scenario.fingerprint import fingerprint
from cotick.simulation.commands import Pause
from cotick_protocol.codec import pack
from cotick_protocol.frames import Order, Presence, as_history, position_after
from cotick_protocol.topics import Topics

DEPOT = Path(__file__).with_name("depot.yaml")
PLAN = {"mill": "mill", "store": "store", "yard/clerk": "store"}
TOPICS = Topics("depot")


class Bench:
    def __init__(
        self,
        folder,
        label="this",
        scenario=None,
        plan=PLAN,
        checkpoint_every_s=None,
        paused=False,
        **settings,
    ):
        """The label tells this run's id and incarnations from another's."""
        self.now = 0.0
        self.queue = deque()
        self.published = []
        self.scenario = scenario or load_scenario(str(DEPOT))
        manifest = new_manifest(self.scenario, Hosting(), TOPICS.run, **settings)
        manifest.id, manifest.placement = f"{label}-run", plan
        self.controller = RunController(self.scenario, manifest, self.clock, checkpoint_every_s)
        if paused:
            self.controller.simulation.submit(Pause())
        folder.mkdir(exist_ok=True)
        self.controller.open(RunFolder(folder))
        self.coordinator = Coordinator(
            self.controller,
            plan,
            Policy(),
            incarnation=f"{label}-lead",
            publish=self.publish,
            clock=self.clock,
        )
        self.refused = self.coordinator.control_api.refused
        self.hosts = {name: self.new_host(name, f"{label}-{name}") for name in dict.fromkeys(plan.values())}
        for host in self.hosts.values():
            self.publish(*host.heartbeat())
        self.coordinator.advance()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.controller.close()

    def clock(self):
        return self.now

    def new_host(self, name, incarnation, scenario=None):
        scenario = scenario or self.scenario

        def build(setup):
            return scenario.with_overrides_off_the_bus(setup.overrides).build(setup.settings).partition

        presence = Presence(1, (name,), fingerprint(scenario))
        return Host(
            name,
            presence,
            build,
            topics=TOPICS,
            incarnation=incarnation,
            publish=self.publish,
            clock=lambda: 0.0,
        )

    def publish(self, topic, payload):
        # What the MQTT client itself insists on.
        if len(topic.encode()) > 65535 or {"+", "#"} & set(topic):
            raise ValueError(f"cannot publish on {topic:.80}")
        self.queue.append((topic, payload))
        self.published.append((topic, payload))

    def step(self):
        """Delivers one packet."""
        topic, payload = self.queue.popleft()
        area, name, leaf = TOPICS.split(topic)
        if area == "host" and leaf == "up":
            self.coordinator.receive(topic, payload)
        elif area == "host" and name in self.hosts:
            self.hosts[name].receive(topic, payload)

    def steps(self, count):
        for _ in range(count):
            self.step()

    def digest(self, before_each_packet=lambda: None):
        """Runs to the end. No packet is lost here, so an empty queue before that is a hang."""
        while not self.coordinator.over:
            before_each_packet()
            if not self.queue:
                self.coordinator.advance()
            assert self.queue or self.coordinator.over, "the run hangs"
            if self.queue:
                self.step()
        assert self.controller.completed
        return self.controller.results()["digest"]


def chained(*grants):
    """The body of a request that takes a new host through these grants."""
    orders = []
    for grant in grants:
        orders.append(pack(Order(position_after(as_history(orders[-1], 0)) if orders else 0, grant)))
    return pack(orders)


def undisturbed(folder, label="this"):
    """The digest of a run that nobody meddles with, and all its packets."""
    with Bench(folder, label) as bench:
        return bench.digest(), bench.published


def bytes_left_by(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
