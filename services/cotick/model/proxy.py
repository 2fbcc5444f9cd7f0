"""Proxies: all that a network above the entities sees of its members.

Its members may run in other processes, so it may read only what is sampled (`mode`, `public`) and
what never changes (ports, `Final` fields). The same holds in one process, so that a model which
works there works everywhere.

The instance that was added becomes the proxy, and a copy of it runs. `build` may have kept that
instance, and only a change of its class can make a later `member.litres = 0` an error.
"""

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
        name for name in ("members", "active", "elapsed", "random", "rng", "hold") if name not in kind._fields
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
    for name, value in list(vars(model).items()):
        if not isinstance(value, Port):
            setattr(live, name, value)
        if not (name in kind._derived or (name in kind._fields and kind._fields[name].final)):
            delattr(model, name)
    model.__class__ = proxy_class(kind)  # type: ignore[arg-type]
    return live


def show(proxy: Model, **sampled: Any) -> None:
    vars(proxy).update(sampled)
