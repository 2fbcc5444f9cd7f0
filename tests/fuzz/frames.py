"""Fuzzes what comes off the bus: `python -m tests.fuzz.frames [libFuzzer's options] [CORPUS]`.

An input is a byte that chooses a door, a byte that chooses a moment of the run, and a payload. Some
doors wrap the payload in the very envelope that is awaited, which chance alone would never find.
"""

import contextlib
import logging
import shutil

from tests.fuzz.driver import fuzz, instrumented

with instrumented(__name__):
    from cotick.errors import RunError
    from cotick.scenario import load_scenario
    from cotick_protocol.codec import CodecError, pack, unpack
    from cotick_protocol.envelope import Kind, open_envelope
    from tests.guards.bad import WRONG_INPUT, envelope
    from tests.guards.bench import DEPOT, TOPICS, Bench, chained, undisturbed

SCENARIO = load_scenario(str(DEPOT))
MOMENTS = 24
ODD_VALUES = [
    *(None, True, 0, 1, 7, -1, 2**64 - 1, -(2**63), 10**400, 1e-300, 1e12, 1e308, float("nan")),
    *(
        "",
        "*",
        "/",
        "#",
        ".",
        "store",
        "store/*",
        "store.fine",
        "fine",
        "depot-delivery",
        "inf",
        b"",
        b"\x90",
    ),
    *((), {}, ((),), (0, 0), (10**400, 0), ("mill",), {"": b""}, {"mill": None}, {"kind": "Shift"}),
]
UP, DOWN = TOPICS.from_host("mill"), TOPICS.to_host("mill")


def on(topic):
    return lambda bench, payload: (topic, payload)


def as_name(template, packet):
    return lambda bench, name: (TOPICS.base + template.format(name.decode(errors="replace")), packet)


def as_awaited_body(leaf):
    def forge(bench, payload):
        topic, packet = next((sent for sent in bench.queue if sent[0].endswith(leaf)), (UP, envelope()))
        return topic, pack(open_envelope(packet)._replace(body=payload))

    return forge


def joining(bench, payload):
    return TOPICS.from_host("new"), envelope(kind=Kind.PRESENCE, body=payload)


DOORS = {
    "up": on(UP),
    "down": on(DOWN),
    "beacon": on(TOPICS.beacon),
    "joining": joining,
    "control": on(TOPICS.control),
    "inbox": on(TOPICS.entity("yard/clerk", "inbox")),
    "x_res": on(TOPICS.entity("store", "x_res")),
    "x_nres": on(TOPICS.entity("/", "x_nres")),
    "entity's name": as_name("entity/{}/inbox", b'{"type": "note"}'),
    "host's name": as_name("host/{}/up", envelope(version=2, kind=Kind.PRESENCE)),
    "report": as_awaited_body("/up"),
    "orders": as_awaited_body("/down"),
}
# A party to the run can make it fail, with a reason. Nobody else can make anything raise.
PARTIES = ("report", "orders")

_waiting = {}  # by moment: a run that has set aside all it was sent, and so can serve the next input


def try_one(folder, data):
    number, moment = data[:2].ljust(2, b"\0")
    door, moment = list(DOORS)[number % len(DOORS)], moment % MOMENTS
    bench = _waiting.pop((folder, moment), None) or run_until(folder / f"run{moment}", moment)
    bench.now += 0.001  # keeps within the rate of input
    with contextlib.suppress(*[RunError] * (door in PARTIES)):
        if is_set_aside(bench, *DOORS[door](bench, data[2:])):
            bench.published.clear()
            _waiting[folder, moment] = bench
            return
        for _ in range(10):
            bench.steps(min(1, len(bench.queue)))
        bench.coordinator.status()
    bench.controller.close()


def close_runs():
    while _waiting:
        _waiting.popitem()[1].controller.close()


def run_until(folder, moment):
    shutil.rmtree(folder, ignore_errors=True)
    bench = Bench(folder, scenario=SCENARIO)
    bench.steps(moment)
    return bench


def is_set_aside(bench, topic, packet):
    def traces():
        return bench.refused.total(), [host.heartbeat() for host in bench.hosts.values()]

    before, queued = traces(), len(bench.queue)
    for name, host in bench.hosts.items():
        if topic in (TOPICS.to_host(name), TOPICS.beacon):
            host.receive(topic, packet)
    if not topic.endswith("/down"):
        bench.coordinator.receive(topic, packet)
    return traces() != before and len(bench.queue) == queued


def seeds(folder):
    def seed(door, payload, moment=9):
        return bytes([list(DOORS).index(door), moment]) + payload

    # Packets are delivered in the order of their sending, so each body is tried at its own moment.
    for moment, (topic, packet) in enumerate(undisturbed(folder / "undisturbed")[1][:MOMENTS]):
        if topic in (UP, DOWN):
            yield seed("up" if topic == UP else "down", packet.replace(b"this-", b"that-"), moment)
            yield seed("report" if topic == UP else "orders", open_envelope(packet).body, moment)
    for leaf, payload, _ in WRONG_INPUT.values():
        yield seed(leaf.rpartition("/")[2], payload[:1000])
    beacon = envelope(kind=Kind.BEACON, body=pack([0.0]))
    yield from (seed("beacon", beacon), seed("orders", chained()))
    yield from (seed("entity's name", b"yard.clerk"), seed("host's name", b"new"))
    yield (seed("joining", pack([1, ["yard"], {"cotick": "0"}, None, 0])))
    yield from (seed("x_res", pack(["coarse", "fine"])), seed("x_nres", b'{"mode": "store.fine"}'))
    yield seed("inbox", pack([1, "me", "/*", "depot-delivery", {"crates": 1}, 0.0, 2.5, 0.5]))
    yield seed("control", pack({"command": "switch", "id": "1", "entity": "store", "mode": ["fine"]}))


def vary(data, source):
    def varied(value):
        if source.random() < 0.85:
            if isinstance(value, tuple) and value:
                at = source.randrange(len(value))
                return (*value[:at], varied(value[at]), *value[at + 1 :])
            if isinstance(value, dict) and value:
                key = source.choice(list(value))
                return {**value, key: varied(value[key])}
            if isinstance(value, bytes):
                with contextlib.suppress(CodecError):
                    return pack(varied(unpack(value)))
        return source.choice(ODD_VALUES)

    with contextlib.suppress(ValueError, TypeError):  # it is not msgpack, or not plain data
        return data[:2] + pack(varied(unpack(data[2:])))


if __name__ == "__main__":
    logging.getLogger("cotick").addHandler(logging.NullHandler())
    fuzz(try_one, seeds, vary)
