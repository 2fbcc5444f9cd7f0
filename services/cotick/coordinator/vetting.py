"""A joiner's report is checked before it is used, so that a fault in it costs only the joiner its place."""

import json
from typing import Any, Final

from cotick.errors import ModelError, printable
from cotick.kernel import messages
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.outside import OutsideEvent, checked
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.state import Parcel
from cotick.kernel.structure import ParentNode
from cotick.model.declaration import naming
from cotick.model.ports import Event
from cotick.model.topology import label
from cotick_protocol.codec import unpack
from cotick_protocol.frames import Counts, Grant, Phase, Report, Sample
from cotick_protocol.messages import Message
from cotick_protocol.outside import MAX_INPUT_DEPTH
from cotick_protocol.time import LAST_SECOND, SECOND, successor, to_nanoseconds

MOST_PROMISED_BYTES: Final = 2**20  # at one tag; its receivers' frames must hold the output of all joiners
_LONGEST_TEXT: Final = 500


def vetted(node: ForeignNode, grant: Grant, report: Report) -> Report:
    """Only what a foreign host may say. Raises ModelError for whatever would fail or stall the run."""
    if failure := report.failure:
        raise ModelError(f"its model has failed: {failure.error}")
    if grant.phase is Phase.SAVE:
        node.gist_of(grant, report)  # a driver may have asked for its fields
        unsaved = report.unsaved and printable(report.unsaved[:_LONGEST_TEXT])
        return Report(final=report.final, checkpoint=report.checkpoint, unsaved=unsaved)
    _check_times(node, grant, report)
    reported = node.gist_of(grant, report)
    _check_depth((reported.sample, reported.final and json.loads(reported.final)))
    for host, post in (report.promise or {}).items():
        if len(post) > MOST_PROMISED_BYTES:
            raise ModelError(f"its output for one tag is over the limit of {MOST_PROMISED_BYTES >> 20} MiB")
        [(parcel, _, path, _, emissions)] = unpack(post)
        _check_depth(emissions)
        if (host, parcel, path) != (COORDINATOR, Parcel.OUTPUT, node.path):
            raise ModelError("it promises something other than its own output")
        for emission in node.checked_emissions(emissions):
            if isinstance(emission, Event):
                _check_event(node, emission)
            elif report.next_tag:
                _check_message(node, emission, report.next_tag[0])
    return Report(
        report.next_tag,
        report.promise,
        report.settle_at,
        samples={node.path: Sample(*reported.sample)} if reported.sample else None,
        counts=Counts(report.counts.transitions),
        final=report.final,
    )


def _check_times(node: ForeignNode, grant: Grant, report: Report) -> None:
    tag, deadline = grant.tag, report.next_tag
    if 2 * tag[1] >= node.state.settings.max_microsteps:
        raise ModelError(f"time stands still in a loop with it, after {tag[1]} microsteps")
    if grant.phase is Phase.FINISH:
        return
    if grant.phase is Phase.PROMISE:
        is_valid = deadline == tag
    else:
        is_later = deadline and not deadline[1] and tag[0] < deadline[0] <= LAST_SECOND * SECOND
        is_valid = bool(is_later) or deadline in (None, successor(tag))
    if not is_valid or (report.settle_at is not None and report.settle_at < tag[0]):
        raise ModelError("it reports a time that is past, or that cannot come next")


def _check_event(node: ForeignNode, event: Event) -> None:
    """A receiver's type may ask more of a value than its shape says."""
    network = node.parent
    assert isinstance(network, ParentNode)
    for coupling in network.topology.couplings_from((node.name, event.port.name)):
        if coupling.target[0] and not coupling.translate:
            with naming(f"its output for {label(coupling.target)}"):
                checked(network, OutsideEvent(*coupling.target, event.value))


def _check_message(node: ForeignNode, message: Message, sent_ns: int) -> None:
    messages.check_times(message.transit_time, message.valid_time)
    channel = node.channel
    assert isinstance(channel, messages.Channel)
    takes_ns = max(to_nanoseconds(message.transit_time), to_nanoseconds(max(0, message.valid_time)) - sent_ns)
    if not channel.carry and takes_ns < channel.least_transit_ns:
        raise ModelError(f"its message to {message.receiver} is quicker than the network's min_transit_time")


def _check_depth(data: Any) -> None:
    level = [data]
    for _ in range(MAX_INPUT_DEPTH):
        collections = (item for item in level if isinstance(item, dict | list | tuple))
        level = [
            part for one in collections for part in ([*one, *one.values()] if isinstance(one, dict) else one)
        ]
    if level:
        raise ModelError("it sends a value that is nested too deeply")
