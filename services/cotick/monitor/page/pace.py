"""The pace at which a person can follow a run."""

from typing import Final

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
_ROUND_PACES: Final = (
    *(10.0**power for power in range(-9, 0)),
    *(1, 2, 5, 10, 30),
    *(count * _MINUTE for count in (1, 2, 5, 10, 30)),
    *(count * _HOUR for count in (1, 3, 6, 12)),
    *(count * _DAY for count in (1, 2, 7, 14, 30, 91, 365)),
    1e9,
)
_SHORTEST_S: Final = 10.0  # of wall time
_LONGEST_S: Final = 240.0
_AIM_S: Final = 120.0


def pace_for_watching(until_s: float | None, state_period_s: float) -> float:
    """Real time, if the run then takes from 10 s to 4 min. With no end time, one state record a second."""
    if until_s is None:
        return max(1.0, min(state_period_s, _ROUND_PACES[-1]))
    if _SHORTEST_S <= until_s <= _LONGEST_S or not until_s:
        return 1.0
    return float(next((pace for pace in _ROUND_PACES if until_s <= _AIM_S * pace), _ROUND_PACES[-1]))
