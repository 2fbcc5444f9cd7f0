"""Switches and Messages, published on the topics of their entities for any subscriber."""

import json
from collections.abc import Callable

from cotick.simulation.observers import Observer
from cotick.simulation.simulation import Simulation
from cotick_protocol.codec import to_json
from cotick_protocol.frames import Record
from cotick_protocol.outside import MAX_INPUT_BYTES, Notice
from cotick_protocol.topics import Topics


class Announcer(Observer):
    """It holds its packets until `flush`, so that the hosts' next orders can leave first."""

    kinds = frozenset({"resolution", "message"})
    skips_replay = True

    def __init__(self, simulation: Simulation, topics: Topics, publish: Callable[[str, bytes], None]) -> None:
        self._simulation = simulation
        self._topics = topics
        self._publish = publish
        self._outbox: list[tuple[str, bytes]] = []

    def on_records(self, records: list[Record]) -> None:
        for record in records:
            if record.kind == "message":
                self._outbox.append(
                    (self._topics.entity(record.entity, "messages"), _publishable(record.line))
                )
            else:
                self._announce_switch(record.entity, *record.detail)

    def _announce_switch(self, entity: str, old: tuple[str, ...], new: tuple[str, ...]) -> None:
        payload = to_json(Notice(entity=entity, old=old, new=new, time=self._simulation.time))
        self._outbox.append((self._topics.entity(entity, "y_res"), payload))
        network = entity
        while network != "/":
            network = network.rpartition("/")[0] or "/"
            self._outbox.append((self._topics.entity(network, "y_nres"), payload))

    def flush(self) -> None:
        if self._outbox:
            packets, self._outbox = self._outbox, []
            for topic, payload in packets:
                self._publish(topic, payload)


def _publishable(line: bytes) -> bytes:
    """A broker may drop the client that sends it a large packet. The record has the whole content."""
    if len(line) <= MAX_INPUT_BYTES:
        return line
    return to_json({**json.loads(line), "content": None, "content_omitted": True})
