"""A device emulator: a separate program that knows the device's protocol, and nothing about the run."""
