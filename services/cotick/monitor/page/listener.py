"""Where the page is served, and the token that it asks for."""

import ipaddress
import logging
import os
import secrets
import socket
from typing import Final, NamedTuple, Self
from urllib.parse import urlencode

from cotick.bus.address import bracketed
from cotick.errors import InputError

log = logging.getLogger(__name__)

TOKEN_VARIABLE: Final = "COTICK_UI_TOKEN"
LAST_NEWS_S: Final = 15.0  # how long a server that is told to end may go on, for the pages that are open
_SHORTEST_TOKEN: Final = 16


class HttpListener(NamedTuple):
    """It is opened before the run starts, so that a port in use is an input error and not a failed run."""

    socket: socket.socket
    token: str  # needed on loopback too, which every user of the machine can reach

    @classmethod
    def open(cls, host: str, port: int) -> Self:
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if token and len(token) < _SHORTEST_TOKEN:
            raise InputError(f"{TOKEN_VARIABLE} must have at least {_SHORTEST_TOKEN} characters")
        try:
            listener = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except (OSError, OverflowError) as error:
            raise InputError(
                f"cannot serve the page on {host}, port {port}: {error}; try another --ui-host or --ui-port"
            ) from None
        return cls(listener, token or secrets.token_urlsafe())

    def announce(self) -> None:
        log.warning("The live page is at %s", self.url)  # the user needs this at any log level

    @property
    def url(self) -> str:
        """The address, with the token unless the user chose it, since the URL is logged."""
        host, port, *_ = self.socket.getsockname()
        if ipaddress.ip_address(host).is_unspecified:
            host = socket.gethostname()
        own = os.environ.get(TOKEN_VARIABLE, "").strip()
        query = f"?token=${TOKEN_VARIABLE}" if own else f"?{urlencode({'token': self.token})}"
        return f"http://{bracketed(host)}:{port}/{query}"
