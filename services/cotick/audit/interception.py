"""Stands between the kernel and a model, so that a study sees each call without touching either."""

from collections.abc import Callable, Iterator
from typing import Any, Final, TypeAlias

from cotick.model.atomic import Atomic
from cotick.model.base import Model, overrides

Method: TypeAlias = Callable[..., Any]

SETTING_UP: Final = ("build", "adopt", "start", "stop")  # these may keep what follows from the fields
_TRANSITIONS: Final = (
    "internal",
    "external",
    "confluent",
    "step",
    "next_step",
    "select",
    "_cycle",
    "on_switch",
    "measure",
    "operate",
)


def is_pure(model: Model, method: str) -> bool:
    """Whether the kernel calls it as `output`, `publish`, `carry` or a coupling's `translate`."""
    builders = (*getattr(model, "_resolutions", ()), *getattr(model, "_networks", ()))
    return method not in (*SETTING_UP, *_TRANSITIONS, *builders, "connect_resolutions")


def as_written(model: Model, method: str) -> str:
    """The modeller's own name for what the kernel has called."""
    if method == "confluent" and not overrides(model, Atomic, method):
        method = "internal or external"
    return f"{type(model).__name__}.{'perceive, generate or act' if method == '_cycle' else method}"


def drained(result: Any) -> Any:
    """A generator's code runs when it is read."""
    return list(result) if isinstance(result, Iterator) else result


class Intercepted:
    """Has the methods of `hooks`, each as `wrap` makes it from its name and itself."""

    def __init__(self, hooks: object, wrap: Callable[[str, Method], Method]) -> None:
        self._hooks, self._wrap = hooks, wrap

    def __getattr__(self, name: str) -> Method:
        setattr(self, name, method := self._wrap(name, getattr(self._hooks, name)))
        return method
