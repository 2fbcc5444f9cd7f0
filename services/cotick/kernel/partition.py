"""One process's part of a run.

Invariant: `promise` changes nothing but its pending step, so that may be thrown away until it is stepped.
"""

from collections.abc import Iterable, Iterator, Mapping, Set
from itertools import groupby

from cotick.errors import ModelError
from cotick.kernel import mail, outside, structure, tree
from cotick.kernel.coupled_node import CoupledNode
from cotick.kernel.entity_node import EntityNode
from cotick.kernel.failure import MODEL_EXCEPTIONS, ModelFailedError, blame
from cotick.kernel.foreign_node import ForeignNode
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node, step_all
from cotick.kernel.placement import COORDINATOR, Placement
from cotick.kernel.routing import DelayedLink
from cotick.kernel.state import OUTSIDE, Amendment, Parcel, PartitionState, PendingStep
from cotick.model.agent import Deliberating
from cotick.model.coupled import Coupled
from cotick.model.network import Coupling, Network
from cotick_protocol.codec import pack, to_json, unpack
from cotick_protocol.frames import Change, Counts, FinalState, Sample, Settings
from cotick_protocol.time import BEFORE_START, Tag


class Partition:
    def __init__(self, model: Network | Coupled, settings: Settings, amend: Amendment | None = None) -> None:
        """Builds the networks above the entities. Nothing starts yet, and everything is local."""
        if model._is_taken:
            raise ModelError(f"this {type(model).__name__} has been run already; make a new one")
        self.state = PartitionState(settings, amend)
        kind = CoupledNode if isinstance(model, Coupled) else NetworkNode
        self.root = self.state.root = kind(self.state, None, "", model)
        self.submitted = 0
        tree.build(self.root)

    def entities(self) -> list[str]:
        """The paths of what is placed on hosts: entities, bare atomics and wrapped coupled models."""
        return [node.path for node in self.root.walk(into_placed=False) if node.placed]

    def distribute(self, host: str, placement: Mapping[str, str]) -> None:
        self.state.host = host
        self.state.placement = Placement(placement)
        if host != COORDINATOR:  # every process has run the networks' `build`, which must count once
            self.state.metrics.clear()
        tree.place(self.root)
        for node in self.root.walk():
            if isinstance(node, ForeignNode):  # its host can take no member that is added later
                del self.state.placement.load[node.host]

    def check(self, given: outside.OutsideInput) -> outside.OutsideInput:
        return outside.checked(self.root, given)

    def submit(self, tag: Tag, checked: outside.OutsideInput) -> None:
        self.submitted += 1
        self.state.event_list.add(tag, outside.Submitted((*tag, OUTSIDE, self.submitted), checked))

    @property
    def counts(self) -> Counts:
        state = self.state
        return Counts(state.transitions, state.delivered, state.dropped, state.undeliverable, state.events)

    def metrics(self) -> tuple[tuple[str, str, float], ...]:
        """The models' own. It may be called from another thread."""
        return tuple((*series, value) for series, value in self.state.metrics.copy().items())

    @property
    def settle_at(self) -> int | None:
        tag = self.state.settling.first()
        return tag[0] if tag else None

    # The phases

    def start(self) -> None:
        self.state.tag = BEFORE_START
        tree.start(self.root)
        tree.prepare_routes(self.root)

    def promise(self, tag: Tag) -> PendingStep:
        """What is output at a tag, and where it goes."""
        state = self.state
        pending = PendingStep(state, tag)
        committed, state.tag, state.pure = state.tag, tag, True
        try:
            for entry in state.event_list.buckets.get(tag, ()):
                try:
                    entry.fire(pending)
                except MODEL_EXCEPTIONS as error:
                    pending.failure = blame(entry.path, tag, error)
                    pending.posts = {}
                    break
        finally:
            state.tag, state.pure = committed, False
        return pending

    def receive(self, pending: PendingStep, posts: Iterable[bytes]) -> None:
        """Takes what other partitions sent for this tag. The pending step must be committed next."""
        self.state.tag, self.state.pure = pending.tag, True
        try:
            for post in posts:
                for parcel, key, path, detail, value in unpack(post):
                    try:
                        if parcel == Parcel.EVENT:
                            outside.hand_in(pending, key, path, detail, value)
                        elif parcel == Parcel.MESSAGE:
                            outside.find(self.root, path).receive(pending, key, detail, mail.revived(value))
                        elif parcel == Parcel.OUTPUT:
                            self._foreign(path).send_promised(pending, value)
                        elif parcel == Parcel.CARRY:
                            mail.carry(pending, self._network(path), key, mail.revived(value))
                        else:
                            DelayedLink(self._network(path), Coupling(*detail)).accept(
                                pending, key, value, None
                            )
                    except MODEL_EXCEPTIONS as error:
                        raise blame(value[1] if parcel == Parcel.CARRY else path, pending.tag, error)  # noqa: B904
        finally:
            self.state.pure = False

    def step(self, pending: PendingStep) -> None:
        pending.commit()
        step_all(pending, None)
        state = self.state
        state.delivered += pending.delivered
        state.dropped += pending.dropped
        state.undeliverable += pending.undeliverable
        state.events += pending.events

    def steps_before(self, horizon: Tag, told_late: Set[str] = frozenset()) -> Iterator[PendingStep]:
        """Takes a tag whenever it is asked, until one needs the time manager or is for another partition."""
        event_list, settling = self.state.event_list, self.state.settling
        long_loop = self.state.settings.max_microsteps // 2
        while (tag := event_list.first()) and tag < horizon and tag[1] < long_loop:
            if settling.buckets and (settle_at := self.settle_at) is not None and settle_at < tag[0]:
                return
            pending = self.promise(tag)
            if pending.failure or (pending.posts and not pending.posts.keys() <= told_late):
                return
            self.step(pending)
            yield pending

    def samples_wanted(self, time: int) -> dict[str, list[str]]:
        """By host, the entities that the networks which settle here at this time will look at."""
        wanted: dict[str, dict[str, None]] = {}
        for network in self.state.settling.buckets.get((time, 0), ()):
            if isinstance(network, NetworkNode) and network.places_members:
                for node in network.walk(into_placed=False):
                    if node.placed and not node.local and node.notice_ports[0]:
                        wanted.setdefault(node.host, {})[node.path] = None
        return {host: list(paths) for host, paths in wanted.items()}

    def settle(self, tag: Tag, samples: Mapping[str, Sample]) -> PendingStep:
        """From the inside out: networks within entities, then entities, then the networks above them."""
        for path, sample in samples.items():
            outside.find(self.root, path).reported = sample
        pending = PendingStep(self.state, tag)
        pending.commit()
        buckets = self.state.settling.buckets
        due = buckets.pop((tag[0], 0), {})
        inner = [node for node in due if node.entity]
        for _, level in groupby(sorted(inner, key=_deepest_first), key=lambda node: node.depth):
            for node in level:
                if node.alive and node.entity:  # a deeper level may have caused a switch
                    self._settle(pending, node)
                    pending.wake(node.entity)
            step_all(pending, None)
        # Those steps have asked for `state` records, which belong to this settling too.
        asked = [node for node in buckets.get((tag[0], 0), ()) if isinstance(node, EntityNode)]
        for node in asked:
            self.state.settling.cancel((tag[0], 0), node)
        for node in {*asked, *(node for node in due if isinstance(node, EntityNode))}:
            self._settle(pending, node)
        for node in sorted(due, key=_deepest_first):
            if isinstance(node, NetworkNode) and not node.entity:
                self._settle(pending, node)
        return pending

    def _settle(self, pending: PendingStep, node: Node) -> None:
        try:
            if node.alive:
                node.settle(pending)
        except MODEL_EXCEPTIONS as error:
            raise blame(node.path, pending.tag, error)  # noqa: B904

    def restructure(self, tag: Tag, changes: Iterable[Change]) -> None:
        self.state.tag = tag
        for change in changes:
            node = self._network(change.network)
            if isinstance(node, CoupledNode) and change.action == "select":
                node.exchange_network(change)
            else:
                structure.repeat(node, change)
        self.state.changes.clear()

    def finish(self, tag: Tag) -> list[FinalState]:
        """The fields of every model that runs here. Then the models are stopped."""
        self.state.tag = tag
        final = []
        for node in self.root.walk():
            if node.local:
                try:
                    final += _final_state(node)
                except MODEL_EXCEPTIONS as error:
                    raise blame(node.path, tag, error)  # noqa: B904
        tree.tear_down(self.root)
        return final

    def abandon(self) -> None:
        """Stops whatever still runs, after a failure that is reported already."""
        try:
            tree.tear_down(self.root)
        except ModelFailedError:
            return

    def _network(self, path: str) -> NetworkNode:
        node = outside.find(self.root, path)
        assert isinstance(node, NetworkNode)
        return node

    def _foreign(self, path: str) -> ForeignNode:
        if not isinstance(node := outside.find(self.root, path), ForeignNode):
            raise ModelError(
                "only a model that the scenario gives `inputs` and `outputs` promises raw output"
            )
        return node

    def looping(self, pending: PendingStep) -> tuple[str, ...]:
        """Who takes part in this tag, if it is in the later half of the microsteps that are allowed."""
        if 2 * pending.tag[1] < self.state.settings.max_microsteps:
            return ()
        return tuple(node.path for node in pending.bags)


def encoded_posts(pending: PendingStep) -> dict[str, bytes]:
    return {host: pack(parcels) for host, parcels in pending.posts.items()}


def _deepest_first(node: Node) -> tuple[int, str]:
    return -node.depth, node.rank


def _final_state(node: Node) -> list[FinalState]:
    fields = node.saved_fields()
    for name, inherited in Deliberating._fields.items():
        if node.model._fields.get(name) is inherited and fields[name] in ((), None):
            del fields[name]
    listed = node.entity is None and not isinstance(node, NetworkNode)
    final = [FinalState(node.rank, to_json(fields), node.path if listed else None)]
    if node.placed and isinstance(node, CoupledNode):
        final.append(FinalState(node.rank, to_json(node.sample()._asdict()), node.path, in_digest=False))
    return final
