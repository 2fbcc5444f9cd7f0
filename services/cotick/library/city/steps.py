"""How long the queues' steps may be. Districts exchange their vehicles at the end of each.

So a vehicle reaches the next district up to a step late, and its time there counts from the border. That
is exact if it has not yet come to the end of its first edge. Otherwise it may find that others have taken
its turn, and lose as much time as it is overdue.
"""

from typing import Final

from cotick.library.city.congestion import REPORT_PERIOD_S
from cotick.library.city.plan import Plan

USUAL_STEP_S: Final = 10  # on any edge that can be a border, this loses next to nothing
LAB_STEP_S: Final = 5  # a district that a real vehicle nears goes into SUMO when its step ends
_STEPS_S: Final = (30, 20, 15, USUAL_STEP_S, 5, 2, 1)
_MOST_OVERDUE: Final = 0.02  # of the time that the city's traffic takes at the speed limits


def longest_step_s(plan: Plan) -> int:
    """That the borders of this cut allow."""
    if plan.files.has_trips:
        return REPORT_PERIOD_S
    traffic, edges = plan.files.traffic, plan.roads.edges
    most_s = _MOST_OVERDUE * sum(traffic[edge.number] / edge.speed_mps for edge in edges)
    borders = [
        (traffic[lane.edge.number] / lane.edge.length_m, lane.edge.length_m / lane.edge.speed_mps)
        for part in plan.parts
        for lane in part.entries
        if not lane.index
    ]

    def overdue_s(step_s: int) -> float:
        """Vehicles cross at any time within the step."""
        return sum(count * max(step_s - edge_s, 0) ** 2 / (2 * step_s) for count, edge_s in borders)

    return next(step_s for step_s in _STEPS_S if step_s == USUAL_STEP_S or overdue_s(step_s) < most_s)


def step_within(period_s: int, most_s: int) -> int:
    """The longest step that ends on every sample."""
    return next(step_s for step_s in _STEPS_S if step_s <= most_s and period_s % step_s == 0)
