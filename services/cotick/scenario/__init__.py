"""From a scenario file, a class or an instance to validated models, their script and their placement."""

from cotick.scenario.durations import parse_duration
from cotick.scenario.loading import load_scenario, project_of, scenario_of
from cotick.scenario.placement import plan_placement
from cotick.scenario.scenario import Built, Scenario
from cotick.scenario.shipped import Example, examples

__all__ = [
    "Built",
    "Example",
    "Scenario",
    "examples",
    "load_scenario",
    "parse_duration",
    "plan_placement",
    "project_of",
    "scenario_of",
]
