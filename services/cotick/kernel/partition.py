"""One process's part of a run.

Invariant: a promise is either stepped or discarded before anything else changes the partition.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Final

from cotick.errors import ModelError
from cotick.kernel import iteration, joining, loops, outside, posts, structure, tree
from cotick.kernel.atomic_node import AtomicNode, fire_all, step_all
from cotick.kernel.counters import Counters
from cotick.kernel.coupled_node import CoupledNode
from cotick.kernel.entity_node import EntityNode, RemovedEntity
from cotick.kernel.failure import Blaming, ModelFailedError
from cotick.kernel.foreign_node import ForeignNode, Reported
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.placement import COORDINATOR, Placement
from cotick.kernel.remote_node import RemoteNode
from cotick.kernel.signal_node import basic_node
from cotick.kernel.state import OUTSIDE, Amendment, Interceptor, PartitionState, PendingStep
from cotick.kernel.stepped_node import SteppedNode
from cotick.model.atomic import Atomic
from cotick.model.base import is_taken, ports_of
from cotick.model.coupled import Coupled
from cotick.model.entity import Entity
from cotick.model.foreign import Foreign
from cotick.model.network import Network
from cotick.model.ports import Output
from cotick.model.stepped import Stepped
from cotick.values import decode, encode, recorded
from cotick.values.plain_data import whole_arrays_kept
from cotick_protocol.codec import to_json
from cotick_protocol.frames import Change, Counts, End, FinalState, Involvement, Phase, Sample, Settings
from cotick_protocol.time import Tag, successor

_LARGE_RECORD_BYTES: Final = 2**20
_NODE_CLASSES: Final = {
    Atomic: basic_node,
    Stepped: SteppedNode,
    Entity: EntityNode,
    Network: NetworkNode,
    Coupled: CoupledNode,
    Foreign: ForeignNode,
}


class Partition:
    top_node: type[NetworkNode] | None = None  # in place of the usual class

    def __init__(
        self,
        model: Network | Coupled,
        settings: Settings,
        amend: Amendment | None = None,
        node_classes: Mapping[type, type[Node]] | None = None,
    ) -> None:
        """Builds the networks above the entities. Nothing starts yet, and everything is local.

        `node_classes` replace the usual ones, by the class of model that they run.
        """
        if is_taken(model):
            raise ModelError(f"this {type(model).__name__} has been run already; make a new one")
        self.state = PartitionState(settings, amend, {**_NODE_CLASSES, **(node_classes or {})})
        self.pending = PendingStep(self.state)
        self.submitted = 0
        self._counts_before_promise: Counts | None = None
        tree.build(self.plant(model, Counters()))

    def plant(self, model: Network | Coupled, counters: Counters) -> NetworkNode:
        """Makes a node for the top model, in place of any other."""
        kind = self.top_node or self.state.node_classes[Coupled if isinstance(model, Coupled) else Network]
        root: NetworkNode = kind(self.state, None, "", model)
        self.root = self.state.root = root
        root.counters, root.host, root.hooks = counters, COORDINATOR, self.state.hooks_of(root, model)
        return root

    def entities(self) -> list[str]:
        """The paths of what is placed on hosts: entities, bare atomics and wrapped coupled models."""
        return [node.path for node in self.root.walk(into_placed=False) if node.placed]

    def distribute(self, host: str, placement: Mapping[str, str]) -> None:
        state = self.state
        state.host, state.placement = host, Placement(placement)
        if host != COORDINATOR:  # every process has run the networks' `build`, which must count once
            state.metrics.clear()
        structure.place(self.root)
        self.reserve_foreign_hosts()

    def reserve_foreign_hosts(self) -> None:
        """They can take no member that is added later."""
        for node in self.state.foreign.values():
            del self.state.placement.load[node.host]

    def intercept(self, interceptor: Interceptor) -> None:
        """Before the start: from now on, models are called through what the interceptor gives for them."""
        self.state.interceptors.append(interceptor)
        for node in self.root.walk():
            node.hooks = interceptor(node, node.model, node.hooks)
            if isinstance(node, CoupledNode):
                node.network_hooks = interceptor(node, node.network, node.network_hooks)
            elif isinstance(node, NetworkNode):
                node.network_hooks = node.hooks

    def check(self, given: outside.OutsideInput) -> outside.OutsideInput:
        return outside.checked(self.root, given)

    def submit(self, tag: Tag, checked: outside.OutsideInput) -> None:
        """`tag` is the next microstep, or the first of a later instant."""
        if isinstance(checked, Reported) and checked.phase != Phase.STEP:
            if node := outside.repeater_of(self.state, checked):
                node.repeat(self.pending, checked)
            return
        self.submitted += 1
        self.state.schedule(tag[0], outside.Submitted((*tag, OUTSIDE, self.submitted), checked))

    @property
    def counts(self) -> Counts:
        return self._counts_before_promise or self.pending.counts

    def metrics(self) -> tuple[tuple[str, str, float], ...]:
        """The models' own. It may be called from another thread."""
        return tuple((*series, value) for series, value in self.state.metrics.copy().items())

    @property
    def next_tag(self) -> Tag | None:
        return self.state.events.first(self.state.tag)

    @property
    def settle_at(self) -> int | None:
        return self.state.settling.first_instant()

    def start(self) -> None:
        tree.start(self.root)
        # Routes are compiled when first used, but the first tags should not be slower than the rest.
        for node in self.root.walk():
            if isinstance(node, AtomicNode):
                for name, port in ports_of(node.model).items():
                    if isinstance(port, Output):
                        node.route_of(getattr(node.model, name))

    # A step

    def promise(self, tag: Tag) -> None:
        """Works out what is output at a tag, and where it goes, in `pending`."""
        if self.has_promised(tag):
            return
        self.discard_promise()
        committed, self._counts_before_promise = self.state.tag, self.pending.counts
        fire_all(self.pending, tag)
        self.state.set_tag(committed)

    def has_promised(self, tag: Tag) -> bool:
        return self._counts_before_promise is not None and self.pending.tag == tag

    def discard_promise(self) -> None:
        if self._counts_before_promise:
            self.pending.discard(self._counts_before_promise)
            self._counts_before_promise = None

    def step(self, received: Iterable[bytes] = ()) -> tuple[Involvement, ...]:
        """Keeps the promise, takes what other partitions have sent for its tag, and makes the transitions.

        Returns who acted, once the instant has used half the microsteps that are allowed.
        """
        state, step = self.state, self.pending
        state.set_tag(step.tag)
        self._counts_before_promise = None
        posts.receive(self.root, step, received)
        is_long = 2 * step.tag[1] >= state.settings.max_microsteps
        step.commit()
        looping = loops.involved_in(step) if is_long else ()
        step_all(step, None)
        return looping

    def steps_before(self, horizon: Tag, *, alone: bool) -> Iterator[Tag]:
        """Takes a tag whenever it is asked, as far as the horizon or as needs another partition.

        `alone`: nobody else acts before the horizon, so it knows each instant's last microstep, and ends
        its instants itself. The caller must then stop after a tag with posts, whose receivers may answer.
        """
        state, step = self.state, self.pending
        events, settling, is_distributed = state.events, state.settling, bool(state.placement.planned)
        long_loop = state.settings.max_microsteps // 2
        while True:
            tag = events.first(state.tag)
            time = settling.first_instant() if settling.instants else None
            if time is not None and (tag is None or time < tag[0]):
                # Samples alone do not keep a run going, and only the time manager knows what else does.
                if not (alone and time + 1 < horizon[0] and (tag or time == state.tag[0])):
                    return
                if state.joins_and_leaves:  # the time manager must start a joiner's host
                    return
                self.settle(tag := max((time, 0), successor(state.tag)), {})
            elif tag is None or tag >= horizon or tag[1] >= long_loop:
                return
            elif is_distributed:
                self.promise(tag)
                # Alone, it stops at a post for the coordinator, which may answer at this very tag.
                # Within the lookahead, it stops at a post for another host, which may be running ahead too.
                if COORDINATOR in step.posts if alone else step.posts.keys() - {COORDINATOR}:
                    return
                # A large output and its record might not fit in one report, so the output goes as a promise.
                if step.posts and sum(len(record.line) for record in step.records) > _LARGE_RECORD_BYTES:
                    return
                self.step()
            else:
                fire_all(step, tag)
                step.commit()
                step_all(step, None)
            yield tag

    # The end of an instant

    def sampling_networks(self, time: int) -> list[NetworkNode]:
        """The networks above the entities that settle here at this time."""
        due = self.state.settling.instants.get(time, ())
        return [node for node in due if isinstance(node, NetworkNode) and node.places_members]

    def samples_for(self, networks: Iterable[str]) -> dict[str, Sample]:
        """Of the entities here that these networks look at."""
        samples = {}
        for path in networks:
            for entity in posts.network_at(self.root, path).sampled_entities():
                if entity.local and entity.path not in samples:
                    with Blaming(entity.path, self.state.tag):
                        mode, public = entity.sample()
                        samples[entity.path] = Sample(mode, encode(public))
        return samples

    def settle(self, tag: Tag, samples: Mapping[str, Sample]) -> None:
        """From the inside out: networks within entities, then entities, then the networks above them."""
        self.discard_promise()
        if self.state.auditor:
            self.state.auditor.reaching(tag)
        self._take_samples(samples)
        step, settling = self.pending, self.state.settling
        self.state.set_tag(tag)
        step.tag, step.due, step.bags = tag, {}, {}
        due = settling.take(tag[0])
        if self.state.iterations:
            iteration.conclude(self.state, due)
        if self.state.auditor:
            self.state.auditor.stepping([node for node in due if isinstance(node, NetworkNode)])
        inner = [node for node in due if node.entity]
        if self.state.tracer:
            self.state.tracer.before(node for node in inner if node.alive)
        for _, level in groupby(sorted(inner, key=_deepest_first), key=lambda node: node.depth):
            for node in level:
                if node.alive:  # a deeper level may have caused a switch
                    self._settle(node)
                    step.wake(node.entity)
            step_all(step, None)
        # Those steps have asked for `state` records, which belong to this settling too.
        later = settling.instants.get(tag[0], {})
        for node in [node for node in later if isinstance(node, EntityNode)]:
            due[node] = later.pop(node)
        for node in due:
            if isinstance(node, EntityNode | ForeignNode):
                self._settle(node)
        outer = [node for node in due if isinstance(node, NetworkNode) and not node.entity]
        for node in sorted(outer, key=_deepest_first):
            self._settle(node)
        if self.state.joins_and_leaves:
            joining.carry_out(self.root, step)

    def _take_samples(self, samples: Mapping[str, Sample]) -> None:
        for path, (mode, public) in samples.items():
            if path not in self.state.foreign:  # those have heard their hosts already
                remote = outside.find(self.root, path)
                assert isinstance(remote, RemoteNode)
                remote.reported = Sample(mode, decode(public))

    def _settle(self, node: Node) -> None:
        if node.alive:
            with Blaming(node.path, self.state.tag):
                node.settle(self.pending)

    def promise_end(self, networks: Iterable[str]) -> End | None:
        """What settling this instant next would give, if that would only look at the entities."""
        step, settling, now = self.pending, self.state.settling, self.state.tag
        due = settling.instants.get(now[0], {})
        if not all(isinstance(node, EntityNode | RemovedEntity) for node in due):
            return None
        self.discard_promise()
        step.tag = successor(now)
        try:
            for node in due:
                self._settle(node)
            samples = self.samples_for(networks)
        except ModelFailedError:  # it is raised again if the instant does end here
            step.records = []
            return None
        return End(step.tag, tuple(step.take_records()), samples, settling.first_instant_after(now[0]))

    def end_as_promised(self) -> None:
        self.state.settling.take(self.state.tag[0])

    def restructure(self, tag: Tag, changes: Iterable[Change]) -> None:
        self.discard_promise()
        self.state.set_tag(tag)
        if self.state.auditor:
            self.state.auditor.reaching(tag)
        for change in changes:
            posts.network_at(self.root, change.network).repeat(change)

    def look(self, time: int, paths: Iterable[str], *, whole_arrays: bool) -> list[FinalState]:
        """What the summary would list within these paths if the run ended at a time. Nothing changes."""
        state, present = self.state, self.state.tag
        state.set_tag(max(present, (time, 0)))
        try:
            nodes = (node for path in paths for node in outside.find(self.root, path).walk())
            listed = [node for node in nodes if node.local and not node.entity]
            with whole_arrays_kept(whole_arrays):
                return [one for one in _final_states(listed, state.tag) if one.summary_path]
        finally:
            state.set_tag(present)

    # The end of the run

    def between_measurements(self, time_ns: int) -> list[NetworkNode]:
        """The networks above the entities whose properties would be out of date at this time."""
        outer = (node for node in self.root.walk(into_placed=False) if isinstance(node, NetworkNode))
        return [node for node in outer if node.places_members and node.is_between_measurements(time_ns)]

    def final_states(self, tag: Tag) -> list[FinalState]:
        """The fields of every model that runs here."""
        self.discard_promise()
        self.state.set_tag(tag)
        if self.state.auditor:
            self.state.auditor.reaching(tag, is_end=True)
        final = self.state.tracer.closing(self.root) if self.state.tracer else []
        return [*final, *_final_states([node for node in self.root.walk() if node.local], tag)]

    def measure_at_end(self, networks: list[NetworkNode], samples: Mapping[str, Sample]) -> None:
        """After `final_states`, so that neither the record nor the digest has this measurement."""
        self._take_samples(samples)
        for node in sorted(networks, key=_deepest_first):
            with Blaming(node.path, self.state.tag):
                node.measure_at_end()

    def stop(self) -> None:
        tree.tear_down(self.root)

    def abandon(self) -> None:
        """Stops whatever still runs, after a failure that is reported already."""
        try:
            self.stop()
        except ModelFailedError:
            return


def _deepest_first(node: Node) -> tuple[int, str]:
    return -node.depth, node.rank


def _final_states(nodes: Iterable[Node], tag: Tag) -> Iterator[FinalState]:
    for node in nodes:
        with Blaming(node.path, tag):
            final = _final_state(node)
        yield from final


def _final_state(node: Node) -> list[FinalState]:
    if isinstance(node, ForeignNode):
        return [FinalState(node.rank, fields, node.path)] if (fields := node.recorded_final()) else []
    is_listed = node.entity is None and not isinstance(node, NetworkNode)
    final = [FinalState(node.rank, to_json(node.final_fields()), node.path if is_listed else None)]
    if node.placed and isinstance(node, CoupledNode):
        mode, public = node.sample()
        final.append(
            FinalState(node.rank, to_json({"mode": mode, "public": recorded(public)}), node.path, False)
        )
    return final
