"""Proxies: all that a network above the entities sees of its members.

Its members may run in other processes, so it may read only what is sampled (`mode`, `public`) and
what never changes (ports, `Final` fields). The same holds in one process, so that a model which
works there works everywhere.
"""

import copy
from functools import cache
from typing import Any, NoReturn, TypeVar

from cotick.errors import ModelError
from cotick.model.base import Model
from cotick.model.ports import Port

M = TypeVar("M", bound=Model)

_SAMPLED = ("mode", "public", "properties")


class _OutOfSight:
    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, proxy: Model | None, owner: type) -> Any:
        if proxy is None:
            return self
        if self.name in _SAMPLED and self.name in vars(proxy):
            return vars(proxy)[self.name]
        self.__set__(proxy, None)

    def __set__(self, proxy: Model, value: Any) -> NoReturn:
        raise ModelError(
            f"{self.name!r} is live state of {proxy._context.path!r}, which may run in another process; "
            "a network above the entities can only read `mode`, `public` and Final fields"
        )


@cache
def proxy_class(kind: type[M]) -> type[M]:
    proxy = type(kind.__name__, (kind,), {})
    hidden = [name for name, field in kind._fields.items() if not field.final]
    hidden += [
        name for name in ("members", "active", "elapsed", "random", "hold") if name not in kind._fields
    ]
    for name in hidden:
        if hasattr(kind, name) and name not in kind._ports:
            setattr(proxy, name, _OutOfSight(name))
    if "properties" not in kind._fields and hasattr(kind, "properties"):
        proxy.properties = _OutOfSight("properties")  # type: ignore[attr-defined]
    return proxy


def seal(model: M) -> M:
    """Turns the instance that the network holds into a proxy, and returns the live model."""
    kind = type(model)
    live = object.__new__(kind)
    for name, value in vars(model).items():
        if name in kind._fields and not kind._fields[name].final and type(value).__hash__ is None:
            # Members that were given one list would share it only where they share a process.
            setattr(live, name, copy.deepcopy(value))
        elif not isinstance(value, Port):
            setattr(live, name, value)
    model.__dict__ = {name: getattr(live, name) for name, field in kind._fields.items() if field.final}
    vars(model).update((name, vars(live)[name]) for name in kind._derived if name in vars(live))
    model.__class__ = proxy_class(kind)  # type: ignore[arg-type]
    return live


def show(proxy: Model, **sampled: Any) -> None:
    vars(proxy).update(sampled)
