"""From a scenario to a summary: in this process alone, or with hosts on a broker."""

import contextlib
import json
import logging
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

from cotick.bus.address import Broker
from cotick.collector import spare_what_is_built
from cotick.coordinator.change_log import changes_file, put_changes_away
from cotick.coordinator.run_controller import RunController
from cotick.errors import InputError, RunError
from cotick.kernel.failure import ModelFailedError
from cotick.launch.hosting import Hosting
from cotick.launch.manifests import check_same_run
from cotick.launch.measures import measured
from cotick.launch.misses import Misses
from cotick.launch.process_settings import process_settings
from cotick.launch.verdicts import ExpectationError, judge, unproved_in
from cotick.launch.watchdog import Watchdog
from cotick.runs.damage import check_inputs, check_resumable
from cotick.runs.files import replace_file
from cotick.runs.folder import Manifest, RunFolder, read_json
from cotick.runs.tables import output_units
from cotick.scenario import Scenario, plan_placement
from cotick.scenario.file_model import file_models
from cotick.scenario.fingerprint import RELEASE, differences, fingerprint
from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Wait

if TYPE_CHECKING:
    from cotick.coordinator.service import Service
    from cotick.launch.processes import Processes
    from cotick.monitor.page.listener import HttpListener

log = logging.getLogger(__name__)

_RESERVE_BYTES: Final = 256 * 1024  # given up when the disk is full, so that the summary can say so
_LEAST_TICK_S: Final = 0.02
_LONGEST_SLEEP_S: Final = 0.1  # so that a stop is noticed
# `cotick run` is told of a running broker, whereas a service may start before its own.
_BROKER_PATIENCE_S: Final = 4.0


def sleep_for(wait: Wait) -> None:
    if (left_s := wait.until - time.monotonic()) > 0:
        time.sleep(min(_LONGEST_SLEEP_S, left_s))


class _CollectorNotice(Observer):
    def on_start(self) -> None:
        spare_what_is_built()


class Launcher:
    def __init__(self, scenario: Scenario, manifest: Manifest, where: Hosting, began_at: float) -> None:
        """Builds the model, so that bad input is refused before anything is written or started."""
        self.where = where
        # A user's code may have to run before the library is imported, to set numpy's threads for example.
        if where.forks and not scenario.has_own_code:
            where.forks.preload("cotick.library")
        self.scenario, self._project = scenario, scenario.project
        self._expectations, self._measures = scenario.expectations, scenario.measures
        if self._expectations and not manifest.record:
            raise self._expectations[0].condition.where.error(
                "expectations are judged on the record, so this cannot run with --record none"
            )
        self.devices = scenario.devices if where.with_devices else {}
        policy = where.policy
        with process_settings.applied(), self._project.entered():
            self.controller = RunController(
                scenario,
                manifest,
                time.monotonic,
                policy.checkpoint_every_s,
                self.devices,
                policy.join_timeout_s,
            )
            root = self.controller.simulation.partition.root
            self._unproved = unproved_in(scenario, root)
            manifest.units = output_units(root) if manifest.record else {}
            for model in file_models(root):
                model.check_file(manifest.until_ns)
        self.simulation = self.controller.simulation
        self.fingerprint = fingerprint(scenario)
        self.plan = manifest.placement or {}
        if manifest.placement is None:
            ours = [path for path in self.simulation.partition.entities() if path not in scenario.commands]
            self.plan = plan_placement(
                ours,
                scenario.groups,
                where.hosts,
                one_machine=where.start_hosts,
                real_time=self.controller.pacer.holds_the_start,
            )
            for name in scenario.commands.keys() & set(self.plan.values()):
                raise InputError(
                    f"{name} is the name of a host, and of an entity that needs a host of its own"
                )
            self.plan |= {name: name for name in scenario.commands if name not in manifest.recorded}
        self.commands = {
            name: command for name, command in scenario.commands.items() if name not in manifest.recorded
        }
        self.images = scenario.images
        for name in self.commands.keys() - self.plan.keys():
            raise InputError(
                f"{name} is written in another language or has its code elsewhere, so it needs a host of its "
                "own, and this cannot run in one process"
            )
        if self.devices:
            from cotick.gateway.wiring import check_devices  # no other run needs the dialects

            check_devices(self.devices.values(), with_logins=where.start_hosts)
        self.error: BaseException | None = None
        self.summary: dict[str, Any] = {}  # once it has ended
        self.is_driven = False  # a program runs between its steps, so the process's settings stay as they are
        self.handing_over = False  # to its next start, for which the hosts wait
        self.listener: HttpListener | None = None  # for the live page, if that is wanted
        self.service: Service | None = None  # once it is on the bus
        self.processes: Processes | None = None  # likewise
        self._began_at = began_at
        self._page = contextlib.ExitStack()
        self._found: dict[str, Any] | None = None

    def run(self, out: Path | None, *, overwrite: bool = False) -> dict[str, Any]:
        with self._new_folder(out, overwrite) as folder:
            return self._see_through(folder)

    def steps(self, out: Path | None, *, overwrite: bool = False) -> Iterator[Wait]:
        """Like `run`, for one that needs no bus. It goes on only while the caller iterates."""
        with (
            self._new_folder(out, overwrite) as folder,
            self._summarised(folder),
            Watchdog(self.controller, has_bus=False).watching(),
        ):
            yield from self._steps_alone()

    @property
    def needs_bus(self) -> bool:
        return bool(self.plan or self.devices or self.where.broker or self.listener)

    @contextlib.contextmanager
    def _new_folder(self, out: Path | None, overwrite: bool) -> Iterator[RunFolder]:
        self._check_destination(out)
        folder = RunFolder(out) if out else RunFolder.fresh(self.controller.manifest.name)
        with folder.locked(), self._page:
            folder.make_room(overwrite=overwrite)
            self.controller.manifest.fingerprint = self.fingerprint
            self._furnish(folder)
            folder.write_manifest(self.controller.manifest)
            yield folder

    def _check_destination(self, out: Path | None) -> None:
        """Refuses to replace a folder that the run reads."""

    def _furnish(self, folder: RunFolder) -> None:
        """Puts into a new folder what the run takes over from another."""

    def resume(self, folder: RunFolder) -> dict[str, Any]:
        with folder.locked():
            if not folder.unfinished():
                raise InputError(f"the run in {folder.path} is complete; there is nothing to resume")
            stored = self.controller.manifest
            check_same_run(stored, stored.model_copy(update={"fingerprint": self.fingerprint}), partial=False)
            stored.broker = self.where.broker_url
            if changed := differences(stored.fingerprint, RELEASE, partial=True):
                self._start_over(folder, changed)
            check_resumable(folder)
            folder.summary_file.unlink(missing_ok=True)
            return self._see_through(folder)

    def _start_over(self, folder: RunFolder, reason: str) -> None:
        """A checkpoint holds the kernel's own objects, so only the release that took it can go on from it."""
        if self.devices:
            raise InputError(
                f"{reason}, so the run would start over, and its devices would hear everything again; "
                f"`cotick replay {folder.path}` runs it without them"
            )
        log.warning("%s, so the run starts over, with the outside input that it has had", reason)
        check_inputs(folder)
        folder.rewind()
        self.controller.manifest.fingerprint |= RELEASE
        self.controller.manifest.id = secrets.token_hex(8)
        folder.write_manifest(self.controller.manifest)

    def recall(self, folder: RunFolder) -> dict[str, Any]:
        """The summary of a run that has completed already."""
        log.warning("the run in %s is complete; for another, move or delete that folder", folder.path)
        self.controller.folder = folder
        return self._held_to_expectations(read_json(folder.summary_file))

    def children(self) -> list[tuple[str, str, int]]:
        """The role, name and id of each process that it has started."""
        return list(self.processes.running()) if self.processes else []

    def _see_through(self, folder: RunFolder) -> dict[str, Any]:
        with self._summarised(folder), contextlib.ExitStack() as settings, self._project.entered():
            if not self.is_driven:
                settings.enter_context(process_settings.applied())
                self.simulation.observers.add(_CollectorNotice())
            self._drive()
        return self.summary

    @contextlib.contextmanager
    def _summarised(self, folder: RunFolder) -> Iterator[None]:
        """Around the run itself. However that ends, the folder is closed with a summary."""
        self.controller.open(folder)
        reserve = folder.recovery / "reserve"
        with contextlib.suppress(OSError):  # the run's own writing then says that the disk is full
            reserve.write_bytes(bytes(_RESERVE_BYTES))
        try:
            yield
            self.controller.recovery.sync()
        except (RunError, KeyboardInterrupt) as error:
            self.error = error
        except OSError as error:
            self.error = RunError(
                f"cannot write to {folder.path}: {error.strerror}; "
                f"mend that, then run `cotick resume {folder.path}`"
            )
        finally:
            self.controller.close()
            reserve.unlink(missing_ok=True)
            folder.broker_file.unlink(missing_ok=True)
        summary = self._summary(folder)
        summary |= self._findings(summary)
        try:
            folder.write_summary(summary)
        except OSError as error:
            log.warning("cannot write %s: %s", folder.summary_file, error.strerror)
            self.error = self.error or RunError(
                f"the summary is not stored; make room for it, then run `cotick resume {folder.path}`"
            )
        else:
            if summary["status"] == "completed":
                put_changes_away(folder)
                folder.discard_recovery()
        self.summary = self._held_to_expectations(summary)

    def _findings(self, summary: dict[str, Any]) -> dict[str, Any]:
        """The measures and the verdicts. A watcher is told a completed run's before there is a summary."""
        if self._found is None:
            folder, found = self.controller.folder, dict[str, Any]()
            record, changes = folder.record_file, changes_file(folder)
            if self._measures and summary["status"] == "completed":
                final = self.simulation.time_manager.final
                found["measures"] = measured(self._measures, record, changes, final, summary["end_time"])
            if self._expectations:
                found["expectations"] = judge(
                    self._expectations, record, summary | found, self._unproved, changes
                )
            self._found = found
        return self._found

    def _judge_for_watchers(self) -> None:
        controller = self.controller
        misses = Misses(self._expectations, controller.folder.record_file, changes_file(controller.folder))
        controller.judge = lambda: (
            self._findings({"status": "completed", **controller.results()})["expectations"]
            if controller.completed
            else misses.so_far(self.simulation.time)
        )

    def _held_to_expectations(self, summary: dict[str, Any]) -> dict[str, Any]:
        if summary["status"] == "completed" and not all(
            one["held"] for one in summary.get("expectations", ())
        ):
            self.error = ExpectationError(summary)
        return summary

    def _drive(self) -> None:
        if self.needs_bus:
            with Watchdog(self.controller, has_bus=True).watching():
                self._drive_on_the_bus()
        else:
            with Watchdog(self.controller, has_bus=False).watching():
                for wait in self._steps_alone():
                    sleep_for(wait)

    def _steps_alone(self) -> Iterator[Wait]:
        controller = self.controller
        controller.place({})
        tick_at = 0.0
        for wait in controller.run():
            assert isinstance(wait, Wait)
            if (now := time.monotonic()) >= tick_at:  # a driver may come here at every step
                tick_at = now + _LEAST_TICK_S
                if controller.tick(now):
                    controller.renew_status(now)
            yield wait

    def _drive_on_the_bus(self) -> None:
        """This process is the coordinator, and may be the others' parent."""
        import asyncio  # a run in one process needs none of these

        from cotick.bus.forks import ForkServer
        from cotick.coordinator.service import Service
        from cotick.launch.processes import Processes

        controller, where = self.controller, self.where
        if self._expectations:
            self._judge_for_watchers()
        with Processes(controller.manifest, self.commands, where.forks or ForkServer()) as processes:
            broker = where.broker or processes.start_broker(where.private_broker)
            self._write_contact(broker)
            service = Service(controller, self.plan, where.policy, broker)
            self.processes, self.service = processes, service
            membership = service.machine.membership
            service.supervise = lambda: processes.supervise(membership)
            service.handing_over = lambda: self.handing_over
            if where.start_hosts:
                membership.restart = lambda name: processes.start_host(name, broker)
            self._start_children(processes, broker)
            is_running = where.start_hosts and where.broker
            asyncio.run(service.run(_BROKER_PATIENCE_S if is_running else where.policy.join_timeout_s))

    def _write_contact(self, broker: Broker) -> None:
        contact = {
            "url": broker.url,
            "host": broker.host,
            "port": broker.port,
            "run": self.controller.manifest.name,
            "username": broker.username,
            # The password of a broker that is not ours stays wherever its owner keeps it.
            "password": None if self.where.broker else broker.password,
        }
        replace_file(self.controller.folder.broker_file, json.dumps(contact, indent=2).encode(), mode=0o600)

    def _start_children(self, processes: "Processes", broker: Broker) -> None:
        controller = self.controller
        if self.listener:
            from cotick.monitor.page.process import page_process

            self._page.enter_context(page_process(self.listener, broker, controller.folder))
            self.simulation.obey()
            if not (self.simulation.pace or self.simulation.pause):
                log.info("this run goes as fast as it can; to follow it, give it --pace 1 or --paused")
        if self.where.start_hosts:
            hosts = dict.fromkeys(self.plan.values())
            if self.where.hosts is None and len(hosts) < len(self.plan):
                log.info("%d entities share %d hosts; --hosts chooses otherwise", len(self.plan), len(hosts))
            for name in hosts:
                processes.start_host(name, broker)
            for name in controller.pacer.device_links:
                processes.start_gateway(name, broker)

    def _summary(self, folder: RunFolder) -> dict[str, Any]:
        controller, error, now = self.controller, self.error, time.monotonic()
        status = (
            "failed"
            if isinstance(error, RunError)
            else "completed"
            if controller.completed and not error
            else "interrupted"
        )
        summary: dict[str, Any] = {"status": status, "run": controller.manifest.name, "out": str(folder.path)}
        if isinstance(error, RunError):
            summary["error"] = str(error)
        if isinstance(error, ModelFailedError):
            summary["traceback"] = error.failure.traceback
        first_tag_at = controller.first_tag_at or controller.last_tag_at or now
        machine = self.service.machine if self.service else None
        return {
            **summary,
            "setup_s": round(first_tag_at - self._began_at, 6),
            "wall_s": round((controller.last_tag_at or now) - first_tag_at, 6),
            **(
                {"hosts": machine.hosts(), "refused": dict(machine.control_api.refused)}
                if machine
                else {"hosts": []}
            ),
            **controller.pacer.figures(),
            **controller.results(),
            "checksums": controller.recovery.checksums(),
        }
