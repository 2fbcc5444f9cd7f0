"""Stands between the kernel and a model, so that a study sees each call without touching either."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

Method: TypeAlias = Callable[..., Any]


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
