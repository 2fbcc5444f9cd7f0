"""The host of one Python model that the run knows only by its declaration.

To the run it is a foreign host like one in another language: it exchanges only plain data. Inside, the
model runs in a kernel of its own, under the name and the seed that it would have in the scenario.
"""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from cotick.audit.auditor import audited
from cotick.errors import InputError
from cotick.host.executor import Executor
from cotick.host.machine import Host
from cotick.kernel import messages, structure, tree
from cotick.kernel.failure import MODEL_EXCEPTIONS, ModelFailedError, blame
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import ROOT, Node
from cotick.kernel.partition import Partition
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.routing import Post, RouteParts
from cotick.kernel.state import Parcel
from cotick.model.base import Model
from cotick.model.foreign import declaration_for
from cotick.model.network import Network
from cotick.scenario import Scenario
from cotick.values import decode, encode, message_content, plain
from cotick_protocol.codec import pack, unpack
from cotick_protocol.frames import Counts, Declaration, FinalState, Grant, Phase, Report, Sample, Settings
from cotick_protocol.messages import Message


class Surroundings(Network):
    """A stand-in for the rest of the run. It counts as the coordinator's, so all output is posted there."""

    kinds = (Model,)

    def carry(self, message: Message) -> Iterable[Message]:
        return ()


class _SurroundingsNode(NetworkNode):
    def knows(self, name: str) -> bool:
        return (name,) != messages.EVERYONE

    def route_from(self, part: Node, port: str) -> RouteParts:
        if port != part.notice_ports[1]:  # the coordinator announces a switch when it sees the new mode
            yield Post(COORDINATOR, part.path, port, encode)


class LonePartition(Partition):
    """Its model starts at the tag of START, which for a joiner is not the run's first."""

    top_node = _SurroundingsNode

    def __init__(self, name: str, model: Model, settings: Settings) -> None:
        super().__init__(Surroundings(), settings._replace(record=False))
        audited(self)
        self.name, self._unstarted = name, model

    @property
    def node(self) -> Node:
        return self.root.children[self.name]

    def attach(self) -> Node:
        self.root.topology.put(self.name, self._unstarted)
        tree.build(self.root.attach(self.name, self._unstarted))
        return self.node

    def distribute(self, host: str, placement: object) -> None:
        self.state.host = host

    def start(self) -> None:
        structure.move_to(self.attach(), self.state.host)
        super().start()

    def look(self, time: int, paths: Iterable[str], *, whole_arrays: bool) -> list[FinalState]:
        """A large array may be the supplier's own data, so a driver gets no more of it than the summary."""
        return super().look(time, paths, whole_arrays=False)


def declaration_of(scenario: Scenario, name: str) -> Declaration:
    """Declares the model that `file.py:Class` names. Raises InputError if it cannot be made."""
    model = scenario.top_model()
    try:
        with scenario.project.entered():
            node = LonePartition(name, model, Settings()).attach()
    except ModelFailedError as failed:
        raise InputError(failed.failure.error) from None
    return declaration_for(node.model, listens=node.listens)


class _PlainExecutor(Executor):
    partition: LonePartition

    def answer(self, grant: Grant, patience: Iterable[object] = ()) -> Report:
        partition = self.partition
        try:
            if grant.phase is Phase.START:
                partition.state.set_tag(grant.tag)
            report = super().answer(Grant(grant.phase, grant.tag, posts=tuple(map(_typed, grant.posts))), ())
            return report if report.failure else self._plain(grant, report)
        except MODEL_EXCEPTIONS as error:
            raise blame(partition.name, grant.tag, error)  # noqa: B904

    def _plain(self, grant: Grant, report: Report) -> Report:
        node, promise, samples = self.partition.node, report.promise, None
        if promise:
            parcels = sorted(unpack(promise[COORDINATOR]), key=itemgetter(1))
            promise = {COORDINATOR: pack([(Parcel.OUTPUT, (), node.path, None, list(map(_raw, parcels)))])}
        if node.resolutions() and grant.phase in (Phase.START, Phase.STEP, Phase.SETTLE):
            mode, public = node.sample()
            samples = {node.path: Sample(mode, plain(public))}
        final = tuple(state for state in report.final if state.rank == node.rank)
        counts = Counts(report.counts.transitions)
        return Report(report.next_tag, promise, report.settle_at, samples=samples, counts=counts, final=final)


def _typed(post: bytes) -> bytes:
    """A post of plain data, as a kernel would have sent it. An event gets its type from its port."""
    parcels = []
    for *heading, value in unpack(post):
        if heading[0] == Parcel.MESSAGE:
            message = Message(*value)
            content = message_content(message.type, message.content)
            parcels.append((*heading, messages.encoded(message._replace(content=content))))
        else:
            parcels.append((*heading, encode(value)))
    return pack(parcels)


def _raw(parcel: tuple[Any, ...]) -> Any:
    kind, _, _, port, value = parcel
    if kind == Parcel.EVENT:
        return port, plain(decode(value))
    message = messages.decoded(value)
    fields = message._replace(receiver=ROOT + message.receiver.removeprefix(ROOT))._asdict()
    del fields["send_time"]
    return plain(fields)


class SupplierHost(Host):
    """Its `build` must give a `LonePartition`."""

    executor_class = _PlainExecutor
