"""What a class of model can reach outside its instances: data of classes, modules and functions."""

import random
from typing import Any, Final, TypeAlias

from cotick.audit.ambient import numpy_position
from cotick.audit.model_code import ModelCode
from cotick.audit.state_snapshot import StateSnapshot, change
from cotick.model.checks import ABSENT
from cotick.values import SCALARS

Place: TypeAlias = tuple[str, str]  # the holder's name, and the value's

NOT_KEPT: Final = (
    "which each process has for itself and no checkpoint keeps, so the result would depend on placement "
    "and recovery; keep it in a field"
)
SHARED_STREAM: Final = "which all models in a process share; draw from `self.random` or `self.rng`"


def shared_values(code: ModelCode, snapshot: StateSnapshot) -> dict[Place, Any]:
    return {
        place: value if type(value) in SCALARS else snapshot.of_attribute(value)
        for place, value in code.shared().items()
    }


def global_streams() -> dict[str, Any]:
    return {"random": random.getstate(), "numpy.random": numpy_position()}


def is_harmless(code: ModelCode, name: str, before: Any, after: Any) -> bool:
    """Whether the value is unchanged, or is a log, a cache, or something that is loaded on first use."""
    if not change(before, after) or code.is_only_written(name):
        return True
    if before is None or before is ABSENT:
        return type(after) not in SCALARS
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return code.is_memo(name)
    if code.is_memo(name):
        return not any(change(before[key], after[key]) for key in before.keys() & after.keys())
    return before.keys() == after.keys() and all(
        is_harmless(code, key, before[key], after[key]) for key in before
    )
