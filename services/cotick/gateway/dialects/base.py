"""The base class of dialects.

Invariants: a dialect reads no clock, does no I/O and keeps no state, so the same input and time always give
the same result. The public methods raise only FrameError, or the InputError of a missing extra, whatever the
hooks that a subclass defines may raise.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, final

from cotick.errors import CotickError, InputError


@dataclass(frozen=True)
class Frame:
    """An MQTT message or a datagram. A datagram or a saved sample has no topic."""

    topic: str | None
    payload: bytes


class FrameError(CotickError):
    """A frame cannot be read, or a value cannot be written. The text is the cause."""


@dataclass(frozen=True)
class Dialect(ABC):
    """Converts between a device's frames and values. Subclass it as a frozen dataclass.

    The fields are the dialect's options in a scenario. `utc` is always in Unix seconds.
    """

    name: ClassVar[str]
    transports: ClassVar[tuple[Literal["mqtt", "udp"], ...]]
    writes: ClassVar[tuple[type, ...]]
    """The classes of value that it can send to a device."""

    def __init_subclass__(cls) -> None:
        if not hasattr(cls, "name"):
            cls.name = cls.__name__

    def subscriptions(self) -> tuple[str, ...]:
        """The topic filters on which the device publishes."""
        return ()

    def device_subscriptions(self) -> tuple[str, ...]:
        """The topic filters on which the device listens."""
        return ()

    def prepare(self) -> None:  # noqa: B027
        """Loads what the dialect needs, so that the first frame is not delayed.

        It raises InputError if an extra is missing.
        """

    @final
    def decode(self, frame: Frame, utc: float) -> list[Any]:
        """The values in a frame from the device."""
        with self._failing_to("read the frame"):
            return self.read(frame, utc)

    @final
    def encode(self, value: Any, utc: float) -> list[Frame]:
        """The frames that make the device transmit a value; none if the dialect does not carry it."""
        if not isinstance(value, self.writes):
            return []
        with self._failing_to(f"write a {type(value).__name__}"):
            return self.write(value, utc)

    @final
    def device_decode(self, frame: Frame, utc: float) -> list[Any]:
        """For emulators: the values that a frame tells the device to transmit."""
        with self._failing_to("read the frame"):
            return self.device_read(frame, utc)

    @final
    def device_encode(self, value: Any, utc: float, own: bool = False) -> list[Frame]:
        """For emulators: the frames in which a unit reports a value that it heard, or its own."""
        with self._failing_to(f"write a {type(value).__name__}"):
            return self.device_write(value, utc, own)

    @abstractmethod
    def read(self, frame: Frame, utc: float) -> list[Any]:
        """Define this: the values in a frame from the device. It may raise any error."""

    @abstractmethod
    def write(self, value: Any, utc: float) -> list[Frame]:
        """Define this: the frames that make the device transmit a value of a class in `writes`."""

    def device_read(self, frame: Frame, utc: float) -> list[Any]:
        """For emulators, the reverse of `write`."""
        return self.read(frame, utc)

    def device_write(self, value: Any, utc: float, own: bool) -> list[Frame]:
        """For emulators, the reverse of `read`. `own` is True for the unit's own message."""
        return self.encode(value, utc)

    @contextmanager
    def _failing_to(self, action: str) -> Iterator[None]:
        try:
            yield
        except (FrameError, InputError):
            raise
        except KeyError as error:
            raise FrameError(f"{self.name} cannot {action}: {error!s:.80} is missing") from error
        # Parsers raise errors of every class on bad bytes, and none of them may end a run.
        except Exception as error:
            cause = str(error) or type(error).__name__
            raise FrameError(f"{self.name} cannot {action}: {cause:.200}") from error
