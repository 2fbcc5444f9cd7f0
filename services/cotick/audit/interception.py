"""Intercepts the kernel's calls to a model, without changing either of them."""

from collections.abc import Callable, Iterator
from typing import Any, Final, TypeAlias

from cotick.model.agent import CYCLE
from cotick.model.atomic import Atomic
from cotick.model.base import Model, overrides
from cotick.model.description import describe

Method: TypeAlias = Callable[..., Any]

SETTING_UP: Final = ("build", "adopt", "start", "stop")  # these may store values derived from the fields
_TRANSITIONS: Final = (
    "internal",
    "external",
    "confluent",
    "step",
    "next_step",
    "select",
    CYCLE,
    "on_switch",
    "measure",
    "operate",
)


def is_pure(model: Model, method: str) -> bool:
    """Whether the method must change nothing: `output`, `publish`, `carry` or a coupling's `translate`."""
    builders = describe(type(model)).builders
    return method not in (*SETTING_UP, *_TRANSITIONS, *builders, "connect_resolutions")


def as_written(model: Model, method: str) -> str:
    """The modeller's own name for what the kernel has called."""
    if method == "confluent" and not overrides(model, Atomic, method):
        method = "internal or external"
    return f"{type(model).__name__}.{'perceive, generate or act' if method == CYCLE else method}"


def drained(result: Any) -> Any:
    """Runs a generator to its end, since its code runs only when it is read."""
    return list(result) if isinstance(result, Iterator) else result


class Intercepted:
    """A proxy for `hooks`. Each method is replaced by `wrap(name, method)`."""

    def __init__(self, hooks: object, wrap: Callable[[str, Method], Method]) -> None:
        self._hooks, self._wrap = hooks, wrap

    def __getattr__(self, name: str) -> Method:
        setattr(self, name, method := self._wrap(name, getattr(self._hooks, name)))
        return method
