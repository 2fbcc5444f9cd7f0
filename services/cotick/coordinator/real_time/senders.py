"""Whether the models have made any use of the stations and the controllers that they heard.

A model says so in a field `heard_senders`: by sender, why it was of no use, or None if it was of use.
"""

import json
from collections.abc import Iterable
from typing import Any, Final

from cotick_protocol.frames import FinalState

_FIELD: Final = "heard_senders"


def sender_of(value: Any) -> str | None:
    """The name by which a model would list whoever this is from: a road user, or a signal controller."""
    if not isinstance(value, dict):
        return None
    if "intersection_id" in value and "groups" in value:
        return f"intersection {value['intersection_id']}"
    is_state = value.get("kind", "VehicleState") in ("VehicleState", "PersonState")
    if is_state and value.get("station_id") is not None and value.get("station_type") != "roadside_unit":
        return None if "participants" in value else f"station {value['station_id']}"
    return None


def ignored_senders(final: Iterable[FinalState]) -> dict[str, str]:
    """Those that some model has heard and none has used, with a reason."""
    reasons: dict[str, str | None] = {}
    for state in final:
        heard = json.loads(state.fields).get(_FIELD) if _FIELD.encode() in state.fields else None
        for sender, reason in heard.items() if isinstance(heard, dict) else ():
            reasons[sender] = reasons.get(sender, reason) and reason
    return {sender: reason for sender, reason in reasons.items() if reason}
