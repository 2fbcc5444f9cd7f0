"""A scenario as a Gymnasium environment. It needs the `gym` extra."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from numbers import Real
from typing import Any, Final, TypeAlias

import numpy as np

from cotick.drive.driver import UndecidedError
from cotick.drive.runs import LaunchedRun
from cotick.drive.simulation import Simulation, simulation_of
from cotick.errors import InputError, RunError, suggestion
from cotick.extras import require_extra
from cotick.launch.api import File, Hosts, load_as_edited, new_launcher
from cotick.model.base import Model
from cotick.model.network import unbuilt_copy
from cotick.model.switching import resolutions_in
from cotick.scenario import parse_duration
from cotick.scenario.blueprint import member_path
from cotick.scenario.encoded import Overrides, as_overrides
from cotick.working_folder import start_folder_kept

require_extra("gymnasium")

import gymnasium  # noqa: E402
from gymnasium import spaces  # noqa: E402

__all__ = ["NO_INPUT", "Environment"]

Reading: TypeAlias = str | Callable[[Simulation], Any]  # an expression, or a function of the simulation
Range: TypeAlias = tuple[float, float]
Resolutions: TypeAlias = Mapping[str, str | Iterable[str]]

_OPTIONS: Final = ("resolutions", "overrides", "until")
_SEEDS: Final = 2**31


class _Choice(Enum):
    NO_INPUT = "no input"


NO_INPUT: Final = _Choice.NO_INPUT
"""Among a port's choices: the action that feeds it nothing."""


class Environment(gymnasium.Env[np.ndarray[Any, Any], Any]):
    """Each episode is a run of a scenario. Each step feeds the action to ports, and lets time pass.

    `observe` lists expressions such as "tank.litres", or functions of the `Simulation`. Their numbers make up
    one flat `Box`. As a dict it gives each a (low, high), to which the numbers are clipped.

    `act` has, for each port, a list of the values to choose from, a tuple (low, high), or a Gymnasium space.
    One port has its own space. Several have a `MultiDiscrete`, a `Box`, or if they differ a `Dict`.

    `reward` is read after each `step`. An episode is terminated when `done` holds, and truncated at the end
    time. `resolutions` holds entities in modes. `reset` takes `resolutions`, `overrides` and `until` as
    options for one episode. `simulation` is the episode's run; with `record`, its ports can be read.
    """

    def __init__(
        self,
        scenario: Model | File,
        *,
        observe: Sequence[Reading] | Mapping[Reading, Range],
        act: Mapping[str, Sequence[Any] | spaces.Space[Any]],
        reward: Reading,
        step: float | str,
        done: Reading | None = None,
        until: float | str | None = None,
        overrides: Overrides = (),
        resolutions: Resolutions | None = None,
        hosts: Hosts = None,
        record: bool = False,
    ) -> None:
        if not parse_duration(step):
            raise InputError("`step` must be longer than 0")
        if not (observe and act and isinstance(act, Mapping)):
            raise InputError("an environment needs something to `observe`, and a dict of ports to `act` on")
        observe = [observe] if isinstance(observe, str) or callable(observe) else observe
        ranges = observe if isinstance(observe, Mapping) else dict.fromkeys(observe, (-math.inf, math.inf))
        self._observed, self._reward, self._done, self._step = [*ranges], reward, done, step
        for reading in [*ranges, reward, *([] if done is None else [done])]:
            if not (isinstance(reading, str) or callable(reading)):
                raise InputError(f"give an expression as text, or a function; not {reading!r:.80}")
        for reading, bounds in ranges.items():
            if not _is_range(bounds):
                raise InputError(f"the bounds of {_name_of(reading)} are (low, high); not {bounds!r:.80}")
        self._overrides, self._hosts = as_overrides(overrides), hosts
        self._options: dict[str, Any] = {"resolutions": resolutions or {}, "overrides": (), "until": until}
        if not isinstance(scenario, Model):
            loaded = load_as_edited(os.fspath(scenario), self._overrides)
            if loaded.devices:
                raise InputError("an environment cannot have devices: each episode would restart them")
            scenario, record = loaded.reference, record or bool(loaded.expectations)
        self._scenario, self._record = scenario, record
        self._actions = _Actions(act)
        self.action_space = self._actions.space
        self.simulation: Simulation | None = None
        self._is_over = True
        with self._started(None, self._options) as simulation:  # to refuse wrong names, and learn the sizes
            self._sizes = [part.size for part in self._observe(simulation)]
            with suppress(UndecidedError, ArithmeticError):  # a mean may have no items before the first step
                self._outcome(simulation)
        low, high = np.repeat(np.array(list(ranges.values()), np.float32), self._sizes, axis=0).T
        self.observation_space = self._box = spaces.Box(low, high, dtype=np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray[Any, Any], dict[str, Any]]:
        """The run's seed is the one given, or else the next that the environment draws."""
        super().reset(seed=seed)
        for name in (options or {}).keys() - _OPTIONS:
            raise InputError(f"`reset` has no option {name!r}; {suggestion(name, _OPTIONS)}")
        self.close()
        seed = int(self.np_random.integers(_SEEDS)) if seed is None else seed
        self.simulation, self._is_over = self._started(seed, self._options | (options or {})), False
        return self._observation(self._observe(self.simulation)), {"time": self.simulation.now, "seed": seed}

    def step(self, action: Any) -> tuple[np.ndarray[Any, Any], float, bool, bool, dict[str, Any]]:
        if self._is_over or not (simulation := self.simulation):
            raise InputError("no episode is in progress; call `reset`")
        simulation.feed(self._actions.values_of(action))
        simulation.advance(self._step)
        parts, reward, terminated = self._outcome(simulation)
        truncated = simulation.now == simulation.until
        self._is_over = terminated or truncated
        return self._observation(parts), reward, terminated, truncated, {"time": simulation.now}

    def close(self) -> None:
        if self.simulation:
            self.simulation.close()
        self.simulation = None

    def _started(self, seed: int | None, options: Mapping[str, Any]) -> Simulation:
        model = unbuilt_copy(self._scenario) if isinstance(self._scenario, Model) else self._scenario
        overrides = [*self._overrides, *as_overrides(options["overrides"])]
        with start_folder_kept():  # a model file that is edited meanwhile must not change the training
            launcher = new_launcher(
                model, options["until"], seed, overrides, None, self._hosts, self._record,
                is_kept=False, follows_edits=False,
            )  # fmt: skip
            simulation = simulation_of(LaunchedRun(launcher, 0, None, force=False))
        try:
            if simulation.until is None and self._done is None:
                raise InputError("an episode would never end; give `until` or `done`")
            for entity, mode in options["resolutions"].items():
                simulation.switch(entity, mode, hold=True)
                found = simulation.read(f"value({member_path(entity) + '/mode'!r})")
                if set(found) != set(resolutions_in(mode)):
                    raise RunError(f"{entity} refuses the mode {mode!r}, and stays in {found!r}")
        except BaseException:
            simulation.close()
            raise
        return simulation

    def _observe(self, simulation: Simulation) -> list[np.ndarray[Any, Any]]:
        return list(map(_numbers, self._observed, _read(simulation, self._observed)))

    def _outcome(self, simulation: Simulation) -> tuple[list[np.ndarray[Any, Any]], float, bool]:
        """What is observed, the reward, and whether it is done."""
        *values, reward, is_done = _read(simulation, [*self._observed, self._reward, self._done or "false"])
        if (reward := _numbers(self._reward, reward)).size != 1:
            raise InputError(f"the reward must be one number, not {reward.size}")
        return list(map(_numbers, self._observed, values)), float(reward[0]), bool(is_done)

    def _observation(self, parts: list[np.ndarray[Any, Any]]) -> np.ndarray[Any, Any]:
        for reading, part, size in zip(self._observed, parts, self._sizes, strict=True):
            if part.size != size:
                raise RunError(
                    f"{_name_of(reading)} gives {part.size} numbers now, and gave {size} at the start"
                )
        return np.clip(np.concatenate(parts).astype(np.float32), self._box.low, self._box.high)


def _read(simulation: Simulation, readings: Sequence[Reading]) -> list[Any]:
    """All the expressions share one call, which asks each host once."""
    texts = [reading for reading in readings if isinstance(reading, str)]
    values = iter(simulation.read(*texts, "time") if texts else ())  # "time" makes it a list
    return [next(values) if isinstance(one, str) else one(simulation) for one in readings]


def _name_of(reading: Reading) -> str:
    return reading if isinstance(reading, str) else getattr(reading, "__name__", "a function")


def _is_range(given: Any) -> bool:
    is_pair = isinstance(given, Sequence | np.ndarray) and len(given) == 2
    return is_pair and all(isinstance(bound, Real) for bound in given) and given[0] <= given[1]


def _numbers(reading: Reading, value: Any) -> np.ndarray[Any, Any]:
    flat = list(_leaves(value))
    if not all(isinstance(one, int | float | np.number | np.bool_) for one in flat):
        raise InputError(
            f"{_name_of(reading)} must give numbers, not {value!r:.80}; compare a text, as in `mode == 'row'`"
        )
    return np.array(flat, float)


def _leaves(value: Any) -> Iterable[Any]:
    if isinstance(value, np.ndarray):
        yield from value.ravel().tolist()
    elif isinstance(value, Mapping | list | tuple):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(part)
    else:
        yield value


class _Actions:
    """From an action to the value for each port."""

    def __init__(self, act: Mapping[str, Sequence[Any] | spaces.Space[Any]]) -> None:
        self._act = dict(act)
        self._spaces = own = {port: _space_of(port, given) for port, given in act.items()}
        kinds = {type(given) for given in act.values()}
        self.space: spaces.Space[Any]
        if len(own) == 1:
            (self.space,) = own.values()
        elif kinds == {list}:
            self.space = spaces.MultiDiscrete([len(given) for given in act.values()])  # type: ignore[arg-type]
        elif kinds == {tuple}:
            self.space = spaces.Box(*np.array(list(act.values()), np.float32).T, dtype=np.float32)
        else:
            self.space = spaces.Dict(own)

    def values_of(self, action: Any) -> dict[str, Any]:
        if len(self._act) == 1:
            parts = [action]
        else:
            parts = (
                [action[port] for port in self._act] if isinstance(self.space, spaces.Dict) else list(action)
            )
        if len(parts) != len(self._act):
            raise InputError(f"an action has {len(self._act)} parts, not {len(parts)}")
        values = {port: self._value(port, part) for port, part in zip(self._act, parts, strict=True)}
        return {port: value for port, value in values.items() if value is not NO_INPUT}

    def _value(self, port: str, part: Any) -> Any:
        given = self._act[port]
        if isinstance(given, spaces.Space):
            return part.item() if isinstance(part, np.generic) else part
        number = np.asarray(part).item()
        if isinstance(given, tuple) and math.isfinite(number):
            return float(min(max(number, given[0]), given[1]))
        if isinstance(given, list) and number in range(len(given)):
            return given[int(number)]
        raise InputError(f"the action for {port} must be in {self._spaces[port]}, not {part!r:.80}")


def _space_of(port: str, given: Any) -> spaces.Space[Any]:
    match given:
        case spaces.Space():
            return given
        case list() if given:
            return spaces.Discrete(len(given))
        case tuple((low, high)) if _is_range(given) and low < high:
            return spaces.Box(low, high, (1,), np.float32)
    raise InputError(f"{port} acts by a list of choices, a tuple (low, high) or a space; not {given!r:.80}")


gymnasium.register("cotick/Scenario-v0", "cotick.gym:Environment")
