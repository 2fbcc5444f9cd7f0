"""Proxies: what a network above the entities sees of its members.

The members may run in other processes. So the network may read only sampled values (`mode`, `public`) and
constants (ports, `Final` fields). The rule also holds in one process, so that a model behaves the same in
every placement.

The instance that was added becomes the proxy, and a copy of it runs. `build` may have kept a reference to
that instance. Changing its class is the only way to make a later `member.litres = 0` an error.
"""

from functools import cache
from typing import Any, NoReturn, TypeVar

from cotick.errors import ModelError
from cotick.model.base import Model
from cotick.model.ports import Port

M = TypeVar("M", bound=Model)

_SAMPLED = ("mode", "public", "properties")
_LIVE = ("members", "active", "elapsed", "random", "rng", "hold", "properties")  # besides the fields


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


def _is_final(kind: type[Model], name: str) -> bool:
    return name in kind._fields and kind._fields[name].final


@cache
def proxy_class(kind: type[M]) -> type[M]:
    proxy = type(kind.__name__, (kind,), {})
    for name in {*kind._fields, *_LIVE} - kind._ports.keys():
        if hasattr(kind, name) and not _is_final(kind, name):
            setattr(proxy, name, _OutOfSight(name))
    return proxy


def seal(model: M) -> M:
    """Turns the instance that the network holds into a proxy, and returns the live model."""
    kind = type(model)
    live = object.__new__(kind)
    for name, value in list(vars(model).items()):
        if not isinstance(value, Port):
            setattr(live, name, value)
        if not (name in kind._derived or _is_final(kind, name)):
            delattr(model, name)
    model.__class__ = proxy_class(kind)  # type: ignore[arg-type]
    return live


def show(proxy: Model, **sampled: Any) -> None:
    vars(proxy).update(sampled)
