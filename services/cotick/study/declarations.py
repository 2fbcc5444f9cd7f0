"""The `stray_limits` that would accept the errors between modes that `verify` has found."""

import math

from cotick.model.checks import EVERY_FIELD, Path, Tolerance, Tolerances, tolerance_at


class NeededLimits:
    """The limits that one class needs, over all its entities and modes."""

    def __init__(self) -> None:
        self.exceeded: set[str] = set()
        self._largest: dict[str, float] = {}

    def cover(self, name: str, share: float) -> None:
        self._largest[name] = max(share, self._largest.get(name, 0.0))

    def added_to(self, declared: Tolerances) -> dict[str, Tolerance | float]:
        limits = dict(declared)
        for name in sorted(self.exceeded):
            old, share = limits.get(name), rounded_up(self._largest[name])
            limits[name] = Tolerance(share, old.absolute) if isinstance(old, Tolerance) else share
        return limits


def is_of_the_library(kind: type) -> bool:
    return kind.__module__.startswith("cotick.library.")


def limits_for(kind: type, declared: Tolerances, of_scenario: Tolerances) -> Tolerances:
    """An entity's own limits come first, then the scenario's, then those of the library's class.

    A user's class inherits none from the library, which has not measured that class.
    """
    source = next(base for base in kind.__mro__ if "stray_limits" in vars(base))
    of_library = vars(source)["stray_limits"] if is_of_the_library(source) else {}
    own = {name: limit for name, limit in declared.items() if of_library.get(name) != limit}
    return {**(declared if is_of_the_library(kind) else {}), **of_scenario, **own}


def name_for(path: Path, declared: Tolerances) -> str:
    """The declared name that covers a leaf, or else its field, port or type of message."""
    covering = [name for name in declared if name != EVERY_FIELD and tolerance_at(path, {name: 0})]
    whole = ".".join(path[:2]) if path[0] == "messages" else path[0]
    return max(covering, key=lambda name: name.count("."), default=whole)


def rounded_up(share: float) -> float:
    """Rounds up to two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(share)) - 1)
    rounded = float(f"{math.floor(share / unit) * unit:.2g}")
    return rounded if rounded >= share else float(f"{rounded + unit:.2g}")


def declaration(limits: Tolerances) -> str:
    """The limits as a line of the entity's class."""
    entries = ", ".join(f'"{name}": {_source(limit)}' for name, limit in limits.items())
    return f"stray_limits = {{{entries}}}"


def scenario_entry(model: str, limits: Tolerances) -> str:
    """The limits as a line of the scenario file, for a class that the user cannot edit."""
    entries = ", ".join(f'"{name}": {_yaml(limit)}' for name, limit in limits.items())
    return f"stray_limits: {{{model}: {{{entries}}}}}"


def _yaml(limit: Tolerance | float) -> str:
    if isinstance(limit, Tolerance):
        return f"{{relative: {_yaml(limit.relative)}, absolute: {_yaml(limit.absolute)}}}"
    return repr(limit).replace("inf", ".inf")


def _source(limit: Tolerance | float) -> str:
    return repr(limit).replace("inf", 'float("inf")')
