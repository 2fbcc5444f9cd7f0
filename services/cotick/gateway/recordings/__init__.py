"""Captures and GPS logs: reading them, playing one as a device, and writing a run's frames as a capture."""
