"""Follows a vehicle from lane to lane, and finds when within a step it passed each end of an edge."""

from libsumo import vehicle as sumo

from cotick.library.city.fine.fleet import Track
from cotick.library.city.fine.teacher import Teacher
from cotick.library.city.reading.roads import Movement, Roads


def follow(track: Track, lane_id: str, now_s: int, roads: Roads, teacher: Teacher) -> None:
    """For a vehicle that is on another of SUMO's lanes than a step ago."""
    name, was_off_road, track.seen_on = track.name, not track.seen_on, lane_id
    crossing = roads.inside.get(lane_id)
    lane = crossing.lane if crossing else roads.lane_by_id.get(lane_id)
    is_on_same_edge = lane and track.lane and lane.edge is track.lane.edge and not was_off_road
    if is_on_same_edge and track.past_line == (crossing is not None):  # it has changed lanes
        track.lane = lane
        return
    leg = track.leg if is_on_same_edge and crossing else track.first_leg + sumo.getRouteIndex(name)
    if lane and lane.edge is not track.vehicle.itinerary.legs[leg].edge:  # it overtakes on the opposite lane
        lane = None
    if lane is None or was_off_road:  # also if it is parked or teleporting
        track.leg, track.lane = leg, lane or track.vehicle.itinerary.legs[leg].lanes[0]
        track.since_s, track.past_line = None, crossing is not None
        return
    if leg > track.leg or (crossing and not track.past_line):
        # SUMO holds the speed for a whole step, and a step may pass several short edges.
        behind_m = sumo.getLanePosition(name) + (crossing.inside[lane_id] + lane.length_m if crossing else 0)
        passed = _movements(track, leg) if leg > track.leg else []
        for movement in passed:
            behind_m += movement.lane.length_m + movement.length_m
        speed_mps = max(sumo.getSpeed(name), 0.1)
        for movement in [*passed, *([crossing] if crossing else [])]:
            behind_m -= movement.lane.length_m
            if not track.past_line:
                line_s = now_s - min(behind_m / speed_mps, 1)
                teacher.passed_line(track, movement, line_s)
                track.past_line, track.since_s = True, line_s
            if movement is not crossing:
                behind_m -= movement.length_m
                entered_s = now_s - min(behind_m / speed_mps, 1)
                teacher.crossed(track, movement, entered_s)
                track.leg, track.past_line, track.from_m, track.since_s = track.leg + 1, False, 0.0, entered_s
        if not crossing:
            teacher.entered(track)
    track.leg, track.lane = leg, lane


def _movements(track: Track, leg: int) -> list[Movement]:
    """The likeliest way from the lane where it was to the start of this leg."""
    if track.lane and leg == track.leg + 1:  # as nearly always
        onto = track.vehicle.itinerary.legs[leg].edge
        if onto in track.lane.movements:
            return [track.lane.movements[onto]]
    itinerary, movements, wanted = track.vehicle.itinerary, [], [track.lane]
    for passed in range(track.leg, leg):
        onto = itinerary.legs[passed + 1].edge
        lanes = (
            other for other in (*wanted, *itinerary.legs[passed].lanes) if other and onto in other.movements
        )
        movements.append(next(lanes).movements[onto])
        wanted = [*movements[-1].targets]
    return movements
