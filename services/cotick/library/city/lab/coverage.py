"""Which of a city's districts a lab needs."""

from cotick import InputError
from cotick.errors import suggestion
from cotick.library.city.lab.equipment import check_applications
from cotick.library.city.lab.settings import Lab
from cotick.library.city.lab.site import site_of
from cotick.library.city.plan import Plan


def districts_of(lab: Lab, plan: Plan) -> set[int]:
    """Those that stay in SUMO for the junctions, or for where the bench unit starts. It checks the lab."""
    site = site_of(plan.files, lab)
    check_applications(lab, plan, site)
    edges: set[int] = set()
    for one in site.intersections.values():
        edges |= site.edges_near(one.centre, lab.radius_m)
        edges |= {plan.roads.lane_by_id[detector.lane].edge.number for detector in one.detectors}
    if lab.bench and not plan.is_whole_sumo:
        if (number := plan.numbers.get(name := lab.bench.vehicle)) is None:
            raise InputError(f"there is no vehicle {name!r} for the bench; {suggestion(name, plan.numbers)}")
        first = plan.vehicles[number].itinerary.legs[0].edge
        edges |= {first.number} | site.edges_near(first.lanes[0].shape[0], lab.radius_m)
    return {plan.owners[edge] for edge in edges}
