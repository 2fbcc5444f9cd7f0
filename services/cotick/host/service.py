"""A host on the bus, from joining until it is dismissed."""

import asyncio
import gc
import logging
import os
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from cotick.bus.address import Broker
from cotick.bus.link import Link
from cotick.errors import RunError
from cotick.host.machine import Host
from cotick.host.supplied import LonePartition, SupplierHost, declaration_of
from cotick.kernel.partition import Partition
from cotick.scenario import Scenario
from cotick.scenario.fingerprint import fingerprint
from cotick.values.files import Project
from cotick_protocol.frames import Dismissal, Presence, Setup
from cotick_protocol.topics import Topics

log = logging.getLogger(__name__)

_TICK_S: Final = 0.5
_REMIND_AFTER_S: Final = 5.0


class Work(NamedTuple):
    """What a host brings to a run."""

    project: Project
    presence: Presence
    build: Callable[[Setup], Partition]
    host_class: type[Host] = Host


def hosting(scenario: Scenario, claims: Sequence[str]) -> Work:
    """Entities of a scenario. With no claims, it is a spare host."""

    def build(setup: Setup) -> Partition:
        return scenario.with_overrides_off_the_bus(setup.overrides).build(setup.settings).partition

    presence = Presence(os.getpid(), tuple(claims), fingerprint(scenario), takes_bundles=True)
    return Work(scenario.project, presence, build)


def supplying(model: Scenario, name: str, connections: Sequence[tuple[str, str]] | None = None) -> Work:
    """One model, for an entity that the scenario declares. With `connections`, it is a joiner."""

    def build(setup: Setup) -> Partition:
        return LonePartition(name, model.top_model(), setup.settings)

    presence = Presence(os.getpid(), (name,), {}, declaration=declaration_of(model, name))
    if connections is not None:
        presence = presence._replace(connections=tuple(connections))
    return Work(model.project, presence, build, SupplierHost)


async def serve(
    work: Work,
    name: str,
    broker: Broker,
    topics: Topics,
    patience_s: float | None,
    watch: Callable[[Host, Link], None] = lambda host, link: None,
) -> Dismissal:
    """`patience_s` is how long the broker or the coordinator may be absent."""

    def on_packet(topic: str, payload: bytes) -> None:
        with work.project.entered():
            host.receive(topic, payload)
        if host.dismissal:
            dismissed.set()

    # What has been loaded stays until the process ends. Collecting it then would hold up the launcher.
    gc.freeze()
    dismissed = asyncio.Event()
    incarnation = secrets.token_hex(8)
    bundles = [topics.to_hosts] if work.presence.takes_bundles else []
    host = work.host_class(
        name,
        work.presence,
        work.build,
        topics=topics,
        incarnation=incarnation,
        publish=lambda topic, payload: link.publish(topic, payload),
        clock=time.monotonic,
    )
    link: Link = Link(
        broker,
        client_id=f"cotick{secrets.token_hex(8)}",
        subscriptions=[topics.to_host(name), *bundles, topics.beacon],
        on_packet=on_packet,
        on_connect=lambda: link.publish(*host.heartbeat()),
        heartbeat=lambda: [host.heartbeat()],
        expects_packet=lambda: not host.dismissal,
        will=host.farewell(),
    )
    host.set_aside_by_link = lambda: link.retained + link.dropped
    watch(host, link)
    await link.open(patience_s)
    endings = (dismissed.wait(), link.failure(), _watch_coordinator(host, topics.run, patience_s))
    tasks = [asyncio.create_task(ending) for ending in endings]
    try:
        finished, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if not host.dismissal:
            finished.pop().result()
        assert host.dismissal
        return host.dismissal
    finally:
        for task in tasks:
            task.cancel()
        with work.project.entered():
            host.release()
        link.publish(*host.farewell())
        await link.close()


async def _watch_coordinator(host: Host, run: str, patience_s: float | None) -> None:
    heard, heard_at, reminded = host.heard, time.monotonic(), False
    while True:
        await asyncio.sleep(_TICK_S)
        silence_s = time.monotonic() - heard_at
        if host.heard != heard:
            heard, heard_at, reminded = host.heard, time.monotonic(), False
        elif patience_s and silence_s > patience_s:
            raise RunError(f"no coordinator of run {run!r} has been heard for {patience_s:g} s")
        elif silence_s > _REMIND_AFTER_S and not reminded:
            reminded = True
            log.warning("host %s is waiting for the coordinator of run %r", host.name, run)
