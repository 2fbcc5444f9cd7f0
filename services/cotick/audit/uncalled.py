"""Finds a hook that would never be called, and a resolution's output whose name is misspelt."""

import inspect
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from types import FunctionType
from typing import Final

from cotick.errors import ModelError
from cotick.kernel.node import Node
from cotick.model.agent import Agent
from cotick.model.atomic import Atomic
from cotick.model.base import Model, overrides, ports_of
from cotick.model.coupled import Coupled
from cotick.model.description import describe
from cotick.model.entity import Entity, Resolution
from cotick.model.misspellings import LIKE_A_HOOK, LIKE_A_PORT
from cotick.model.network import Network
from cotick.model.ports import Output
from cotick.values.files import current_project

_HOMES: Final[dict[str, type]] = {
    **dict.fromkeys(("output", "internal", "external", "confluent"), Atomic),
    **dict.fromkeys(("perceive", "generate", "choose", "act"), Agent),
    **dict.fromkeys(("carry", "on_switch", "measure", "operate", "build"), Network),
    **dict.fromkeys(("select", "connect_resolutions"), Entity),
}


def refuse_uncalled(model: Model) -> None:
    kind = type(model)
    if overrides(model, Model, "restore_state") and not overrides(model, Model, "saved_state"):
        raise ModelError(f"{kind.__name__}.restore_state is never called without `saved_state`; define both")
    hooks = {*describe(kind).hooks, *(("adopt", "publish") if isinstance(model, Resolution) else ())}
    if overrides(model, Model, "saved_state") and not overrides(model, Model, "restore_state"):
        raise ModelError(f"{kind.__name__} has `saved_state` but no `restore_state`; define both")
    for name in sorted(hooks):
        hook = getattr(kind, name)
        if inspect.iscoroutinefunction(hook) or inspect.isasyncgenfunction(hook):
            raise ModelError(
                f"{kind.__name__}.{name} is `async`, which cotick does not support; use a plain `def`"
            )
    for owner, name, method in _new_methods(kind):
        meant = get_close_matches(name, hooks - vars(owner).keys(), n=1, cutoff=LIKE_A_HOOK)
        if meant and _fits(method, getattr(kind, meant[0])):
            advice = f"did you mean {meant[0]!r}?"
        elif name in _HOMES and _fits(method, getattr(_HOMES[name], name)):
            base = next(
                base for base in (Entity, Network, Coupled, Agent, Atomic, Model) if issubclass(kind, base)
            )
            advice = f"it is a hook of {_HOMES[name].__name__}, and not of {base.__name__}."
        else:
            continue
        if not _is_mentioned(name, method):
            raise ModelError(
                f"nothing ever calls {owner.__name__}.{name}; {advice} If it is meant as a helper, rename it"
            )


def refuse_unjoined(node: Node) -> None:
    """Refuses a resolution's output whose name nearly matches one of the entity's.

    Its events would be lost.
    """
    if node.entity is None or node.parent is not node.entity:
        return
    entity = node.entity.model
    if overrides(entity, Entity, "connect_resolutions"):
        return
    outer, inner = (
        {name for name, port in ports_of(model).items() if isinstance(port, Output)} - {"y_res", "y_nres"}
        for model in (entity, node.model)
    )
    for name in sorted(inner - outer):
        for meant in get_close_matches(name, outer - inner, n=1, cutoff=LIKE_A_PORT):
            raise ModelError(
                f"{type(node.model).__name__}.{name} matches no port of {type(entity).__name__}, so its "
                f"events would be lost; did you mean {meant!r}? If it should stay unconnected, rename it"
            )


def _new_methods(kind: type[Model]) -> Iterator[tuple[type, str, FunctionType]]:
    """The public methods that override none of cotick's and have no decorator's mark."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("cotick.")]
    for owner in (base for base in kind.__mro__ if issubclass(base, Model) and base not in ours):
        for name, method in vars(owner).items():
            is_plain = inspect.isfunction(method) and not (name.startswith("_") or vars(method))
            if is_plain and not any(name in vars(base) for base in ours):
                yield owner, name, method


def _fits(method: FunctionType, hook: FunctionType) -> bool:
    return method.__code__.co_argcount == len(inspect.signature(hook).parameters)


def _is_mentioned(name: str, method: FunctionType) -> bool:
    """Whether any file of the scenario has the name as an attribute or in quotes.

    True if one is unreadable.
    """
    project = current_project()
    files = {Path(method.__code__.co_filename), *(project.files if project else ())}
    mention = re.compile(rb"""[."']%b\b""" % name.encode())
    try:
        return any(mention.search(file.read_bytes()) for file in files if file.suffix in (".py", ""))
    except OSError:
        return True
