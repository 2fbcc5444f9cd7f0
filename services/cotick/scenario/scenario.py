"""A scenario that has been read, and can be built."""

import copy
from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from cotick.kernel.outside import OutsideEvent, OutsideInput
from cotick.kernel.partition import Partition
from cotick.model.base import Model
from cotick.probes.tracing import Tracer
from cotick.scenario.assembly import Assembly
from cotick.scenario.blueprint import Blueprint
from cotick.scenario.dependencies import is_of_library
from cotick.scenario.devices import Twin, check_ports, emitters, read_devices
from cotick.scenario.expectations import check_names, followed_fields, traced_fields
from cotick.scenario.file_model import file_models, is_series
from cotick.scenario.overrides import parse_override
from cotick.scenario.placement import check_groups
from cotick.scenario.script import checked_input
from cotick.scenario.spreadsheet import Spreadsheet
from cotick_protocol.frames import Settings
from cotick_protocol.messages import Switch
from cotick_protocol.names import MAX_NAME_LENGTH, name_fault


class Built(NamedTuple):
    partition: Partition
    script: list[tuple[int, OutsideInput]]  # (nanoseconds, checked input), by time and then as written


class Scenario:
    """Any process, in any folder, gets the same from `load_scenario(reference, overrides)`.

    One that was given as an instance has an empty `reference`.
    """

    def __init__(
        self,
        name: str,
        reference: str,
        blueprint: Blueprint,
        overrides: Sequence[str],
        *,
        trusted: bool = True,
    ) -> None:
        classes = blueprint.classes if trusted else blueprint.classes.without_new_code()
        self._blueprint = blueprint
        parsed = [parse_override(text, classes) for text in overrides]
        of_devices = [
            one for one in parsed if blueprint.devices and one.names[0] == "devices" and one.names[2:]
        ]
        self._overrides = [one for one in parsed if one not in of_devices]
        self.project = classes.project
        with self.project.entered():
            self.devices = read_devices(blueprint.devices, of_devices, classes) if blueprint.devices else {}
        self._twins: list[Twin] = []  # those that stand in from the start
        # A device that does not follow simulated time needs simulated time to follow the clock.
        paced = any(not device.lockstep for device in self.devices.values())
        self.real_time: dict[str, Any] = {"pace": float(paced)} | blueprint.real_time
        self._model_files = blueprint.classes.all_files()
        self.name = _run_name(name)
        self.reference = reference
        self.overrides = tuple(override.text for override in parsed)
        self.until_ns = blueprint.until_ns
        self.settings = blueprint.settings._replace(until_ns=self.until_ns)
        self.expectations = blueprint.expectations
        self.measures = [measure for one in self.expectations for measure in one.condition.measures]
        self.stray_limits = blueprint.stray_limits
        # The foreign entities, and what starts each one's host; empty if the user does.
        self.commands = blueprint.commands
        self.images = blueprint.images
        self.open_to, self.joiner_timeout_s = blueprint.open_to, blueprint.joiner_timeout_s
        self.groups: dict[str, list[str]] = {}
        for placed in blueprint.placed:
            self.groups.setdefault(placed.host, []).append(placed.path)

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that defines it: YAML, CSV, data, model files and what those import from beside them.

        That an override names a data file shows only in `build`, where it meets its field.
        """
        blueprint = self._blueprint
        return (*blueprint.data_files | blueprint.classes.data_files | dict.fromkeys(self._model_files),)

    @property
    def has_own_code(self) -> bool:
        """Whether it names any code but that of cotick's library."""
        return not all(map(is_of_library, self._blueprint.classes.files))

    def with_overrides_off_the_bus(self, overrides: Sequence[str]) -> "Scenario":
        """The same scenario with other overrides. They may name only code that the scenario already has."""
        return Scenario(self.name, self.reference, self._blueprint, overrides, trusted=False)

    def with_full_path(self, text: str) -> str:
        """An override of a bare top model's field, with the name that the model has in the run."""
        override = parse_override(text, self._blueprint.classes.without_new_code())
        names = Assembly(self._blueprint, (), self.settings).through_wrapper(override).names
        return f"{'.'.join(names)}={override.value.text}"

    def without_devices(self) -> "Scenario":
        """The same scenario at full speed, with every device silent and its twin, if any, in its place."""
        alone = copy.copy(self)
        alone._twins = [device.twin for device in self.devices.values() if device.twin]
        alone.devices, alone.real_time = {}, {"pace": 0.0}
        alone.expectations = [one for one in self.expectations if not one.needs_devices]
        return alone

    def build(self, settings: Settings) -> Built:
        """New models, built but not started. Raises InputError for whatever the scenario has wrong.

        They must be run within `project`.
        """
        self.project.include(self.files)
        with self.project.entered():
            return self._build(settings)

    def top_model(self) -> Model:
        """A new instance of the one basic model or entity that it consists of, with the overrides applied."""
        self.project.include(self.files)
        with self.project.entered():
            return Assembly(self._blueprint, self._overrides, self.settings).bare_model()

    def _build(self, settings: Settings) -> Built:
        blueprint = self._blueprint
        partition = Assembly(blueprint, self._overrides, settings).partition()
        partition.state.is_open = bool(self.open_to)
        for model in file_models(partition.root):
            if is_series(model.file):  # its name may have been computed, or overridden
                blueprint.classes.data_files[model.location] = None
        check_groups(blueprint.placed, partition.root)
        for device in self.devices.values():
            check_ports(device, partition.root)
            partition.state.watched |= emitters(device.watched_ports, partition.root)
        for expectation in self.expectations:
            for condition in expectation.conditions:
                check_names(condition, partition.root, at_end=expectation.form == "at_end")
        if settings.record:
            partition.state.followed = followed_fields(self.expectations)
            partition.state.tracer = Tracer(traced_fields(self.measures)) if self.measures else None
        script = []
        for path, mode, where in self._twins:
            with where.blamed():
                script.append((0, partition.check(OutsideEvent(path, None, Switch(mode)))))
        for entries in blueprint.script:
            is_data = isinstance(entries, Spreadsheet)
            classes = blueprint.classes.without_new_code() if is_data else blueprint.classes
            script += [checked_input(entry, partition, classes) for entry in entries]
        return Built(partition, sorted(script, key=itemgetter(0)))


def _run_name(text: str) -> str:
    name = "".join("-" if name_fault(character) else character for character in text)
    return name[:MAX_NAME_LENGTH].strip("-") or "run"
