"""How a city teaches itself, by a short run in SUMO."""
