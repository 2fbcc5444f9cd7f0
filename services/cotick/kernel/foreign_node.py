"""A model whose host does not run this kernel, and so knows nothing of the tree or the record.

That host makes the transitions, promises raw output and reports its mode and public state, all in plain data.
The coordinator's node does the rest: it routes the output, announces a switch and writes the record.
Whoever hands the host a message records its delivery.

Invariant: all that a report does to the run passes through one `Reported`. So a node with no host
repeats an earlier run from those.
"""

import json
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, Final, NamedTuple

from cotick.errors import ModelError, suggestion
from cotick.kernel import messages
from cotick.kernel.node import Node
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.routing import Post, RouteParts
from cotick.kernel.state import CHANGE, REPORTED, Parcel, PartitionState, PendingStep
from cotick.model.base import Model
from cotick.model.foreign import Foreign, known_of
from cotick.model.ports import Event
from cotick.model.proxy import show
from cotick.values import copied, plain, recorded
from cotick_protocol.codec import to_json
from cotick_protocol.frames import Grant, OrderKey, Phase, Record, Report, Sample
from cotick_protocol.messages import Message, Switched
from cotick_protocol.time import Tag

_MESSAGE_KEYS: Final = ("receiver", "type", "content", "transit_time", "valid_time", "id", "sender")
_HEARD: Final = (Phase.START, Phase.STEP, Phase.SETTLE, Phase.FINISH)


class Reported(NamedTuple):
    """What a foreign host did on one grant. It is stored with the run's outside input."""

    path: str
    phase: int
    tag: Tag
    emissions: tuple[Any, ...]
    sample: tuple[tuple[str, ...], Any] | None  # its mode and its public state
    transitions: int  # since it started
    final: bytes | None


class ForeignNode(Node):
    model: Foreign

    def __init__(self, state: PartitionState, parent: Node | None, name: str, model: Foreign) -> None:
        super().__init__(state, parent, name, model)
        self.known = known_of(model)
        self.listens = self.description.listens
        self._emitted: tuple[Any, ...] = ()  # at the tag whose report is awaited
        if self.description.resolutions:
            self.notice_ports = ("x_res", "y_res")
        state.foreign[self.path] = self

    @property
    def has_host(self) -> bool:
        """Otherwise the coordinator repeats it from a recording, and its input goes nowhere."""
        return self.host != COORDINATOR

    def build(self) -> None:
        self._show()

    def start(self) -> None:
        if not (self.known.is_recorded or self.state.interceptors):
            raise ModelError("only its own host has its code")

    def retire(self) -> None:
        super().retire()
        del self.state.foreign[self.path]

    # Resolutions

    def mode(self) -> tuple[str, ...]:
        return self.known.mode

    def resolutions(self) -> list[str]:
        return list(self.description.resolutions)

    def check_switch(self, mode: tuple[str, ...]) -> None:
        if not self.description.resolutions:
            super().check_switch(mode)
        self.description.checked_mode(mode)

    def sample(self) -> Sample:
        public = self.known.public
        return Sample(self.known.mode, public and SimpleNamespace(**public))

    def _show(self) -> None:
        if self.proxy is not None and self.description.resolutions:
            show(self.proxy, mode=self.known.mode, public=copied(self.sample().public))

    # Input

    @property
    def broadcast_address(self) -> str:
        return super().broadcast_address if self.description.resolutions else self.path

    def route_in(self, port: str) -> RouteParts:
        if self.alive and self.has_host:
            yield Post(self.host, self.path, port, plain)

    def receive(self, step: PendingStep, key: OrderKey, rest: tuple[str, ...], message: Message) -> None:
        has_parts = bool(self.description.resolutions)
        if rest == messages.EVERYONE:
            if self.path == message.sender and not has_parts:
                return
            rest, message = rest if has_parts else (), message._replace(receiver=self.path)
        if rest and not has_parts:
            messages.note_undeliverable(step, key, self, message)
            return
        messages.note_delivery(step, key, self, message)
        if self.has_host:
            step.post(self.host, (Parcel.MESSAGE, key, self.path, rest, plain(message)))

    # Output

    def send_promised(self, step: PendingStep, emissions: Any) -> None:
        self._emitted = emissions
        self.send_out(step, self.checked_emissions(emissions), 0)

    def checked_emissions(self, emissions: Any) -> list[Event | Message]:
        if not isinstance(emissions, tuple):
            raise ModelError(f"its emissions must be an array, not {emissions!r:.80}")
        return list(map(self._emission, emissions))

    def _emission(self, data: Any) -> Event | Message:
        if isinstance(data, dict):
            return self._message(data)
        if not (isinstance(data, tuple) and len(data) == 2):
            raise ModelError(f"it emitted {data!r:.80}, which is neither [port, value] nor a message's map")
        port, value = data
        outputs: Iterable[str] = self.description.declaration.outputs
        if not (isinstance(port, str) and port in outputs):
            raise ModelError(f"it has no output {port!r:.80}; {suggestion(str(port), outputs)}")
        event: Event = getattr(self.model, port)(value)
        return event

    def _message(self, fields: dict[Any, Any]) -> Message:
        for key, value in fields.items():
            if key not in _MESSAGE_KEYS:
                raise ModelError(f"a message has no {key!r:.80}; {suggestion(str(key), _MESSAGE_KEYS)}")
            if key.endswith("_time") and not isinstance(value, int | float | None):
                raise ModelError(f"a message's {key} is a number of seconds, not {value!r:.80}")
        given = {key: value for key, value in fields.items() if value is not None}
        if not given.keys() >= {"receiver", "type"}:
            raise ModelError("a message needs a `receiver` and a `type`")
        sender = given.pop("sender", self.path)
        if not (isinstance(sender, str) and f"{sender}/".startswith(f"{self.path}/")):
            raise ModelError(f"a message's sender is this entity or one of its parts, not {sender!r:.80}")
        return Model.send(self.model, **given)._replace(sender=sender)

    # Reports

    def hear(self, step: PendingStep, grant: Grant, report: Report) -> None:
        """Follows its host's report, and hands the gist of it to whoever keeps the run's input."""
        if grant.phase in _HEARD:
            reported = self.gist_of(grant, report)._replace(emissions=self._emitted)
            self._emitted, step.tag = (), grant.tag
            self.state.set_tag(grant.tag)
            step.records.append(Record((*grant.tag, self.rank), b"", REPORTED, self.path, reported))
            self._follow(step, reported)

    def unanswered(self, tag: Tag) -> Reported | None:
        """Its output at the tag at which the run has failed, which may be the cause."""
        reported = Reported(self.path, Phase.STEP, tag, self._emitted, None, self.known.transitions, None)
        return reported if self._emitted and self.has_host else None

    def gist_of(self, grant: Grant, report: Report) -> Reported:
        """Raises ModelError if the report does not agree with the declaration."""
        sample, final = (report.samples or {}).get(self.path), None
        if sample and self.description.resolutions:
            public_type = self.description.public_type
            public = public_type.conform(sample.public) if public_type else None
            sample = Sample(self.description.checked_mode(sample.mode), public)
        elif sample:
            raise ModelError("it reports a mode, but no `resolutions` are declared")
        elif grant.phase is Phase.START and self.description.public_type:
            raise ModelError("it has not reported its first public state")
        for rank, fields, *rest in report.final:
            if (rank, *rest) != (self.rank, self.path, True) or final or not _is_object(fields):
                raise ModelError("its final state must be one JSON object, under its own rank and name")
            final = fields
        return Reported(self.path, grant.phase, grant.tag, (), sample, report.counts[0], final)

    def _follow(self, step: PendingStep, reported: Reported) -> None:
        known, old = self.known, self.known.mode
        if self.local:
            step.transitions += reported.transitions - known.transitions
        known.has_started, known.transitions = True, reported.transitions
        if not self.description.resolutions or reported.phase == Phase.FINISH:
            return
        known.mode, known.public = reported.sample or (known.mode, known.public)
        if self.state.tracer:
            self.state.tracer.hold(step, self, {**(known.public or {}), "mode": known.mode})
        key, followed = (*step.tag, self.rank), self._followed_fields()
        if reported.phase == Phase.START:
            known.unreported_start = followed or None
            self._show()
        elif (new := known.mode) != old:
            step.record(key, "resolution", self.path, self.path, {"old": old, "new": new}, (old, new))
            self.emit([getattr(self.model, self.notice_ports[1])(Switched(self.path, old, new))])
        elif reported.phase == Phase.SETTLE:
            return
        if followed and reported.phase != Phase.START:
            fields = {"public": followed, "before": known.unreported_start}
            step.record(key, CHANGE, self.path, self.path, fields)
            known.unreported_start = None
        if self.state.settings.record:
            known.state_due_ns = self.state.ask_for_state_record(self)

    def _followed_fields(self) -> dict[str, Any]:
        wanted, public = self.state.followed.get(self.path, ()), self.known.public or {}
        return {
            name: recorded(value) for name, value in public.items() if name in wanted or "public" in wanted
        }

    def settle(self, step: PendingStep) -> None:
        known, now = self.known, step.tag[0]
        if known.later and known.later[0].phase == Phase.SETTLE and known.later[0].tag[0] <= now:
            self._follow(step, known.later.pop(0))
            self.state.settling.instants.get(now, {}).pop(self, None)
        if known.state_due_ns == now:
            known.state_due_ns = known.unreported_start = None
            fields = {"mode": known.mode, "public": recorded(known.public)}
            step.record((*step.tag, self.rank), "state", self.path, self.path, fields)

    # With no host

    def repeat(self, step: PendingStep, reported: Reported) -> None:
        """A recorded report: that of a step at its tag, and any other ahead of its time."""
        if reported.phase in (Phase.START, Phase.STEP):
            step.tag = self.state.tag
            self._follow(step, reported)
            return
        self.known.later.append(reported)
        if reported.phase == Phase.SETTLE:
            self.state.settling.bucket_at(max(reported.tag[0], self.state.tag[0]))[self] = None

    def recorded_final(self) -> bytes | None:
        """As its host gave it, if the earlier run ended here too. Otherwise what is known of it."""
        for reported in self.known.later:
            if reported.phase == Phase.FINISH and reported.tag == self.state.tag:
                final: bytes | None = reported.final
                return final
        known = {"mode": self.known.mode, "public": recorded(self.known.public)}
        return to_json(known if self.description.resolutions else {})


def _is_object(text: bytes) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False
