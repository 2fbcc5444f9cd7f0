"""Which of a city's districts a lab needs."""

from cotick.library.city.lab.equipment import check_applications
from cotick.library.city.lab.settings import Lab
from cotick.library.city.lab.site import site_of
from cotick.library.city.plan import Plan


def districts_of(lab: Lab, plan: Plan) -> set[int]:
    """Those that stay in SUMO for the lab's junctions. It refuses a lab that does not fit the city."""
    site = site_of(plan.files, lab)
    check_applications(lab, plan, site)
    edges: set[int] = set()
    for one in site.intersections.values():
        edges |= site.edges_near(one.centre, lab.radius_m)
        edges |= {plan.roads.lane_by_id[detector.lane].edge.number for detector in one.detectors}
    return {plan.owners[edge] for edge in edges}
