"""What bounds a large value: cotick's packets on paho and Mosquitto, never put together or looked at.

python paho_bulk.py BYTES STEPS

In each step the middle process asks the source for a value, and sends the sink the value of the step before.
The step ends when it has the new value, and the sink's receipt.
"""

import json
import multiprocessing
import os
import sys
from time import perf_counter

from paho_relay import joined

from cotick.bus.private import private_broker
from cotick_protocol.envelope import CHUNK_BYTES


def source(broker, size):
    packets = [os.urandom(min(CHUNK_BYTES, size - at)) for at in range(0, size, CHUNK_BYTES)]

    def send(client, *_):
        for packet in packets:
            client.publish("up/value", packet)

    joined(broker, "source", send, send).loop_forever()


def sink(broker, size):
    received = 0

    def greet(client, *_):
        client.publish("up/receipt", b"0")

    def hear(client, _, message):
        nonlocal received
        received += len(message.payload)
        if received % size == 0:
            client.publish("up/receipt", b"%d" % received)

    joined(broker, "sink", greet, hear).loop_forever()


def relay(broker, size, steps):
    began_at, moments, packets, receipts = perf_counter(), [], [], []

    def start_others(*_):
        for other in (source, sink):
            multiprocessing.get_context("spawn").Process(
                target=other, args=(broker, size), daemon=True
            ).start()

    def hear(client, _, message):
        (packets if message.topic == "up/value" else receipts).append(message.payload)
        if len(receipts) == len(moments) or sum(map(len, packets)) < size:
            return
        moments.append(perf_counter())
        if len(moments) > steps:
            client.disconnect()
            return
        client.publish("source", b"")
        for packet in packets:
            client.publish("sink", packet)
        packets.clear()

    joined(broker, "up/+", start_others, hear).loop_forever()
    assert int(receipts[-1]) == size * steps
    return {
        "name": "paho alone",
        "setup_s": moments[0] - began_at,
        "wall_s": moments[-1] - moments[0],
        "work": steps,
    }


if __name__ == "__main__":
    with private_broker("mosquitto") as private:
        print(json.dumps(relay(private.broker, *map(int, sys.argv[1:]))))
