"""What a scenario says, before any model is made."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cotick.model.base import Model
from cotick.model.checks import Tolerances
from cotick.scenario.classes import Classes
from cotick.scenario.expectations import Expectation
from cotick.scenario.items import Table
from cotick.scenario.source import Where
from cotick_protocol.frames import Settings


class Recipe(NamedTuple):
    """How to make one model."""

    where: Where
    kind: type[Model]
    params: Table | None = None
    as_entity: bool = False
    instance: Model | None = None  # given from Python; an instance can run only once
    spare: Model | None = None  # a copy of it, which is copied again for each later run


class End(NamedTuple):
    where: Where
    member: str  # empty for the top model's own port
    port: str


class Wire(NamedTuple):
    where: Where
    source: End
    target: End
    delay_ns: int


class WrittenLoop(NamedTuple):
    where: Where
    members: list[str]
    options: dict[str, Any]  # those of `Network.loop`


class Placed(NamedTuple):
    where: Where
    host: str
    path: str


@dataclass
class Blueprint:
    classes: Classes
    top: Recipe
    until_ns: int | None = None
    settings: Settings = field(default_factory=Settings)
    entities: dict[str, Recipe] = field(default_factory=dict)
    wires: list[Wire] = field(default_factory=list)
    loops: list[WrittenLoop] = field(default_factory=list)
    script: list[Iterable[Table]] = field(default_factory=list)  # entries of `switches` and `inputs`
    expectations: list[Expectation] = field(default_factory=list)
    stray_limits: dict[str, Tolerances] = field(default_factory=dict)  # by the name of an entity's class
    placed: list[Placed] = field(default_factory=list)
    commands: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of the foreign entities
    images: dict[str, str] = field(default_factory=dict)  # of those that have one
    open_to: list[str] = field(default_factory=list)  # the names that may join; `*` stands for any text
    joiner_timeout_s: float = 10.0
    real_time: dict[str, Any] = field(default_factory=dict)  # pace, on_lag and max_lag_s, where given
    devices: Table | None = None  # read once the overrides are known
    data_files: dict[Path, None] = field(default_factory=dict)


def member_path(text: str) -> str:
    """The kernel's spelling of `a.b`, `a/b` or `/a/b`. The top is `/`."""
    return text.replace(".", "/").removeprefix("/") or "/"


def split_port(text: str) -> tuple[str, str]:
    """(path, port) of `member.port`; a port alone is the top model's."""
    member, _, port = text.rpartition(".")
    return member_path(member), port
