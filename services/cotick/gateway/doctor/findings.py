"""What the doctor finds."""

import socket
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

Check = Literal[
    "address", "port", "certificate", "password", "access", "traffic", "dialect", "topic", "station"
]
Verdict = Literal["ok", "unsure", "FAULT"]


class Finding(NamedTuple):
    check: Check
    verdict: Verdict
    text: str


class Fault(Exception):  # noqa: N818
    """A failed check. It ends the examination, because the later checks depend on it."""

    def __init__(self, check: Check, text: str) -> None:
        super().__init__(text)
        self.check = check


class Examination:
    def __init__(self, on_finding: Callable[[Finding], None]) -> None:
        self.findings: list[Finding] = []
        self._on_finding = on_finding

    def note(self, check: Check, verdict: Verdict, text: str) -> None:
        self.findings.append(finding := Finding(check, verdict, text))
        self._on_finding(finding)

    @property
    def fault(self) -> Check | None:
        return next((found.check for found in self.findings if found.verdict == "FAULT"), None)


def resolve(host: str, port: int, kind: socket.SocketKind) -> list[tuple[socket.AddressFamily, Any]]:
    try:
        return [(family, address) for family, *_, address in socket.getaddrinfo(host, port, type=kind)]
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a valid name"
        raise Fault(
            "address", f"the name {host} is not known ({cause}); check its spelling, or give the IP address"
        ) from None
