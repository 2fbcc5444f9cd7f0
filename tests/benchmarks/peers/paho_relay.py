"""What bounds a ring: cotick's packets on paho and Mosquitto, with nothing in them and nothing done.

python paho_relay.py GROUPS STEPS

Each step is one packet to all the processes, and one back from each.
"""

import json
import multiprocessing
import socket
import sys
from time import perf_counter

from paho.mqtt.client import CallbackAPIVersion, Client

from cotick.bus.private import private_broker


def joined(broker, topic, on_subscribe, on_message):
    client = Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set(broker.username, broker.password)
    client.on_subscribe, client.on_message = on_subscribe, on_message
    client.connect(broker.host, broker.port)
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.subscribe(topic)
    return client


def follow(broker):
    def answer(client, *_):
        client.publish("up", b"")

    joined(broker, "down", answer, answer).loop_forever()


def lead(broker, groups, steps):
    began_at, moments, answers = perf_counter(), [], 0

    def start_followers(*_):
        for _ in range(groups):
            multiprocessing.get_context("spawn").Process(target=follow, args=(broker,), daemon=True).start()

    def hear(client, *_):
        nonlocal answers
        answers += 1
        if answers % groups == 0:
            moments.append(perf_counter())
            client.publish("down", b"") if len(moments) <= steps else client.disconnect()

    joined(broker, "up", start_followers, hear).loop_forever()
    assert answers == groups * (steps + 1)
    return {
        "name": "paho alone",
        "setup_s": moments[0] - began_at,
        "wall_s": moments[-1] - moments[0],
        "work": steps,
    }


if __name__ == "__main__":
    with private_broker("mosquitto") as private:
        print(json.dumps(lead(private.broker, *map(int, sys.argv[1:]))))
