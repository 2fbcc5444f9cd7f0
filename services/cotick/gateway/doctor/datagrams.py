"""Checks a device's UDP ports. UDP has no acknowledgement, so only a refusal proves anything."""

import errno
import socket
import time
from typing import Final

from cotick.gateway.dialects import Frame
from cotick.gateway.doctor.findings import Examination, Fault, resolve
from cotick.gateway.doctor.traffic import Traffic
from cotick.scenario.devices import Endpoint

_REFUSAL_PATIENCE_S: Final = 0.5
_LONGEST_DATAGRAM_BYTES: Final = 2**16


def examine_ports(
    send_to: Endpoint | None, listen: Endpoint | None, traffic: Traffic, examination: Examination
) -> None:
    if send_to:
        _probe(send_to, examination)
    if listen:
        _listen(listen, traffic, examination)


def _probe(at: Endpoint, examination: Examination) -> None:
    """Sends an empty datagram. A unit transmits nothing for it, but a closed port still refuses it."""
    family, address = resolve(*at, socket.SOCK_DGRAM)[0]
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as sock:
            sock.settimeout(_REFUSAL_PATIENCE_S)
            sock.connect(address)
            sock.send(b"")
            sock.recv(1)
    except TimeoutError:
        pass
    except ConnectionRefusedError:
        examination.note("address", "ok", f"{at.host} answers")
        raise Fault("port", f"nothing takes datagrams on port {at.port}; check the unit's settings") from None
    except OSError as error:
        raise Fault("address", f"{at.host} cannot be reached: {error.strerror}") from None
    examination.note(
        "port", "unsure", f"{at.host} does not refuse port {at.port}; UDP can show no more than that"
    )


def _listen(at: Endpoint, traffic: Traffic, examination: Examination) -> None:
    family, address = resolve(*at, socket.SOCK_DGRAM)[0]
    with socket.socket(family, socket.SOCK_DGRAM) as sock:
        try:
            sock.bind(address)
        except OSError as error:
            if error.errno == errno.EADDRNOTAVAIL:
                raise Fault(
                    "address", f"{at.host} is not this machine's; listen at one that is, or 0.0.0.0"
                ) from None
            hint = "; is a run going on?" if error.errno == errno.EADDRINUSE else ""
            raise Fault("port", f"cannot listen on port {at.port}: {error.strerror}{hint}") from None
        examination.note("port", "ok", f"listening at udp://{at.host}:{at.port}")
        with traffic.listening() as deadline:
            while (left_s := deadline - time.monotonic()) > 0:
                sock.settimeout(left_s)
                try:
                    payload, sender = sock.recvfrom(_LONGEST_DATAGRAM_BYTES)
                except TimeoutError:
                    return
                traffic.add(sender[0], Frame(None, payload))
