"""The coordinator as a state machine: packets and ticks in, packets out. It opens no socket.

It gathers its hosts, drives the simulation, and when that ends, however it does, dismisses them.
"""

import logging
import math
from collections.abc import Callable, Mapping
from typing import Any, Final

from cotick.coordinator.announcements import Announcer
from cotick.coordinator.bundles import bundled
from cotick.coordinator.control_api import ControlApi
from cotick.coordinator.host_handle import HostHandle
from cotick.coordinator.joiners import Joiners
from cotick.coordinator.journalling import Answer, Orders
from cotick.coordinator.membership import Membership, Policy, RefusedError
from cotick.coordinator.moves import Moves
from cotick.coordinator.probe import StallProbe
from cotick.coordinator.real_time.gateways import Gateways
from cotick.coordinator.reporting import HELD_UP_AFTER_S, LISTED, StatusReporter, status_json
from cotick.coordinator.run_controller import RunController
from cotick.errors import BusError, RunError, listing, printable
from cotick.monitor.page.view.looks import Looks
from cotick.simulation.simulation import Wait
from cotick.simulation.status import State, Status
from cotick_protocol.codec import UNUSABLE_CONTENT, CodecError, pack_frame
from cotick_protocol.envelope import Envelope, Kind, decode, open_envelope, packets
from cotick_protocol.frames import Beacon, Dismissal, Presence
from cotick_protocol.names import host_name_fault
from cotick_protocol.outside import check_topic
from cotick_protocol.topics import VERSION, Topics

log = logging.getLogger(__name__)

STOP_GRACE_S: Final = 3.0
_REPLIES: Final = frozenset({Kind.REPORT, Kind.OUT_OF_STEP})


class Coordinator:
    def __init__(
        self,
        controller: RunController,
        plan: Mapping[str, str],
        policy: Policy,
        *,
        incarnation: str,
        publish: Callable[[str, bytes], None],
        clock: Callable[[], float],
        listen_first_s: float = 0.0,
    ) -> None:
        """`listen_first_s` is for a shared broker: the time in which a rival, or a stall, can show."""
        self.controller = controller
        self.topics = Topics(controller.manifest.name)
        self.incarnation = incarnation
        self._run_id = controller.manifest.id
        self.clock = clock
        self.membership = Membership(controller, plan, self, policy)
        self._moves = Moves(controller, self.membership, clock, policy.join_timeout_s)
        self._looks = Looks(controller, self.topics, incarnation, publish, clock, self.status)
        self.control_api = ControlApi(
            controller,
            self.topics,
            publish,
            clock,
            self.status,
            self._looks.answer,
            self._moves.request,
        )
        self._joiners = Joiners(controller, self.membership, clock, self._note_answer)
        self.over = False
        self._part_bytes: int | None = None  # set where the broker refuses the usual size
        self._policy = policy
        self._publish = publish
        self._born_at = self._ticked_at = self._connected_at = clock()
        self._open_at = self._born_at + listen_first_s
        self._listen_first_s = listen_first_s
        self._probe: StallProbe | None = None
        self._stop_by: float | None = None
        self._steps: Orders[None] | None = None
        self._awaited = 0
        self._answers: dict[str, Answer] = {}
        self._dismissal: Dismissal | None = None
        self._turned_away: dict[str, None] = {}
        self._hosts_by_topic: dict[str, str] = {}  # those that have joined
        self._wake_at = 0.0
        self._is_connected = False
        self._gateways = Gateways(controller.pacer, incarnation, self._send_to_gateway)
        self._announcer = Announcer(controller.simulation, self.topics, publish)
        self._reporter = StatusReporter(controller, self.membership, clock)
        controller.simulation.observers.add(self._announcer)
        if plan:
            controller.pacer.cost = self.membership.time_taken_by
        self._renew_status(self._born_at)

    def limit_parts(self, part_bytes: int) -> None:
        """Called before any host has joined."""
        self._part_bytes = self._looks.part_bytes = part_bytes

    # What its handles send through

    def packets(self, kind: Kind, addressee: str = "", sequence: int = 0, body: bytes = b"") -> list[bytes]:
        return packets(kind, self._run_id, self.incarnation, addressee, sequence, body, self._part_bytes)

    def send(self, host: str, packets: list[bytes]) -> None:
        topic = self.topics.to_host(host)
        for packet in packets:
            self._publish(topic, packet)

    def _send_to_gateway(self, device: str, kind: Kind, addressee: str, sequence: int, body: bytes) -> None:
        for packet in self.packets(kind, addressee, sequence, body):
            self._publish(self.topics.to_device(device), packet)

    # Driving the simulation

    @property
    def wake_at(self) -> float:
        """When `advance` should be called, if no packet comes first."""
        return self._wake_at if self._steps and not (self._awaited or self.over) else math.inf

    def wake(self) -> None:
        """A command has been submitted, by something else than a packet."""
        self._wake_at = 0.0

    @property
    def has_work(self) -> bool:
        return self.wake_at <= self.clock()

    def advance(self) -> None:
        """Goes on until a host must answer, or the simulation waits or has used its time slice."""
        if self.over or self._awaited or self.clock() < self._open_at:
            return
        try:
            orders = self._next_orders()
            if isinstance(orders, Wait):
                self._wake_at = orders.until
            elif orders:
                self._ask(orders)
            self._gateways.flush()
            if self._awaited and not self.controller.pacer.has_slack:  # a paced step must not be held up
                self.controller.simulation.observers.idle()
        finally:
            self._announcer.flush()

    def _next_orders(self) -> dict[str, bytes] | Wait | None:
        answers, self._answers = self._answers, {}
        try:
            if self._steps:
                return self._steps.send(answers)
            if (placement := self.membership.placement) is not None:
                self.controller.place(placement)
                self._renew_status(self.clock())  # no status says "running" without the hosts
                self._steps = self.controller.run()
                return next(self._steps)
        except StopIteration:
            self.over = True
        except UNUSABLE_CONTENT as error:
            if not answers:
                raise
            log.debug("the reports were not usable", exc_info=True)
            raise RunError(f"cannot use the report of host {listing(answers)}: {error!r:.300}") from error
        return None

    def _ask(self, orders: dict[str, bytes]) -> None:
        handles = self.membership.handles
        for name in sorted(orders.keys() - handles.keys()):
            if name not in self.controller.simulation.time_manager.hosts:
                raise RunError(f"a report has output for {name!r:.200}, which is no host of this run")
            self.membership.enlist(name)
        self._awaited = len(orders)
        requests = [(handles[host], handles[host].ask(order)) for host, order in orders.items()]
        bundle, requests = bundled(requests, len(handles))
        if bundle:
            self._publish(self.topics.to_hosts, bundle)
        for handle, request in requests:
            self.send(handle.name, request)
        self._joiners.answer_for_the_gone()

    def _note_answer(self, host: str, answer: Answer) -> None:
        self._answers[host] = answer
        self._awaited -= 1
        self._wake_at = 0.0

    def tick(self, *, connected: bool) -> None:
        now = self.clock()
        self._is_connected = connected
        if self._dismissal:
            self._send_dismissals(self._dismissal)
            self._renew_status(now)
            return
        if not connected or now - self._ticked_at > HELD_UP_AFTER_S:
            self.membership.forgive_silence()
        self.controller.pacer.tick()
        self._ticked_at = now
        self._watch_broker(now, connected)
        self.membership.tick()
        self._joiners.tick()
        if len(self._hosts_by_topic) > len(self.membership.handles):  # some have left
            self._hosts_by_topic = {self.topics.from_host(name): name for name in self.membership.handles}
        self._moves.tick()
        self.controller.simulation.obey()
        self._reporter.recounts.run_if_due(now)
        if self.controller.tick(now):
            self._renew_status(now)
        if self.controller.simulation.state is State.STOPPING:
            self._stop_by = self._stop_by or now + STOP_GRACE_S
            self.over = self.over or not self._steps or now >= self._stop_by
        self.advance()

    def _watch_broker(self, now: float, connected: bool) -> None:
        if connected:
            self._connected_at = now
        elif self._policy.host_timeout_s and now - self._connected_at > self._policy.host_timeout_s:
            raise BusError(f"the broker has been out of reach for {now - self._connected_at:.0f} s")

    def connected(self) -> None:
        self._publish(*self.beacon())
        if self._listen_first_s and not self._probe:
            self._open_at = self.clock() + self._listen_first_s
            self._probe = StallProbe(lambda number: self._publish(*self.beacon(number)), self.clock)
            self._probe.start()
        self.membership.forgive_silence()
        for handle in self.membership.handles.values():
            handle.reconnected()

    # Packets

    def receive(self, topic: str, payload: bytes) -> None:
        if not self._is_connected:  # the broker is back, perhaps only until the next tick
            self._connected_at = self.clock()
        try:
            if name := self._hosts_by_topic.get(topic):  # most packets
                area = "host"
            else:
                area, name, _ = self.topics.split(topic)
                check_topic(topic)
            if area not in ("host", "device") and topic != self.topics.beacon:
                if not self._dismissal:
                    self.control_api.receive(topic, payload)
                    self._renew_status_if_changed()
                    self.advance()
                return
            envelope = open_envelope(payload)
            if envelope.version != VERSION or not topic.startswith(self.topics.base):
                self._refuse_version(topic, name, envelope)
            elif area == "host":
                self._from_host(topic, name, envelope)
            elif area == "device":
                self._from_gateway(topic, name, envelope)
            elif envelope.sender != self.incarnation:
                self._from_rival(envelope)
            elif self._probe:
                self._probe.hear(envelope.sequence)
        except CodecError as error:
            self.control_api.refused.note_unreadable(topic, error)

    def _from_host(self, topic: str, name: str, envelope: Envelope) -> None:
        handle, refused = self.membership.handles.get(name), self.control_api.refused
        if envelope.kind not in _REPLIES:
            if envelope.kind == Kind.PRESENCE:
                self._greet(name, envelope)
                return
            if envelope.kind != Kind.FAREWELL:
                refused.note("malformed", topic, f"a host sends no frame of kind {envelope.kind}")
                return
            if handle and envelope.sender == handle.incarnation:
                handle.left = handle.left or self._dismissal is not None
                self.membership.farewell(handle)
                return
        if envelope.run != self._run_id and envelope.run:
            refused.note("foreign run", topic)
        elif (
            not (handle and envelope.addressee == self.incarnation and handle.expects(envelope))
            or envelope.sender in self.membership.retired
            or self._dismissal
        ):
            refused.note("stale", topic)
        elif handle.is_joiner:
            self._joiners.take(handle, envelope)
        elif answer := handle.take(envelope):
            self._note_answer(name, answer)
            if not self._awaited:
                self.advance()

    def _from_gateway(self, topic: str, name: str, envelope: Envelope) -> None:
        if not self._dismissal and self._gateways.receive(name, envelope):
            self._wake_at = 0.0  # not now: a step would hold up the frames that have come with these
        else:
            self.control_api.refused.note("stale", topic)

    def _greet(self, name: str, envelope: Envelope) -> None:
        presence = decode(Presence, envelope.body)
        handle = self.membership.handles.get(name)
        if self._dismissal:
            self.dismiss(name, envelope.sender, self._dismissal)
        elif self.clock() >= self._open_at and not self.membership.repeat_dismissal(name, envelope.sender):
            try:
                if fault := host_name_fault(name):
                    raise RefusedError(fault)
                if self._part_bytes:  # before the first request, and with each heartbeat in case it is lost
                    size = pack_frame(self._part_bytes)
                    self.send(name, self.packets(Kind.PART_SIZE, envelope.sender, body=size))
                if presence.connections is None:
                    self.membership.greet(name, envelope.sender, presence)
                else:
                    self._joiners.greet(name, envelope, presence)
                if name in self.membership.handles:
                    self._hosts_by_topic[self.topics.from_host(name)] = name
            except RefusedError as refusal:
                self._turn_away(name, envelope.sender, "refused host", str(refusal))
            except RunError as error:
                # This host has used up its restarts. It is not registered yet, so it is told directly.
                self.dismiss(name, envelope.sender, Dismissal("failed", str(error)[:2000]))
                raise
            if not handle:
                self.advance()

    def _refuse_version(self, topic: str, name: str, envelope: Envelope) -> None:
        handle = self.membership.handles.get(name)
        if (
            topic != self.topics.beacon
            and envelope.kind == Kind.PRESENCE
            and not (handle and handle.incarnation == envelope.sender)
        ):
            reason = f"it speaks version {envelope.version} of the protocol, and the coordinator {VERSION}"
            self._turn_away(name, envelope.sender, "wrong version", reason, topic.removesuffix("up") + "down")
        else:
            self.control_api.refused.note("wrong version", topic)

    def _turn_away(self, name: str, incarnation: str, count_as: str, reason: str, topic: str = "") -> None:
        self.control_api.refused[count_as] += 1
        news = f"refused host {name!r:.200}: {printable(reason[:500])}"
        if len(self._turned_away) < LISTED and news not in self._turned_away:
            self._turned_away[news] = None
            log.warning("%s", news)
        body = pack_frame(Dismissal("refused", reason[:2000]))
        self._publish(
            topic or self.topics.to_host(name), self.packets(Kind.DISMISSAL, incarnation, body=body)[0]
        )

    def _from_rival(self, envelope: Envelope) -> None:
        if envelope.kind == Kind.DISMISSAL and envelope.addressee == self.incarnation:
            raise RunError(f"{decode(Dismissal, envelope.body).reason}; choose another name with --run")
        if (
            envelope.kind == Kind.BEACON
            and decode(Beacon, envelope.body).age_s < self.clock() - self._born_at
        ):
            body = pack_frame(Dismissal("refused", f"run {self.topics.run!r} has a coordinator already"))
            self._publish(self.topics.beacon, self.packets(Kind.DISMISSAL, envelope.sender, body=body)[0])
        self.control_api.refused.note("foreign run", self.topics.beacon)

    # The end

    def dismiss_hosts(self, dismissal: Dismissal) -> None:
        """From now on it only repeats this, until `hosts_gone`."""
        self.over, self._dismissal = True, dismissal
        self._send_dismissals(dismissal)
        self._moves.refuse_all("the run has ended")
        self._looks.say_last()  # first, since that brings the verdicts into the status
        if self._steps:
            self._publish(self.topics.status, self.status())

    @property
    def hosts_gone(self) -> bool:
        return not any(map(_is_present, self.membership.handles.values()))

    def _send_dismissals(self, dismissal: Dismissal) -> None:
        self._gateways.dismiss(dismissal)
        for handle in filter(_is_present, self.membership.handles.values()):
            assert handle.incarnation
            self.dismiss(handle.name, handle.incarnation, dismissal)

    def dismiss(self, host: str, incarnation: str, dismissal: Dismissal) -> None:
        self.send(host, self.packets(Kind.DISMISSAL, incarnation, body=pack_frame(dismissal)))

    # What it says of itself

    def heartbeat(self) -> list[tuple[str, bytes]]:
        """Another thread may call this. It gives the latest status, at the time of the step under way."""
        status = self.controller.live_status()
        return [self.beacon(), (self.topics.status, self._status_json(status, self.clock()))]

    def beacon(self, sequence: int = 0) -> tuple[str, bytes]:
        body = pack_frame(Beacon(self.clock() - self._born_at))
        return self.topics.beacon, self.packets(Kind.BEACON, "", sequence, body)[0]

    def status(self) -> bytes:
        now = self.clock()
        self._renew_status(now)
        return self._status_json(self.controller.status, now)

    def _status_json(self, status: Status, now: float) -> bytes:
        error = self._dismissal.reason if self._dismissal else None
        return status_json(self.topics.run, status, now, error=error, expectations=self.controller.verdicts)

    def _renew_status(self, now: float) -> None:
        dismissal = self._dismissal.status if self._dismissal else None
        self._reporter.renew(now, self._is_connected, dict(self.control_api.refused), dismissal)

    def _renew_status_if_changed(self) -> None:
        """A heartbeat must not contradict a command that has been answered."""
        status, simulation = self.controller.status, self.controller.simulation
        if (status.state, status.pace) != (simulation.state, simulation.pace):
            self._renew_status(self.clock())

    def hosts(self) -> list[dict[str, Any]]:
        return self._reporter.summary_of_hosts()


def _is_present(handle: HostHandle) -> bool:
    return handle.incarnation is not None and not (handle.left or handle.dead)
