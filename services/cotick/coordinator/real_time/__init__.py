"""Keeps simulated time in step with the wall clock and with real devices.

Everything here reaches a model as outside input, which is journalled. So a run with hardware can be replayed
without it.
"""
