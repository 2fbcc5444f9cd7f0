"""A run that a Python program drives: `cotick.Simulation` and `cotick.attach`."""
