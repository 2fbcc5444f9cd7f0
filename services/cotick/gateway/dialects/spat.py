"""Signal phase and timing, which a SPATEM and a J2735 SPaT share.

An end time is sent as a time mark: tenths of a second within the UTC hour. It is read relative to the
message's own timestamp if there is one, so a sender with a wrong clock still gives the right countdown.
"""

from math import isnan
from typing import Any, Final, get_args

from cotick.gateway.dialects.asn1 import Notation, Tree
from cotick.gateway.dialects.base import FrameError
from cotick.gateway.dialects.units import (
    LAST_MS_OF_MINUTE,
    NO_MINUTE,
    minute_of_year,
    ms_of_minute,
    present,
    whole,
    whole_or_none,
)
from cotick.library.v2x import IntersectionMap, Phase, SignalGroup, SignalState, SignalStates

_STATES: Final[tuple[SignalState | None, ...]] = (None, *get_args(SignalState))
_STATE_NAMES: Final = (
    "unavailable",
    "dark",
    "stop-Then-Proceed",
    "stop-And-Remain",
    "pre-Movement",
    "permissive-Movement-Allowed",
    "protected-Movement-Allowed",
    "permissive-clearance",
    "protected-clearance",
    "caution-Conflicting-Traffic",
)
_HOUR_S: Final = 3600
_OVER_AN_HOUR: Final = 36_000
_LAST_MARK: Final = 36_111  # "unknown" in J2735 from 2020 on
# Controllers go on sending a minimum end that passed minutes ago; it does not mean the next hour.
_PAST_S: Final = 300


def read_spat(spat: Tree, station_id: int | None, utc: float, notation: Notation) -> list[SignalStates]:
    found = []
    for intersection in spat["intersections"]:
        now_s = _second_of_hour(
            intersection.get("moy", spat.get("timeStamp")), intersection.get("timeStamp"), utc
        )
        groups = tuple(_read_group(state, now_s, notation) for state in intersection["states"])
        found.append(SignalStates(station_id, groups=groups, **read_identity(intersection)))
    return found


def write_spat(signals: SignalStates, utc: float, notation: Notation) -> Tree:
    if not 1 <= len(signals.groups) <= 255:
        raise FrameError(f"an intersection must have 1 to 255 signal groups, not {len(signals.groups)}")
    intersection = {
        **write_identity(signals),
        "status": notation.bits("IntersectionStatusObject"),
        "moy": minute_of_year(utc),
        "timeStamp": ms_of_minute(utc),
        "states": [_write_group(group, utc, notation) for group in signals.groups],
    }
    return {"intersections": [intersection]}


def read_reference(reference: Tree) -> dict[str, Any]:
    """An IntersectionReferenceID."""
    return {
        "intersection_id": whole(reference["id"], "the intersection's id", 65_535),
        "region": whole_or_none(reference.get("region"), "the region", 65_535),
    }


def write_reference(intersection_id: int, region: int | None) -> Tree:
    region = whole_or_none(region, "region", 65_535)
    return present({"region": region, "id": whole(intersection_id, "intersection_id", 65_535)})


def read_identity(intersection: Tree) -> dict[str, Any]:
    revision = whole(intersection["revision"], "the revision", 127)
    return {**read_reference(intersection["id"]), "revision": revision}


def write_identity(value: SignalStates | IntersectionMap) -> Tree:
    reference = write_reference(value.intersection_id, value.region)
    return {"id": reference, "revision": whole(value.revision, "revision", 127)}


def _second_of_hour(minute: int | None, ms: int | None, utc: float) -> float:
    """The time of a message within the hour. Parts that it does not state come from its arrival time."""
    second = None if ms is None or ms > LAST_MS_OF_MINUTE else ms / 1000
    if minute is None or minute == NO_MINUTE:
        return (utc if second is None else utc + (second - utc + 30) % 60 - 30) % _HOUR_S
    if second is None:
        second = utc % 60 if minute % 60 == utc // 60 % 60 else 0.0
    return minute % 60 * 60 + second


def _read_group(state: Tree, now_s: float, notation: Notation) -> SignalGroup:
    phases = [_read_phase(event, now_s, notation) for event in state["state-time-speed"]]
    now, *upcoming = phases or [Phase(None)]
    group_id = whole(state["signalGroup"], "a signal group", 255)
    return SignalGroup(group_id, now.state, now.min_end_s, now.likely_end_s, now.max_end_s, tuple(upcoming))


def _read_phase(event: Tree, now_s: float, notation: Notation) -> Phase:
    timing = event.get("timing") or {}
    ends = (_read_mark(timing.get(name), now_s) for name in ("minEndTime", "likelyTime", "maxEndTime"))
    return Phase(_STATES[notation.read_enumerated(_STATE_NAMES, event["eventState"])], *ends)


def _read_mark(mark: int | None, now_s: float) -> float | None:
    if mark is None or whole(mark, "a time mark", _LAST_MARK) >= _OVER_AN_HOUR:
        return None
    return round((mark / 10 - now_s + _PAST_S) % _HOUR_S - _PAST_S, 3)


def _write_group(group: SignalGroup, utc: float, notation: Notation) -> Tree:
    phases: tuple[SignalGroup | Phase, ...] = (group, *group.upcoming[:15])
    return {
        "signalGroup": whole(group.group_id, "group_id", 255),
        "state-time-speed": [_write_phase(phase, utc, notation) for phase in phases],
    }


def _write_phase(phase: SignalGroup | Phase, utc: float, notation: Notation) -> Tree:
    code = _STATES.index(phase.state)
    ends = {"minEndTime": phase.min_end_s, "maxEndTime": phase.max_end_s, "likelyTime": phase.likely_end_s}
    marks = {name: _write_mark(end_s, utc, notation) for name, end_s in present(ends).items()}
    timing = {"minEndTime": notation.unknown_mark, **marks} if marks else None
    return present({"eventState": notation.enumerated(_STATE_NAMES[code], code), "timing": timing})


def _write_mark(end_s: float, utc: float, notation: Notation) -> int:
    if isnan(end_s):
        return notation.unknown_mark
    # An end almost an hour ahead would be read as one that has just passed.
    if end_s >= _HOUR_S - _PAST_S - 0.1:
        return notation.over_an_hour_mark
    # A strict receiver would read a mark in the past as one in the next hour.
    return round((utc + max(end_s, 0)) * 10) % _OVER_AN_HOUR
