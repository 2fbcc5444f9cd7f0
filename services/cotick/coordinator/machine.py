"""The coordinator as a state machine: packets and ticks in, packets out. It opens no socket.

It gathers its hosts, drives the run controller, and when that ends, however it does, dismisses them.
"""

import logging
import math
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, Final

from cotick.coordinator.control_api import ControlApi
from cotick.coordinator.host_handle import HostHandle
from cotick.coordinator.journalling import Answer, Steps
from cotick.coordinator.membership import Membership, Policy, RefusedError
from cotick.coordinator.probe import StallProbe
from cotick.coordinator.real_time.gateways import Gateways
from cotick.coordinator.real_time.pacer import Pacer
from cotick.coordinator.run_controller import RunController
from cotick.coordinator.view.looks import Looks
from cotick.errors import BusError, RunError, listing, printable
from cotick_protocol.codec import UNUSABLE_CONTENT, CodecError, pack, to_json
from cotick_protocol.envelope import MAX_BUNDLE_BYTES, Envelope, Kind, decode, open_envelope, packets
from cotick_protocol.frames import Beacon, Dismissal, Presence
from cotick_protocol.names import host_name_fault
from cotick_protocol.outside import check_topic
from cotick_protocol.time import to_seconds
from cotick_protocol.topics import VERSION, Topics

log = logging.getLogger(__name__)

STOP_GRACE_S: Final = 3.0
_DEAF_AFTER_S: Final = 2.0  # a gap between ticks this long means that this process was held up itself
_LISTED: Final = 200  # entities of a host, or modes, in the status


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
        pacer: Pacer | None = None,
    ) -> None:
        """`listen_first_s` is for a shared broker: the time in which a rival, or a stall, can show."""
        self.controller = controller
        self.topics = Topics(controller.manifest.name)
        self.incarnation = incarnation
        self.clock = clock
        self.membership = Membership(controller, plan, self, policy)
        self._looks = Looks(controller.view, self.topics, incarnation, publish, clock, self.status)
        self.control_api = ControlApi(
            controller, self.topics, publish, clock, self.status, self._looks.answer, self._set_pace
        )
        self.over = False
        self._policy = policy
        self._publish = publish
        self._born_at = self._ticked_at = self._connected_at = clock()
        self._open_at = self._born_at + listen_first_s
        self._listen_first_s = listen_first_s
        self._probe: StallProbe | None = None
        self._stop_by: float | None = None
        self._steps: Steps | None = None
        self._awaited = 0
        self._answers: dict[str, Answer] = {}
        self._dismissal: Dismissal | None = None
        self._turned_away: dict[str, None] = {}
        self.pacer = pacer
        self._gateways = pacer and Gateways(pacer, incarnation, self._send_to_gateway)
        controller.on_records = self.control_api.announce
        if pacer and plan:
            pacer.cost = self.membership.time_taken_by

    # What its handles send through

    def packets(self, kind: Kind, addressee: str = "", sequence: int = 0, body: bytes = b"") -> list[bytes]:
        return packets(kind, self.controller.manifest.id, self.incarnation, addressee, sequence, body)

    def send(self, host: str, packets: list[bytes]) -> None:
        topic = self.topics.to_host(host)
        for packet in packets:
            self._publish(topic, packet)

    def _send_to_gateway(self, device: str, kind: Kind, addressee: str, sequence: int, body: bytes) -> None:
        for packet in self.packets(kind, addressee, sequence, body):
            self._publish(self.topics.to_device(device), packet)

    # Driving the run controller

    @property
    def wake_at(self) -> float:
        """When `advance` should be called, if no packet comes first."""
        return self.controller.wake_at if self._steps and not (self._awaited or self.over) else math.inf

    @property
    def has_work(self) -> bool:
        return self.wake_at <= self.clock()

    def advance(self) -> None:
        """Goes on until a host must answer, or the run controller wants a breath."""
        if self.over or self._awaited or self.clock() < self._open_at:
            return
        answers, self._answers = self._answers, {}
        try:
            if self._steps:
                orders = self._steps.send(answers)
            elif (placement := self.membership.placement) is not None:
                self.controller.place(placement)
                self._steps = self.controller.run()
                orders = next(self._steps)
            else:
                return
        except StopIteration:
            self.over = True
            return
        except UNUSABLE_CONTENT as error:
            if not answers:
                raise
            log.debug("the reports were not usable", exc_info=True)
            raise RunError(f"cannot use the report of host {listing(answers)}: {error!r:.300}") from error
        if strangers := orders.keys() - self.membership.handles.keys():
            raise RunError(f"a report has output for {min(strangers)!r:.200}, which is no host of this run")
        self._awaited = len(orders)
        self._ask(orders)
        if self._gateways:
            self._gateways.flush()

    def _ask(self, orders: dict[str, bytes]) -> None:
        """A packet costs more than its bytes, so small requests to most of the hosts go as one."""
        handles = self.membership.handles
        requests = [(handles[host], handles[host].ask(order)) for host, order in orders.items()]
        shares = {
            handle.incarnation: request[0]
            for handle, request in requests
            if len(request) == 1 and handle.presence and handle.presence.takes_bundles
        }
        is_worth_it = (
            len(shares) > max(1, len(handles) / 2) and sum(map(len, shares.values())) < MAX_BUNDLE_BYTES
        )
        if bundled := is_worth_it and len(bundle := pack(shares)) <= MAX_BUNDLE_BYTES:
            self._publish(self.topics.to_hosts, bundle)
        for handle, request in requests:
            if not (bundled and handle.incarnation in shares):
                self.send(handle.name, request)

    def _set_pace(self, pace: float) -> None:
        if pace and not self.pacer:
            self.pacer = Pacer(self.controller, None, {}, self.clock, None)
        if self.pacer:
            self.pacer.ask_for_pace(pace)

    def tick(self, *, connected: bool) -> None:
        now = self.clock()
        if self._dismissal:
            self._send_dismissals(self._dismissal)
            return
        if not connected or now - self._ticked_at > _DEAF_AFTER_S:
            self.membership.forgive_silence()
        if self.pacer:
            self.pacer.tick()
        self._ticked_at = now
        self._watch_broker(now, connected)
        self.membership.tick()
        self._looks.tick()
        self.controller.flush()
        if self.controller.stopping:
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
            handle.resend(now=True)

    # Packets

    def receive(self, topic: str, payload: bytes) -> None:
        area, name, _ = self.topics.split(topic)
        try:
            check_topic(topic)
            if area not in ("host", "device") and topic != self.topics.beacon:
                if not self._dismissal:
                    self.control_api.receive(topic, payload)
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
        handle = self.membership.handles.get(name)
        if envelope.kind == Kind.PRESENCE:
            self._greet(name, envelope)
        elif handle and envelope.kind == Kind.FAREWELL and envelope.sender == handle.incarnation:
            handle.left = handle.left or self._dismissal is not None
            self.membership.farewell(handle)
        elif envelope.kind not in (Kind.REPORT, Kind.OUT_OF_STEP, Kind.FAREWELL):
            self.control_api.refused.note(
                "malformed", topic, f"a host sends no frame of kind {envelope.kind}"
            )
        elif envelope.run not in (self.controller.manifest.id, ""):
            self.control_api.refused.note("foreign run", topic)
        elif (
            not (handle and envelope.addressee == self.incarnation and handle.expects(envelope))
            or envelope.sender in self.membership.retired
            or self._dismissal
        ):
            self.control_api.refused.note("stale", topic)
        elif answer := handle.take(envelope):
            self._answers[name] = answer
            self._awaited -= 1
            self.advance()

    def _from_gateway(self, topic: str, name: str, envelope: Envelope) -> None:
        if self._gateways and not self._dismissal and self._gateways.receive(name, envelope):
            self.controller.wake_at = (
                0.0  # not now: a step would hold up the frames that have come with these
            )
        else:
            self.control_api.refused.note("stale", topic)

    def _greet(self, name: str, envelope: Envelope) -> None:
        presence = decode(Presence, envelope.body)
        handle = self.membership.handles.get(name)
        if self._dismissal:
            self._dismiss(name, envelope.sender, self._dismissal)
        elif self.clock() >= self._open_at:
            try:
                if fault := host_name_fault(name):
                    raise RefusedError(fault)
                self.membership.greet(name, envelope.sender, presence)
            except RefusedError as refusal:
                self._turn_away(name, envelope.sender, "refused host", str(refusal))
            except (
                RunError
            ) as error:  # its coming shows a death too many, and it has no handle to hear that in
                self._dismiss(name, envelope.sender, Dismissal("failed", str(error)[:2000]))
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
        if len(self._turned_away) < _LISTED and news not in self._turned_away:
            self._turned_away[news] = None
            log.warning("%s", news)
        body = pack(Dismissal("refused", reason[:2000]))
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
            body = pack(Dismissal("refused", f"run {self.topics.run!r} has a coordinator already"))
            self._publish(self.topics.beacon, self.packets(Kind.DISMISSAL, envelope.sender, body=body)[0])
        self.control_api.refused.note("foreign run", self.topics.beacon)

    # The end

    def dismiss_hosts(self, dismissal: Dismissal) -> None:
        """From now on it only repeats this, until `hosts_gone`."""
        self.over, self._dismissal = True, dismissal
        self._send_dismissals(dismissal)
        if self._steps:
            self._publish(self.topics.status, self.status())
        self._looks.say_last()

    @property
    def hosts_gone(self) -> bool:
        return not any(map(_is_present, self.membership.handles.values()))

    def _send_dismissals(self, dismissal: Dismissal) -> None:
        if self._gateways:
            self._gateways.dismiss(dismissal)
        for handle in filter(_is_present, self.membership.handles.values()):
            assert handle.incarnation
            self._dismiss(handle.name, handle.incarnation, dismissal)

    def _dismiss(self, host: str, incarnation: str, dismissal: Dismissal) -> None:
        self.send(host, self.packets(Kind.DISMISSAL, incarnation, body=pack(dismissal)))

    # What it says of itself. These may be called from another thread, so they only read, and copy first.

    def beacon(self, sequence: int = 0) -> tuple[str, bytes]:
        body = pack(Beacon(self.clock() - self._born_at))
        return self.topics.beacon, self.packets(Kind.BEACON, "", sequence, body)[0]

    def waiting_for(self) -> list[dict[str, Any]]:
        now, handles = self.clock(), list(self.membership.handles.values())
        waiting = [
            {
                "host": handle.name,
                "reason": self.membership.condition(handle),
                "for_s": round(now - handle.asked_at, 3),
            }
            for handle in handles
            if handle.order is not None
        ]
        for name, (reason, for_s) in self.pacer.obstacles().items() if self.pacer else ():
            waiting.append({"host": f"device {name}", "reason": reason, "for_s": round(for_s, 3)})
        if not self._steps:
            waiting = [
                {"host": entity, "reason": "not joined", "for_s": round(now - self._born_at, 3)}
                for entity in self.membership.unclaimed()[:_LISTED]
            ]
        elif now - self._ticked_at > _DEAF_AFTER_S:
            waiting = [
                {"host": "the coordinator", "reason": "busy", "for_s": round(now - self._ticked_at, 3)}
            ]
        return waiting

    def status(self) -> bytes:
        controller, handles = self.controller, list(self.membership.handles.values())
        until_ns = controller.manifest.until_ns
        state = "joining" if not self._steps else "paused" if controller.paused else "running"
        return to_json(
            {
                "run": self.topics.run,
                "state": self._dismissal.status if self._dismissal else state,
                "time": controller.time,
                "microstep": max(0, controller.time_manager.tag[1]),
                "until": None if until_ns is None else to_seconds(until_ns),
                "pace": self.pacer.pace if self.pacer else 0.0,
                "waiting_for": self.waiting_for(),
                "hosts": [
                    {**self._describe(handle, _LISTED), "state": self.membership.condition(handle)}
                    for handle in handles
                ],
                "modes": dict(islice(controller.modes.items(), _LISTED)),
                "refused": dict(self.control_api.refused),
                **(self.pacer.figures() if self.pacer else {}),
            }
        )

    def _describe(self, handle: HostHandle, most: int | None = None) -> dict[str, Any]:
        return {
            "name": handle.name,
            "pid": handle.presence.pid if handle.presence else None,
            "entities": handle.entities[:most],
            "restarts": handle.restarts,
            "resends": handle.resends,
            "refused": handle.refused,
        }

    def hosts(self) -> list[dict[str, Any]]:
        return [self._describe(handle) for handle in self.membership.handles.values()]


def _is_present(handle: HostHandle) -> bool:
    return handle.incarnation is not None and not (handle.left or handle.dead)
