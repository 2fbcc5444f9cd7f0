"""`cotick.Simulation`: a run that goes on only as far as a program says."""

import weakref
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

from cotick.drive.driver import Driver
from cotick.drive.runs import LaunchedRun, Run
from cotick.errors import InputError, ModelError
from cotick.kernel.outside import OutsideEvent, OutsideMessage
from cotick.kernel.switch_controller import HOLD
from cotick.launch.api import File, Hosts, Recording, checked_seed, end_time_ns, new_launcher
from cotick.launch.result import Result
from cotick.model.base import Model
from cotick.model.switching import resolutions_in
from cotick.runs.tables import with_arrays
from cotick.scenario.blueprint import member_path, split_port
from cotick.scenario.durations import parse_duration
from cotick.scenario.encoded import Overrides, as_overrides
from cotick.working_folder import start_folder_kept
from cotick_protocol.codec import number_restored
from cotick_protocol.messages import Switch
from cotick_protocol.time import to_seconds


class Timed(NamedTuple):
    """A value that left on an output, and the simulated time in seconds at which it did."""

    time: float
    value: Any


class Simulation(Driver):
    """A run that a program steps, feeds, reads and forks. It takes what `cotick.run` takes.

    It starts at time 0, and time stands still between calls. Each call returns once all that it causes at
    once has happened. Input is journalled, so `cotick replay` repeats the run. Wrong input raises InputError
    and changes nothing. An exception in a model raises RunError, and ends the run.

    Use it in a `with` block, or `close` it: that stops the models and the hosts.
    """

    _run: Run

    def __init__(
        self,
        model: Model | File,
        *,
        until: float | str | None = None,
        seed: int | None = None,
        overrides: Overrides = (),
        rules: File | None = None,
        hosts: Hosts = None,
        record: Recording = True,
        out: File | None = None,
        force: bool = False,
    ) -> None:
        with start_folder_kept():
            launcher = new_launcher(model, until, seed, overrides, rules, hosts, record, is_kept=bool(out))
            self._take(LaunchedRun(launcher, 0, out, force=force))

    def _take(self, run: Run) -> None:
        self._run = run
        self._timelines: dict[tuple[str, str], tuple[list[Timed], int]] = {}  # each with its cursor
        self._close = weakref.finalize(self, run.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Simulation at {self.now:.12g} s>"

    # Acting

    def feed(self, port: str | Mapping[str, Any], value: Any = None, /) -> None:
        """Gives input now: `feed("tank.inflow", 5.0)`, or to several ports at one tag, `feed({...})`."""
        if values := port if isinstance(port, Mapping) else {_text(port, "a port", "tank.inflow"): value}:
            self._run.give([OutsideEvent(*_port_of(name), one) for name, one in values.items()])

    def send(
        self,
        receiver: str,
        type: str,
        content: Any = None,
        *,
        sender: str = "outside",
        transit_time: float | str = 0.0,
    ) -> None:
        """Sends a message now, to an entity or one of its parts. It passes no channel."""
        if not all(isinstance(text, str) and text for text in (receiver, type, sender)):
            raise InputError("a message's receiver, type and sender are text")
        transit_s = to_seconds(parse_duration(transit_time))
        self._run.give([OutsideMessage(member_path(receiver), type, content, sender, transit_s)])

    def switch(self, entity: str, mode: str | Iterable[str], *, hold: bool = False) -> None:
        """Sends a `Switch`, which the entity's `select` may refuse. With `hold` it lasts until `release`."""
        try:
            names = resolutions_in(mode)
            port, value = (HOLD, "+".join(names)) if hold else (None, Switch(names))
        except ModelError as error:
            raise InputError(str(error)) from None
        self._run.give([OutsideEvent(_entity_path(entity), port, value)])

    def release(self, entity: str) -> None:
        """Gives an entity that `switch` holds back to its own controller."""
        self._run.give([OutsideEvent(_entity_path(entity), HOLD, "")])

    # Looking

    @property
    def properties(self) -> dict[str, Any]:
        """The top network's properties, as it last measured them."""
        return self._run.look([])[1]["/"]

    def timeline(self, port: str) -> list[Timed]:
        """All that has left an entity's output, such as "tap.poured", with the times, as recorded."""
        key = _port_of(port)
        events, cursor = self._timelines.get(key, ([], 0))
        is_all = False
        while not is_all:
            new, cursor, is_all = self._run.emissions(*key, cursor)
            events += [Timed(time, number_restored(with_arrays(value))) for time, value in new]
            self._timelines[key] = events, cursor
        return list(events)

    def outputs(self, port: str) -> list[Any]:
        """The values of `timeline`, without their times."""
        return [timed.value for timed in self.timeline(port)]

    # Branching and ending

    def fork(
        self,
        *,
        overrides: Overrides = (),
        seed: int | None = None,
        until: float | str | None = None,
        hosts: Hosts | Literal["same"] = "same",
        out: File | None = None,
        force: bool = False,
    ) -> "Simulation":
        """Another simulation, which goes on from here by itself. This one is not changed.

        `overrides` set fields from now on, and `seed` gives every random stream other draws from now on.
        With neither, the two have the same future. `hosts=None` runs the branch in this process.
        """
        with start_folder_kept():
            scenario, fork = self._run.fork()
            changes = {"overrides": as_overrides(overrides), "seed": checked_seed(seed)}
            fork = replace(fork, until_ns=end_time_ns(until, scenario), **changes)  # type: ignore[arg-type]
            hosts = self._run.hosts if hosts == "same" else hosts
            return simulation_of(LaunchedRun.of_branch(scenario, fork, hosts, out, force=force))

    def finish(self) -> Result:
        """Runs to the end, and returns what `cotick.run` returns. Raises RunError as that does."""
        return self._run.finish()

    def close(self) -> None:
        """Ends an unfinished run where it is; `cotick resume` can finish it. An attached run goes on."""
        self._close()


def simulation_of(run: Run) -> Simulation:
    simulation = Simulation.__new__(Simulation)
    simulation._take(run)
    return simulation


def _text(name: object, kind: str, example: str) -> str:
    if not isinstance(name, str):
        raise InputError(f"name {kind} as text, such as {example!r}; not {name!r:.80}")
    return name


def _entity_path(name: str) -> str:
    return member_path(_text(name, "an entity", "tank"))


def _port_of(name: str) -> tuple[str, str]:
    path, port = split_port(_text(name, "a port", "tank.inflow"))
    if port in ("", HOLD):
        raise InputError(f"write a port as `member.port`; not {name!r:.80}")
    return path, port
