"""A simulation of a scenario, with its run folder, its pacer and its checkpoints."""

import json
import logging
import math
from collections.abc import Callable, Mapping
from typing import Any, Final

from cotick.coordinator.journalling import Orders
from cotick.coordinator.real_time.pacer import Pacer
from cotick.coordinator.recovery import Recovery
from cotick.kernel import lookahead
from cotick.kernel.failure import ModelFailedError
from cotick.kernel.network_node import NetworkNode
from cotick.monitor.page.view.descriptions import about
from cotick.monitor.page.view.writer import View
from cotick.monitor.whereabouts import LongCall
from cotick.runs.folder import Manifest, Parentage, RunFolder
from cotick.scenario import Scenario
from cotick.scenario.devices import Device
from cotick.simulation.commands import Pace
from cotick.simulation.requests import as_json_data
from cotick.simulation.simulation import Outcome, Simulation, Wait
from cotick.simulation.status import State, Status
from cotick_protocol.frames import Setup
from cotick_protocol.time import to_seconds

log = logging.getLogger(__name__)

_STATUS_PERIOD_S: Final = 0.2
_CHECKPOINT_SHARE: Final = 0.05  # of the wall time, at most
_LONG_JOURNAL_BYTES: Final = 256 * 2**20  # which brings the next checkpoint forward
_JOURNAL_CHECK_S: Final = 0.5


class RunController:
    def __init__(
        self,
        scenario: Scenario,
        manifest: Manifest,
        clock: Callable[[], float],
        checkpoint_every_s: float | None,
        devices: Mapping[str, Device] | None = None,
        patience_s: float | None = None,
    ) -> None:
        """`patience_s` is how long time 0 may wait for the devices."""
        partition, self._script = scenario.build(manifest.settings)
        for path in manifest.recorded:
            partition.state.foreign[path].known.is_recorded = True
        self.manifest = manifest
        self.open_to, self.joiner_timeout_s = scenario.open_to, scenario.joiner_timeout_s
        self.simulation = simulation = Simulation(partition, clock, scenario.project)
        if manifest.parent:
            simulation.forked_at_ns = manifest.parent.at_ns
        simulation.submit(Pace(manifest.pace))
        simulation.obey()
        self.pacer = Pacer(
            simulation, manifest, devices or {}, clock, patience_s, lambda: self.recovery.note_told()
        )
        self.status = Status(clock(), until_ns=manifest.until_ns)  # the latest, for any thread to read
        self.long_call: LongCall | None = None  # of a model in this process; the watchdog sets it
        self.last_tag_at: float | None = None
        self.is_closed = False
        self.judge: Callable[[], list[dict[str, Any]]] = list  # gives the verdicts so far
        self.verdicts: list[dict[str, Any]] = []  # as of the last look; any thread may read them
        self.view = View(simulation, about(scenario, manifest))
        self._started_at: float | None = None
        self._clock = clock
        self._checkpoint_every_s = checkpoint_every_s or math.inf

    def open(self, folder: RunFolder) -> None:
        self.folder = folder
        self.recovery = Recovery(self.simulation, folder)
        self.view.open(folder)
        if self.manifest.record:
            self.simulation.observers.add(self.recovery.record)
        self.simulation.observers.add(self.view)

    def place(self, placement: dict[str, str]) -> None:
        if self.manifest.placement is None:
            self.manifest.placement = placement
            self.folder.write_manifest(self.manifest)

    @property
    def setup(self) -> Setup:
        assert self.manifest.placement is not None
        return Setup(self.manifest.settings, self.manifest.overrides, self.manifest.placement)

    @property
    def knows_its_hosts(self) -> bool:
        """It has begun, and has been through its journal. The hosts may still be starting."""
        has_begun = self._started_at is not None or bool(self.simulation.time_manager.hosts)
        return has_begun and not self.simulation.observers.replaying

    @property
    def first_tag_at(self) -> float | None:
        """Waiting for devices is part of the set-up."""
        return self.pacer.began_at if self.pacer.holds_the_start else self._started_at

    @property
    def completed(self) -> bool:
        return self.simulation.state is State.COMPLETED

    def run(self) -> Orders[None]:
        simulation, recovery, clock = self.simulation, self.recovery, self._clock
        script, self._script = self._script, []
        yield from recovery.start(script, self.setup)
        del script
        if len(simulation.time_manager.hosts) > 1 and (way := lookahead.obstacle(simulation.partition.root)):
            log.info("hosts cannot run ahead side by side, since there is no delay on %s", way)
        self._started_at = clock()
        self.renew_status(self._started_at)
        yield from recovery.replay()
        try:
            outcome = yield from self._advance_with_checkpoints()
        except ModelFailedError:
            recovery.note_failure()
            raise
        self.last_tag_at = clock()
        yield from recovery.transport.carry(simulation.finish(outcome), journalled=False)
        is_whole = outcome is Outcome.REACHED or self.manifest.until_ns is None
        self.pacer.judge(simulation.time_manager.final, is_whole=is_whole)

    def _advance_with_checkpoints(self) -> Orders[Outcome]:
        recovery, clock, every_s = self.recovery, self._clock, self._checkpoint_every_s
        earliest = clock() if every_s < math.inf else math.inf
        due_at = earliest + every_s
        while True:
            deadline = max(earliest, min(due_at, clock() + _JOURNAL_CHECK_S))
            outcome = yield from recovery.transport.carry(
                self.simulation.advance(self.manifest.until_ns, deadline)
            )
            if outcome is not Outcome.DEADLINE:
                return outcome
            if (began_at := clock()) >= due_at or recovery.journalled_bytes > _LONG_JOURNAL_BYTES:
                # Devices do not wait for the disk, and a part would not spare the run its longest replay.
                yield from recovery.checkpoint(only_whole=bool(self.pacer.devices))
                ended_at = clock()
                earliest, due_at = ended_at + (ended_at - began_at) / _CHECKPOINT_SHARE, ended_at + every_s
            yield Wait(began_at)  # an advance begins a new time slice, so the driver gets its turn here

    def tick(self, now: float) -> bool:
        """Lets readers of the record catch up. True if the status is due to be renewed."""
        self.recovery.record.flush()
        return now - self.status.taken_at >= _STATUS_PERIOD_S

    def prepare_for_look(self) -> None:
        self.recovery.flush()
        self.view.flush()
        self.verdicts = self.judge()

    def renew_status(self, now: float, **of_the_bus: Any) -> None:
        """Fields that only the coordinator on the bus can fill stay as they were, unless they are given."""
        simulation = self.simulation
        self.status = self.status._replace(
            taken_at=now,
            state=simulation.state,
            has_begun=self.first_tag_at is not None,
            recovering=simulation.observers.replaying,
            tag=simulation.tag,
            stepped_to_ns=simulation.pausing.stepped_to_ns,
            pace=simulation.pace,
            counts=simulation.time_manager.counts,
            real_time=self.pacer.status(),
            **of_the_bus,
        )
        for observer in simulation.observers.all:
            observer.on_status(self.status)

    def live_status(self) -> Status:
        """The latest status, at the time of the step under way. Any thread may call this."""
        if call := self.long_call:
            tag = max(self.simulation.tag, self.simulation.partition.state.tag)
            return self.status._replace(tag=tag, whereabouts=str(call.whereabouts))
        return self.status._replace(tag=self.simulation.tag)

    def results(self) -> dict[str, Any]:
        """The summary's part that is the same in every placement."""
        simulation = self.simulation
        final, counts = simulation.time_manager.final, simulation.time_manager.counts
        _, *networks = simulation.partition.root.walk(into_placed=False)
        members = {
            node.path: node.network.properties
            for node in networks
            if isinstance(node, NetworkNode)
            and node.has_network
            and not node.placed
            and node.network.properties
        }
        return {
            "end_time": to_seconds(simulation.now_ns),
            "end_tag": list(simulation.tag),
            "digest": self.recovery.record.digest(final),
            "seed": self.manifest.seed,
            **({"parent": _described(parent)} if (parent := self.manifest.parent) else {}),
            "transitions": counts.transitions,
            "messages": {
                "delivered": counts.delivered,
                "dropped": counts.dropped,
                "undeliverable": counts.undeliverable,
            },
            "properties": as_json_data(simulation.partition.root.network.properties),
            **({"member_properties": as_json_data(members)} if members else {}),
            "state": {state.summary_path: json.loads(state.fields) for state in final if state.summary_path},
        }

    def close(self) -> None:
        self.is_closed = True
        self.recovery.close()
        self.simulation.close()
        self.renew_status(self._clock())


def _described(parent: Parentage) -> dict[str, Any]:
    changes = {"overrides": list(parent.overrides), "seed": parent.seed}
    return {"folder": parent.folder, "at": to_seconds(parent.at_ns), **changes}
