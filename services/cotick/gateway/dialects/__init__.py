"""Dialects: what turns a device's bytes into typed values, and back."""

from cotick.gateway.dialects.base import Dialect, Frame, FrameError

__all__ = ["Dialect", "Frame", "FrameError"]
