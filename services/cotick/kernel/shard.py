"""One process's part of a run.

Invariant: `promise` changes nothing but its batch, so a batch may be thrown away until it is stepped.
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
from cotick.kernel.routing import Hop
from cotick.kernel.stage import OUTSIDE, Amendment, Batch, Parcel, Stage
from cotick.model.agent import Deliberating
from cotick.model.coupled import Coupled
from cotick.model.network import Connection, Network
from cotick_protocol.codec import pack, to_json, unpack
from cotick_protocol.frames import Change, Counts, FinalState, Sample, Settings
from cotick_protocol.time import BEFORE_START, Tag


class Shard:
    def __init__(self, model: Network | Coupled, settings: Settings, amend: Amendment | None = None) -> None:
        """Builds the networks above the entities. Nothing starts yet, and everything is local."""
        if model._is_taken:
            raise ModelError(f"this {type(model).__name__} has been run already; make a new one")
        self.stage = Stage(settings, amend)
        kind = CoupledNode if isinstance(model, Coupled) else NetworkNode
        self.root = self.stage.root = kind(self.stage, None, "", model)
        self.submitted = 0
        tree.grow(self.root)

    def entities(self) -> list[str]:
        """The paths of what is placed on hosts: entities, bare atomics and wrapped coupled models."""
        return [node.path for node in self.root.walk(into_placed=False) if node.placed]

    def distribute(self, host: str, placement: Mapping[str, str]) -> None:
        self.stage.host = host
        self.stage.placement = Placement(placement)
        if host != COORDINATOR:  # every process has run the networks' `build`, which must count once
            self.stage.metrics.clear()
        tree.place(self.root)
        for node in self.root.walk():
            if isinstance(node, ForeignNode):  # its host can take no member that is added later
                del self.stage.placement.load[node.host]

    def check(self, given: outside.OutsideInput) -> outside.OutsideInput:
        return outside.checked(self.root, given)

    def submit(self, tag: Tag, checked: outside.OutsideInput) -> None:
        self.submitted += 1
        self.stage.agenda.add(tag, outside.Submitted((*tag, OUTSIDE, self.submitted), checked))

    @property
    def counts(self) -> Counts:
        stage = self.stage
        return Counts(stage.transitions, stage.delivered, stage.dropped, stage.undeliverable, stage.events)

    def metrics(self) -> tuple[tuple[str, str, float], ...]:
        """The models' own. It may be called from another thread."""
        return tuple((*series, value) for series, value in self.stage.metrics.copy().items())

    @property
    def settle_at(self) -> int | None:
        tag = self.stage.settling.first()
        return tag[0] if tag else None

    # The phases

    def start(self) -> None:
        self.stage.tag = BEFORE_START
        tree.start(self.root)
        tree.prepare_routes(self.root)

    def promise(self, tag: Tag) -> Batch:
        """What is output at a tag, and where it goes."""
        stage = self.stage
        batch = Batch(stage, tag)
        committed, stage.tag, stage.pure = stage.tag, tag, True
        try:
            for entry in stage.agenda.buckets.get(tag, ()):
                try:
                    entry.fire(batch)
                except MODEL_EXCEPTIONS as error:
                    batch.failure = blame(entry.path, tag, error)
                    batch.posts = {}
                    break
        finally:
            stage.tag, stage.pure = committed, False
        return batch

    def receive(self, batch: Batch, posts: Iterable[bytes]) -> None:
        """Takes what other shards sent for this tag. The batch must be committed next."""
        self.stage.tag, self.stage.pure = batch.tag, True
        try:
            for post in posts:
                for parcel, key, path, detail, value in unpack(post):
                    try:
                        if parcel == Parcel.EVENT:
                            outside.hand_in(batch, key, path, detail, value)
                        elif parcel == Parcel.MESSAGE:
                            outside.find(self.root, path).receive(batch, key, detail, mail.revived(value))
                        elif parcel == Parcel.OUTPUT:
                            self._foreign(path).send_promised(batch, value)
                        elif parcel == Parcel.CARRY:
                            mail.carry(batch, self._network(path), key, mail.revived(value))
                        else:
                            Hop(self._network(path), Connection(*detail)).accept(batch, key, value, None)
                    except MODEL_EXCEPTIONS as error:
                        raise blame(value[1] if parcel == Parcel.CARRY else path, batch.tag, error)  # noqa: B904
        finally:
            self.stage.pure = False

    def step(self, batch: Batch) -> None:
        batch.commit()
        step_all(batch, None)
        stage = self.stage
        stage.delivered += batch.delivered
        stage.dropped += batch.dropped
        stage.undeliverable += batch.undeliverable
        stage.events += batch.events

    def steps_before(self, horizon: Tag, told_late: Set[str] = frozenset()) -> Iterator[Batch]:
        """Takes a tag whenever it is asked, until one needs the conductor or is for another shard."""
        agenda, settling = self.stage.agenda, self.stage.settling
        long_loop = self.stage.settings.max_microsteps // 2
        while (tag := agenda.first()) and tag < horizon and tag[1] < long_loop:
            if settling.buckets and (settle_at := self.settle_at) is not None and settle_at < tag[0]:
                return
            batch = self.promise(tag)
            if batch.failure or (batch.posts and not batch.posts.keys() <= told_late):
                return
            self.step(batch)
            yield batch

    def samples_wanted(self, time: int) -> dict[str, list[str]]:
        """By host, the entities that the networks which settle here at this time will look at."""
        wanted: dict[str, dict[str, None]] = {}
        for network in self.stage.settling.buckets.get((time, 0), ()):
            if isinstance(network, NetworkNode) and network.places_members:
                for node in network.walk(into_placed=False):
                    if node.placed and not node.local and node.notice_ports[0]:
                        wanted.setdefault(node.host, {})[node.path] = None
        return {host: list(paths) for host, paths in wanted.items()}

    def settle(self, tag: Tag, samples: Mapping[str, Sample]) -> Batch:
        """From the inside out: networks within entities, then entities, then the networks above them."""
        for path, sample in samples.items():
            outside.find(self.root, path).reported = sample
        batch = Batch(self.stage, tag)
        batch.commit()
        buckets = self.stage.settling.buckets
        due = buckets.pop((tag[0], 0), {})
        inner = [node for node in due if node.entity]
        for _, level in groupby(sorted(inner, key=_deepest_first), key=lambda node: node.depth):
            for node in level:
                if node.alive and node.entity:  # a deeper level may have caused a switch
                    self._settle(batch, node)
                    batch.wake(node.entity)
            step_all(batch, None)
        # Those steps have asked for `state` records, which belong to this settling too.
        asked = [node for node in buckets.get((tag[0], 0), ()) if isinstance(node, EntityNode)]
        for node in asked:
            self.stage.settling.cancel((tag[0], 0), node)
        for node in {*asked, *(node for node in due if isinstance(node, EntityNode))}:
            self._settle(batch, node)
        for node in sorted(due, key=_deepest_first):
            if isinstance(node, NetworkNode) and not node.entity:
                self._settle(batch, node)
        return batch

    def _settle(self, batch: Batch, node: Node) -> None:
        try:
            if node.alive:
                node.settle(batch)
        except MODEL_EXCEPTIONS as error:
            raise blame(node.path, batch.tag, error)  # noqa: B904

    def restructure(self, tag: Tag, changes: Iterable[Change]) -> None:
        self.stage.tag = tag
        for change in changes:
            node = self._network(change.network)
            if isinstance(node, CoupledNode) and change.action == "select":
                node.exchange_network(change)
            else:
                structure.repeat(node, change)
        self.stage.changes.clear()

    def finish(self, tag: Tag) -> list[FinalState]:
        """The fields of every model that runs here. Then the models are stopped."""
        self.stage.tag = tag
        final = []
        for node in self.root.walk():
            if node.local:
                try:
                    final += _final_state(node)
                except MODEL_EXCEPTIONS as error:
                    raise blame(node.path, tag, error)  # noqa: B904
        tree.fell(self.root)
        return final

    def abandon(self) -> None:
        """Stops whatever still runs, after a failure that is reported already."""
        try:
            tree.fell(self.root)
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

    def looping(self, batch: Batch) -> tuple[str, ...]:
        """Who takes part in this tag, if it is in the later half of the microsteps that are allowed."""
        if 2 * batch.tag[1] < self.stage.settings.max_microsteps:
            return ()
        return tuple(node.path for node in batch.bags)


def encoded_posts(batch: Batch) -> dict[str, bytes]:
    return {host: pack(parcels) for host, parcels in batch.posts.items()}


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
