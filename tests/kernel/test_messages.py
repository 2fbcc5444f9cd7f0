"""The Message tuple: when it arrives, where, and what the channel may do to it."""

from dataclasses import dataclass

import pytest

from cotick import Message, Network, message_type
from cotick.kernel.outside import OutsideMessage
from tests.kernel.harness import everywhere, failure, net, simulate
from tests.kernel.parts import Probe, mail, once, sends


@message_type("position report")
@dataclass(frozen=True)
class Position:
    xy: tuple[float, float]


class Slow(Network):
    def carry(self, message):
        yield message._replace(transit_time=message.transit_time + 1)


def test_the_record_has_all_eight_fields_at_delivery():
    brake = once(60, lambda self: self.send("car25", "car2car", "emergency brake", 3, id=1086))
    [entry] = everywhere(net(car30=brake, car25=Probe)).trace("message")
    assert entry["time"] == 63
    assert [entry[name] for name in Message._fields] == [
        1086, "car30", "car25", "car2car", "emergency brake", 60, 60, 3
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("transit_time", "valid_time", "arrival"),
    [(0, None, 0.1), (0.2, None, 0.3), (1, 5, 5), (5, 1, 5.1), (0, 0, 0.1)],
)
def test_delivery_is_at_the_later_of_arrival_and_valid_time(transit_time, valid_time, arrival):
    model = net(a=sends(0.1, "probe", transit_time=transit_time, valid_time=valid_time), probe=Probe)
    assert mail(everywhere(model)) == [(arrival, "a", "probe", "hi")]


def test_ids_count_for_each_sender_however_often_output_is_called():
    model = net(a=sends(2, "b", "b"), b=sends(1, "a"))  # b's message voids a's promise
    assert everywhere(model).trace("message", "sender", "id") == [("b", 1), ("a", 1), ("a", 2)]


@pytest.mark.parametrize(
    ("address", "receiver"),
    [("x", "in/x"), ("/x", "x"), ("y", "y"), ("in/x", "in/x"), ("far/x", "far/x"), ("a", "in/a")],
)
def test_an_address_is_looked_up_from_the_senders_network_outwards(address, receiver):
    model = net(x=Probe, y=Probe, far=net(x=Probe), **{"in": net(a=sends(1, address), x=Probe)})
    outcome = everywhere(model)
    assert mail(outcome, receiver) == [(1, "in/a", receiver, "hi")]
    assert outcome.counts.delivered == 1


@pytest.mark.parametrize(
    ("address", "receivers"),
    [("*", ["team/b", "team/sub/c"]), ("/*", ["other", "team/b", "team/sub/c"]), ("sub/*", ["team/sub/c"])],
)
def test_a_broadcast_reaches_all_of_a_network_but_the_sender(address, receivers):
    outcome = everywhere(net(other=Probe, team=net(a=sends(1, address), b=Probe, sub=net(c=Probe))))
    assert sorted(outcome.trace("message", "receiver")) == receivers
    assert [path for path, state in outcome.state.items() if state["mail"]] == receivers


def test_a_network_takes_its_own_messages_when_the_instant_ends():
    class ControlApi(Network):
        period = None

        def operate(self, inputs):
            yield self.send("a", "receipt", [message.sender for message in inputs.messages])

    outcome = everywhere(net(base=ControlApi, a=sends(0.5, "."), b=sends(0.5, "/")))
    assert mail(outcome, "a") == [(0.5, "/", "a", ["a", "b"])]


@pytest.mark.parametrize("address", ["nobody", "probe/part", "inner/nobody", "inner", ".", ""])
def test_what_nobody_can_take_is_recorded_and_counted(address):
    outcome = everywhere(net(a=sends(1, address, transit_time=1), probe=Probe, inner=net(b=Probe)))
    assert outcome.trace("undeliverable", "time", "sender") == [(2, "a")]
    assert (outcome.counts.undeliverable, outcome.counts.delivered) == (1, 0)


def test_only_the_lowest_network_that_holds_both_ends_carries_a_message():
    class Slower(Network):
        def carry(self, message):
            yield message._replace(transit_time=message.transit_time + 10)

    model = net(base=Slower, inner=net(base=Slow, a=sends(0, "near", "far"), near=Probe), far=Probe)
    assert everywhere(model).trace("message", "receiver", "time") == [("inner/near", 1), ("far", 10)]


def test_a_channel_can_copy_redirect_and_drop():
    class Fickle(Network):
        def carry(self, message):
            if message.receiver == "probe":
                yield message._replace(content=["first"])
                yield message._replace(content="second")
                yield message._replace(receiver="spy")

    outcome = everywhere(net(base=Fickle, a=sends(1, "probe", "spy"), probe=Probe, spy=Probe))
    assert [content for *_, content in mail(outcome)] == [["first"], "second"]
    assert (len(mail(outcome, "spy")), outcome.counts.dropped) == (1, 1)


def test_a_channels_draws_depend_on_the_message_and_its_receiver_alone():
    class Lossy(Network):
        def carry(self, message):
            if self.random.random() < 0.5:
                yield message

    def reached(run, seed, **others):
        probes = {f"p{i}": Probe for i in range(20)}
        outcome = run(net(base=Lossy, **others, z=sends(1, "*"), **probes), seed=seed)
        return [name for name in probes if any(entry[1] == "z" for entry in mail(outcome, name))]

    assert 3 < len(reached(everywhere, 1)) < 17
    assert reached(simulate, 1, a=sends(1, "*")) == reached(simulate, 1) != reached(simulate, 2)


def test_min_transit_time_is_held_against_what_leaves_the_channel():
    model = net(base=Slow, a=sends(1, "probe"), probe=Probe)
    assert mail(everywhere(lambda: model(min_transit_time=1)))[0][0] == 2
    assert failure(lambda: model(min_transit_time=1.5)) == (
        "a failed at 1 s: a message to probe takes 1.0 s, less than its network's min_transit_time of 1.5 s"
    )


class Inspector(Probe):
    def external(self, elapsed, inputs):
        self.mail += tuple(repr(message.content) for message in inputs.messages)


@pytest.mark.parametrize(
    ("make", "arrives_as"),
    [
        (lambda self: self.send("b", "any", [1, {"k": {3, 2}}]), "[1, {'k': {2, 3}}]"),
        (lambda self: self.send("b", "any")._replace(content=[1]), "[1]"),
        (lambda self: self.send("b", "any", -(10**30)), repr(-(10**30))),
        (lambda self: self.send("b", "position report", Position([1, 2])), "Position(xy=(1.0, 2.0))"),
        (lambda self: self.send("b", "position report", {"xy": [1, 2]}), "Position(xy=(1.0, 2.0))"),
    ],
)
def test_content_is_the_same_on_both_sides_of_the_bus(make, arrives_as):
    assert everywhere(net(a=once(1, make), b=Inspector)).state["b"]["mail"] == [arrives_as]


def test_receivers_do_not_share_content():
    class Scribbler(Probe):
        def external(self, elapsed, inputs):
            self.mail = tuple(inputs.messages[0].content)
            inputs.messages[0].content[self.path] = "was here"

    def to_both(self):
        message = self.send("b", "any", {})
        return [message, message._replace(receiver="c")]

    for sender in (once(1, to_both), sends(1, "*", content={})):
        state = everywhere(net(a=sender, b=Scribbler, c=Scribbler)).state
        assert state["b"]["mail"] == state["c"]["mail"] == []


def test_a_message_from_outside_passes_no_channel():
    model = net(base=Slow, a=sends(1, "probe"), probe=Probe)
    outcome = everywhere(model, inputs=[(2, OutsideMessage("probe", "note", "hello"))])
    assert mail(outcome) == [(2, "a", "probe", "hi"), (2, "outside", "probe", "hello")]
