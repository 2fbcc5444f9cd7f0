"""Whether the models have used the stations and the controllers that they heard.

A model reports this in a field `heard_senders`. It maps each sender to the reason why the sender was ignored,
or to None if it was used.
"""

import json
from collections.abc import Iterable
from typing import Any, Final

from cotick_protocol.frames import FinalState

_FIELD: Final = "heard_senders"


def sender_of(value: Any) -> str | None:
    """The sender's name in `heard_senders`, if the value is from a road user or a signal controller."""
    if not isinstance(value, dict):
        return None
    if "intersection_id" in value and "groups" in value:
        return f"intersection {value['intersection_id']}"
    is_state = value.get("kind", "VehicleState") in ("VehicleState", "PersonState")
    if is_state and value.get("station_id") is not None and value.get("station_type") != "roadside_unit":
        return None if "participants" in value else f"station {value['station_id']}"
    return None


def ignored_senders(final: Iterable[FinalState]) -> dict[str, str]:
    """The senders that some model has heard and no model has used, each with a reason."""
    reasons: dict[str, str | None] = {}
    for state in final:
        heard = json.loads(state.fields).get(_FIELD) if _FIELD.encode() in state.fields else None
        for sender, reason in heard.items() if isinstance(heard, dict) else ():
            reasons[sender] = reasons.get(sender, reason) and reason
    return {sender: reason for sender, reason in reasons.items() if reason}
