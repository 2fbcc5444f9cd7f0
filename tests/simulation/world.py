"""One run of the real Coordinator and Hosts, with every fault drawn from one seed.

This stands in for the two services and the launcher alone. Hosts are either the coordinator's children,
which it restarts and which end with it, or containers, which outlive it and are restarted by another.
Joiners are nobody's children, and nobody restarts them.
"""

import contextlib
import json
from collections import Counter, defaultdict
from functools import cache, partial
from itertools import accumulate, count
from pathlib import Path
from random import Random
from unittest.mock import patch

from cotick.coordinator.journalling import JournalledTransport
from cotick.coordinator.machine import Coordinator
from cotick.coordinator.membership import Policy
from cotick.coordinator.run_controller import RunController
from cotick.errors import RunError
from cotick.host.executor import Executor
from cotick.host.service import hosting, supplying
from cotick.kernel.checkpoint import Checkpointer
from cotick.runs.folder import RunFolder
from cotick.scenario import load_scenario, plan_placement
from cotick.simulation.commands import Continue, Pause, Stop
from cotick.values.snapshot import UnsavableError
from cotick_protocol import envelope
from cotick_protocol.codec import to_json
from cotick_protocol.frames import Dismissal, Phase
from cotick_protocol.time import to_seconds
from cotick_protocol.topics import Topics
from tests.simulation.disk import Crash, Disk
from tests.simulation.network import Network, Timeline

TICK_S = 0.25
FUSES = [("draft", 0)] * 3 + [(step, count) for step in ("write", "checkpoint") for count in range(9)]
HUNG_AFTER_S = 300  # with no new tag, and nothing left that could go wrong


@cache
def visitor(kind):
    return load_scenario(f"{Path(__file__).with_name('visitor.py')}:{kind}")


class World:
    def __init__(self, seed, scenario, manifest, folder):
        self.tally = Counter()
        self.acknowledged = []  # the switches that the run has promised to make
        self.folder = RunFolder(folder)
        self.results = None
        self._dice = dice = Random(seed)
        self._scenario = scenario
        self._manifest = manifest
        self._topics = Topics(manifest.name)
        self._timeline = Timeline()
        self._network = Network(self._timeline, dice, self.tally)
        self._disk = Disk(folder, dice, self.tally)
        self._incarnations = map("process{}".format, count())
        entities = scenario.build(manifest.settings).partition.entities()
        ours = [path for path in entities if path not in scenario.commands]
        supplied = {name: name for name in scenario.commands if name not in manifest.recorded}
        self._plan = plan_placement(ours, {}, dice.randint(1, 4)) | supplied
        self._names = list(dict.fromkeys(self._plan.values()))
        self._joiners = set()
        self._containers = dice.random() < 0.6
        self._policy = Policy("restart", 15, None, dice.choice((None, 0.001, 0.1, 0.5, 2)))
        self._unsavable = defaultdict(lambda: dice.choice((0, 0, 0, 0.5, 1)))  # by party
        self._chunk_bytes = dice.choice((8192, envelope.CHUNK_BYTES))
        self._large_bytes = 0 if seed % 3 else 2**14
        self._hosts = {}
        self._ended = Counter()  # by host: its processes that were killed, or sent away
        self._coordinator = None
        self._commands = {}
        self._progress = (None, 0.0)
        kinds = (
            [self._kill_host] * 3
            + [self._kill_coordinator, self._light_fuse] * 2
            + [self._cut, self._stop, self._pause]
        )
        kinds += [self._give_input] * dice.choice((0, 10))
        kinds += [self._move] * dice.choice((0, 10)) + [self._join, self._join, self._leave] * dice.choice(
            (0, 0, 4)
        )
        times = [dice.uniform(-0.2, 1) * to_seconds(manifest.until_ns) for _ in range(dice.randint(2, 10))]
        self._mishaps = [(time, dice.choice(kinds)) for time in sorted(times, reverse=True)]

    def run(self):
        self.folder.path.mkdir()
        with self._surroundings():
            self.folder.write_manifest(self._manifest)
            self._timeline.after(self._dice.uniform(0, 2), self._start_coordinator)
            for name in self._names if self._containers else ():
                self._timeline.after(self._dice.uniform(0, 2), self._start_host, name)
            while self.results is None:
                self._step()

    @contextlib.contextmanager
    def _surroundings(self):
        save, restore, replay_next = Checkpointer.save, Checkpointer.restore, JournalledTransport.replay_next
        answer = Executor.answer

        def saving(checkpointer):
            if self._dice.random() < self._unsavable[checkpointer._partition.state.host]:
                self.tally["refused checkpoints"] += 1
                raise UnsavableError("the dice say so")
            try:
                return save(checkpointer)
            except UnsavableError as error:  # replay would cover for it
                raise AssertionError("all of these models can be saved") from error

        def restoring(checkpointer, checkpoint, new_host=None):
            restore(checkpointer, checkpoint, new_host)
            self.tally["new hosts"] += bool(new_host)
            self.tally[
                "restored hosts" if checkpointer._partition.state.host else "restored coordinators"
            ] += 1

        def replaying(transport):
            if self._dice.random() < 0.003:
                self.tally["signals during recovery"] += 1
                self._coordinator.controller.simulation.submit(Stop())
            return replay_next(transport)

        def answering(executor, grant, patience):
            report = answer(executor, grant, patience)
            self.tally["tags alone" if grant.alone else "tags within the lookahead"] += len(report.ahead)
            self.tally["tags after a settling"] += len(report.ahead) if grant.phase is Phase.SETTLE else 0
            self.tally["posts of a lone host"] += sum(len(sent) for *_, sent in report.ahead if grant.alone)
            self.tally["promised ends"] += grant.ended
            self.tally["hand-overs"] += len(grant.handed_over)
            if grant.phase is Phase.EXPORT and report.checkpoint:
                self.tally["drained hosts" if grant.changes[0].details["drains"] else "moves"] += 1
            return report

        with (
            patch.object(JournalledTransport, "replay_next", replaying),
            self._disk.watching(),
            patch.multiple(Checkpointer, save=saving, restore=restoring),
            patch.object(envelope, "CHUNK_BYTES", self._chunk_bytes),
            patch("cotick.coordinator.host_handle.CHUNK_BYTES", self._chunk_bytes),
            patch("cotick.coordinator.run_controller._CHECKPOINT_SHARE", 100),
            patch("cotick.coordinator.journalling._LARGE_BYTES", self._large_bytes),
            patch("cotick.host.machine._TAGS_LIVED_PER_TAG_AHEAD", 1),
            patch("cotick.kernel.time_manager._TIME_SLICES_IN_A_WINDOW", 1),
            patch.object(Executor, "answer", answering),
        ):
            try:
                yield
            finally:
                if self._coordinator:
                    self._coordinator.controller.close()

    def _act(self):
        try:
            self._timeline.step()
            while self._coordinator and self._coordinator.has_work:
                self._coordinator.advance()
            if self._coordinator and self._coordinator.over:
                self._wind_up()
        except RunError as error:
            if not any(f"host {name} " in str(error) and times >= 3 for name, times in self._ended.items()):
                raise
            if "without getting any further" not in str(error):
                raise
            self.tally["runs that gave a host up"] += 1
            self._wind_up()

    def _step(self):
        try:
            self._act()
        except Crash:
            self._bury_coordinator()
        tag = self._coordinator and self._coordinator.controller.simulation.time_manager.tag
        if tag != self._progress[0]:
            self._progress = (tag, self._timeline.now)
        assert self._timeline.now < self._progress[1] + HUNG_AFTER_S, f"hung: {self._coordinator.status()}"

    # The coordinator

    def _start_coordinator(self):
        clock = self._timeline.clock
        controller = RunController(
            self._scenario, self.folder.read_manifest(), clock, self._policy.checkpoint_every_s
        )
        controller.open(self.folder)
        self._coordinator = coordinator = Coordinator(
            controller,
            self._plan,
            self._policy,
            incarnation=next(self._incarnations),
            publish=self._from_coordinator,
            clock=clock,
        )
        if not self._containers:
            coordinator.membership.restart = self._restart_child
            for name in self._names:
                self._restart_child(name)
        self._tick(coordinator, 0, connected=False)

    def _tick(self, coordinator, number, *, connected):
        if coordinator is self._coordinator:
            self._timeline.after(
                TICK_S, partial(self._tick, connected=self._network.up), coordinator, number + 1
            )
            if self._network.up and not connected:
                coordinator.connected()
            if number % 4 == 3:
                self._from_coordinator(*coordinator.beacon())
            coordinator.tick(connected=self._network.up)

    def _from_coordinator(self, topic, payload):
        area, name, leaf = Topics.split(topic)
        if area == "reply" and not json.loads(payload)["error"]:
            self.acknowledged.append(self._commands[leaf])
            if self._dice.random() < 0.6:
                self._timeline.after(self._dice.choice((0, 0.05)), self._kill_coordinator)
        for host in self._hosts:
            if topic in (self._topics.beacon, self._topics.to_hosts) or (area, name) == ("host", host):
                self._network.send(partial(self._to_host, host), topic, payload)

    def _to_coordinator(self, topic, payload):
        if self._coordinator:
            self._coordinator.receive(topic, payload)

    def _wind_up(self):
        controller = self._coordinator.controller
        self._coordinator.dismiss_hosts(Dismissal("completed" if controller.completed else "interrupted"))
        controller.recovery.sync()
        controller.close()
        if controller.completed:
            self.results, self._coordinator = controller.results(), None
        else:
            self.tally["resumes after a stop"] += 1
            self._replace_coordinator()

    def _bury_coordinator(self):
        power_lost = self._dice.random() < 0.5
        self.tally["power losses" if power_lost else "killed coordinators"] += 1
        self._coordinator.controller.close()
        self._disk.thaw(power_lost=power_lost)
        self._replace_coordinator()

    def _replace_coordinator(self):
        self._coordinator = self._disk.fuse = None
        for name in () if self._containers else sorted(self._hosts.keys() - self._joiners):
            self._end_host(name)
        self._timeline.after(self._dice.uniform(0, 1), self._start_coordinator)

    # The hosts

    def _start_host(self, name, work=None):
        if name in self._hosts:
            return
        if name in self._scenario.commands:
            work = supplying(visitor("Visitor"), name)
        elif not work:
            with patch("cotick.host.service.fingerprint", lambda _: self._manifest.fingerprint):
                work = hosting(self._scenario, [name] if name in self._names else [])
            work = work._replace(
                presence=work.presence._replace(takes_bundles=self._dice.random() < 0.9),
                build=lambda setup: self._scenario.build(setup.settings).partition,
            )
        self._hosts[name] = host = work.host_class(
            name,
            work.presence._replace(pid=0),
            work.build,
            topics=self._topics,
            incarnation=next(self._incarnations),
            publish=self._publish,
            clock=accumulate(iter(lambda: self._dice.expovariate(50), None)).__next__,
        )
        self._timeline.after(self._dice.uniform(0, 0.5), self._beat, host)

    def _restart_child(self, name):
        if name in self._hosts:
            self._end_host(name)
        self._start_host(name)

    def _beat(self, host):
        if self._hosts.get(host.name) is host:
            self._publish(*host.heartbeat())
            self._timeline.after(1, self._beat, host)

    def _publish(self, topic, payload):
        self._network.send(self._to_coordinator, topic, payload)

    def _to_host(self, name, topic, payload):
        if not (host := self._hosts.get(name)):
            return
        share = envelope.share_of(payload, host.incarnation) if topic == self._topics.to_hosts else payload
        if not share:
            host.receive(topic, payload)
            return
        self.tally["bundles"] += share is not payload
        opened = envelope.open_envelope(share)
        from_the_dead = not self._coordinator or opened.sender != self._coordinator.incarnation
        self.tally["packets from a dead coordinator"] += from_the_dead
        self.tally["packets for a dead host"] += opened.addressee not in ("", host.incarnation)
        self.tally["parts of large frames"] += opened.parts > 1
        host.receive(topic, payload)
        if host.dismissal:
            self._host_exits(name)
        elif opened.kind == envelope.Kind.ORDERS and not from_the_dead:
            due = self._mishaps and self._mishaps[-1][0] <= self._coordinator.controller.simulation.time
            if due and self._dice.random() < 0.3:
                self._timeline.after(self._dice.uniform(0, 0.02), self._mishaps.pop()[1])

    def _end_host(self, name):
        self._ended[name] += 1
        self._publish(*self._hosts.pop(name).farewell())

    def _host_exits(self, name):
        dismissal = self._hosts[name].dismissal
        self._end_host(name)
        is_drained = dismissal and dismissal.status == "completed" and dismissal.reason
        if name in self._joiners:
            return
        if self._containers and is_drained:
            self._start_if_awaited(name)
        elif self._containers:
            self._timeline.after(self._dice.uniform(0, 2), self._start_host, name)
        elif self._coordinator:
            self._coordinator.membership.exited(name, "was killed")

    def _start_if_awaited(self, name):
        """A late heartbeat can make a drained host a move's target. The run then asks the operator for it."""
        handle = self._coordinator and self._coordinator.membership.handles.get(name)
        if handle and handle.dead and handle.order:
            self._start_host(name)
        else:
            self._timeline.after(30, self._start_if_awaited, name)

    # Mishaps

    def _kill_host(self):
        if (name := self._dice.choice((*self._names, "spare0"))) in self._hosts:
            self.tally["killed hosts"] += 1
            self._host_exits(name)

    def _kill_coordinator(self):
        if self._coordinator:
            self._disk.freeze()
            raise Crash

    def _light_fuse(self):
        if self._coordinator:
            self._disk.fuse = self._dice.choice(FUSES)

    def _cut(self):
        self.tally["cuts"] += 1
        self._network.cut(self._dice.uniform(0.1, 12))
        for host in self._hosts.values():  # the broker gives up on some of them
            if self._dice.random() < 0.5:
                self._timeline.after(self._dice.uniform(0, 14), self._publish, *host.farewell())

    def _stop(self):
        self._publish(self._topics.control, to_json({"command": "stop"}))

    def _pause(self, longest_s=0.5):
        def set_to(paused):
            controller.simulation.submit(Pause() if paused else Continue())

        if controller := self._coordinator and self._coordinator.controller:
            self.tally["pauses"] += 1
            set_to(True)
            self._timeline.after(self._dice.uniform(0, longest_s), set_to, False)

    def _give_input(self):
        if not self._coordinator:
            return
        dice = self._dice
        nodes = list(self._coordinator.controller.simulation.partition.root.walk(into_placed=False))
        entities = [node for node in nodes if node.notice_ports[0] == "x_res"]
        node = dice.choice(dice.choice((nodes, entities or nodes)))
        if node in entities:
            request_id, mode = str(len(self._commands)), [dice.choice(node.resolutions())]
            self._commands[request_id] = (node.path, *mode)
            command = {"command": "switch", "id": request_id, "entity": node.path, "mode": mode}
            self._publish(self._topics.control, to_json(command))
        else:
            message = {"type": "hello", "content": dice.random(), "transit_time": dice.choice((0, 0.3, 1))}
            self._publish(self._topics.entity(node.path, "inbox"), to_json(message))

    def _move(self):
        if not self._coordinator:
            return
        dice, simulation = self._dice, self._coordinator.controller.simulation
        hosted = simulation.census.by_host()
        what = dice.choice(dice.choice((list(hosted), *hosted.values()))) or "/"
        host = dice.choice((*hosted, *self._names, "spare0", "spare1"))
        if self._containers and host.startswith("spare"):
            self._start_host(host)
        self._publish(self._topics.control, to_json({"command": "move", "entity": what, "host": host}))
        self._pause(longest_s=2)  # or most runs would be over before the host is there

    def _join(self):
        dice, name = self._dice, self._dice.choice(("guest0", "guest1"))
        ends = (("a.out", f"{name}.into"), (f"{name}.out", "b.into"), (f"{name}.out", "guest0.into"))
        connections = [pair for pair in ends if dice.random() < 0.5 and pair != ("guest0.out", "guest0.into")]
        self._joiners.add(name)
        self._start_host(name, supplying(visitor(dice.choice(("Caller", "Visitor"))), name, connections))
        self._pause(longest_s=1)
        if dice.random() < 0.5:
            self._timeline.after(dice.uniform(0, 3), self._leave)

    def _leave(self):
        if not (present := sorted(self._joiners & self._hosts.keys())):
            return
        host, way = (
            self._hosts[self._dice.choice(present)],
            self._dice.choice(("ask", "die", "hang", "vanish")),
        )
        self.tally[f"joiners that {way}"] += 1
        if way == "ask":
            host.presence = host.presence._replace(leaving=True)
            self._publish(*host.heartbeat())
        elif way == "die":
            self._end_host(host.name)
        elif way == "hang":
            host.receive = lambda topic, payload: None
        else:
            del self._hosts[host.name]
