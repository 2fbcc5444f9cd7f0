"""/metrics, /healthz and /readyz, served by their own threads so that they answer during a long step.

prometheus-client's server is not used. It answers every path with 200, waits for ever on a silent client, and
logs a traceback when a client resets its connection.
"""

import contextlib
import logging
import socket
import socketserver
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, Final

from cotick.bus.address import bracketed
from cotick.errors import InputError
from cotick.monitor.exposition import Exposition

log = logging.getLogger(__name__)

_METRICS_TYPE: Final = "text/plain; version=0.0.4; charset=utf-8"


class Endpoint(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, exposition: Exposition, host: str, port: int) -> None:
        """Serves until it is shut down, or the process ends. Port 0 is any free one."""
        self.exposition = exposition
        if not 0 <= port <= 65535:
            raise InputError(f"--metrics-port is a number from 0 to 65535, not {port}")
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host, port), _Request)
        except (OSError, TypeError) as error:  # the latter, for a name that cannot be encoded
            raise InputError(
                f"cannot serve metrics on {host!r}, port {port}: {getattr(error, 'strerror', error)}; "
                "check --metrics-host and --metrics-port"
            ) from None
        self.url = f"http://{bracketed(host)}:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, name="cotick-metrics", daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.warning("cannot answer a request for metrics", exc_info=True)


class _Request(BaseHTTPRequestHandler):
    server: Endpoint
    timeout = 10.0

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        exposition = self.server.exposition
        match self.path.partition("?")[0]:
            case "/metrics":
                self._answer(HTTPStatus.OK, exposition.text(), _METRICS_TYPE)
            case "/healthz":
                self._answer(HTTPStatus.OK, b"alive\n")
            case "/readyz" if exposition.source and exposition.source.ready:
                self._answer(HTTPStatus.OK, b"ready\n")
            case "/readyz":
                self._answer(HTTPStatus.SERVICE_UNAVAILABLE, b"not connected to the broker\n")
            case _:
                self._answer(HTTPStatus.NOT_FOUND, b"there are /metrics, /healthz and /readyz\n")

    def _answer(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Requests are not logged, because probes come every few seconds."""
