"""The page's process under `cotick run --ui`, which hands it a socket, the run's folder and a login."""

import asyncio
import os
import socket
import sys
from pathlib import Path

from cotick.bus.address import Broker
from cotick.errors import BusError
from cotick.monitor.page.feed import Feed
from cotick.monitor.page.listener import TOKEN_VARIABLE, HttpListener
from cotick.monitor.page.server import Server
from cotick.monitor.page.watcher import Watcher
from cotick.runs.folder import RunFolder
from cotick_protocol.topics import Topics

_LOGIN = ("username", "password", "ca_file", "cert_file", "key_file")

login = {name: os.environ[f"COTICK_{name.upper()}"] or None for name in _LOGIN}
folder = RunFolder(Path(sys.argv[2]))
feed = Feed(folder.read_manifest().name, folder)
watcher = Watcher(Broker.parse(os.environ["COTICK_BROKER"], **login), Topics(feed.run), feed)
listener = HttpListener(socket.socket(fileno=int(sys.argv[1])), os.environ[TOKEN_VARIABLE])
try:
    asyncio.run(Server(feed, watcher, listener).serve())
except BusError as error:
    sys.exit(f"the live page has stopped: {error}")
