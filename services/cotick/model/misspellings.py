"""Warns of a method or port whose name is nearly that of a hook or of a port that it could join.

These are only warnings, because a model may have a helper of any name, or a port that joins nothing.
"""

import inspect
import logging
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Final, TypeAlias

from cotick.model.ports import Input, Port

log = logging.getLogger(__name__)

LIKE_A_HOOK: Final = 0.85  # `ouput` is like `output`, and `restart` is not like `start`
LIKE_A_PORT: Final = 0.8  # `levle` is like `level`, and `in2` is not like `in1`
_BUILT_IN: Final = frozenset({"x_res", "y_res", "x_nres", "y_nres"})  # cotick's own ports, which look alike

_Ports: TypeAlias = Mapping[str, Port[Any]]
_compared: set[tuple[object, ...]] = set()


def warn_of_methods(kind: type, hooks: Iterable[str]) -> None:
    unwritten = [hook for hook in hooks if hook not in vars(kind)]
    for name, method in vars(kind).items():
        # A decorator's mark, or a base class's method of the same name, shows that the name is intended.
        if name.startswith("_") or not inspect.isfunction(method) or vars(method):
            continue
        if not any(hasattr(base, name) for base in kind.__bases__):
            for hook in get_close_matches(name, unwritten, n=1, cutoff=LIKE_A_HOOK):
                log.warning("cotick never calls %s.%s; did you mean %r?", kind.__name__, name, hook)


def warn_of_ports(outer: type, outer_ports: _Ports, inner: type, inner_ports: _Ports) -> None:
    """Warns once for each pair of classes. The ports are passed in, because a file may declare them."""
    if (pair := (outer, *outer_ports, inner, *inner_ports)) in _compared:
        return
    _compared.add(pair)
    unjoined = {name: port for name, port in outer_ports.items() if name not in inner_ports}
    for name in sorted(inner_ports.keys() - outer_ports.keys() - _BUILT_IN):
        is_input = isinstance(inner_ports[name], Input)
        same_way = [other for other, port in unjoined.items() if isinstance(port, Input) == is_input]
        for meant in get_close_matches(name, same_way, n=1, cutoff=LIKE_A_PORT):
            log.warning(
                "%s.%s matches no port of %s; did you mean %r?", inner.__name__, name, outer.__name__, meant
            )
