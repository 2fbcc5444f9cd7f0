"""The page's process under `cotick run --ui`, which hands it a listening socket and the broker's login."""

import asyncio
import os
import socket
import sys

from cotick.bus.address import Broker
from cotick.errors import BusError
from cotick.monitor.page.listener import TOKEN_VARIABLE, HttpListener
from cotick.monitor.page.server import Server
from cotick.monitor.page.watcher import Watcher
from cotick_protocol.topics import Topics

_LOGIN = ("username", "password", "ca_file", "cert_file", "key_file")

login = {name: os.environ[f"COTICK_{name.upper()}"] or None for name in _LOGIN}
watcher = Watcher(Broker.parse(os.environ["COTICK_BROKER"], **login), Topics(os.environ["COTICK_RUN"]))
listener = HttpListener(socket.socket(fileno=int(sys.argv[1])), os.environ[TOKEN_VARIABLE])
try:
    asyncio.run(Server(watcher, listener).serve_until_told(patience_s=None))
except BusError as error:
    sys.exit(f"the live page has stopped: {error}")
