"""Entities: when a switch happens, and that it loses nothing."""

from dataclasses import replace

import pytest

from cotick import Agent, Atomic, Coupled, Entity, Resolution, Switch, network, resolution
from tests.kernel.harness import everywhere, net, simulate, switch
from tests.kernel.parts import Box, Clock, Ports, Probe, emits, heard, once, sends
from tests.models.tank import Lumped, Row, Tank, Tap, Volume, Water


def two_ways(first, second, base=Entity, **fields):
    class TwoWays(Ports, base):
        @resolution
        def one(self):
            return first()

        @resolution
        def two(self):
            return second()

    return lambda: TwoWays(**fields)


def filled(tank):
    return net("tap.poured tank.inflow", tap=Tap, tank=tank)


def test_active_resolutions_can_be_connected_to_each_other():
    class Linked(Entity):
        seen: tuple = ()

        def connect_resolutions(self):
            if len(self.active) == 2:
                yield self.active["one"].out, self.active["two"].into

        def perceive(self, inputs):
            self.seen = self.active["two"].events if "two" in self.active else ()

    model = net(e=two_ways(Clock, Probe, Linked, period=4))
    outcome = everywhere(model, 4, inputs=[switch(2.5, "e", "one", "two")])
    assert outcome.state["e"]["seen"] == [[3, "tick"], [4, "tick"]]


# The switch


def test_the_tank_loses_no_water_at_any_switch():
    switches = [
        switch(20, "tank", "row"),
        switch(40.5, "tank", "row", "lumped"),
        switch(60, "tank", "lumped"),
    ]
    outcome = everywhere(filled(lambda: Tank(public=Water(50.0))), 100, inputs=switches)
    assert outcome.state["tank"] == {"mode": ["lumped"], "public": {"litres": 150}, "cells": 4}
    assert outcome.trace("resolution", "time", "old", "new") == [
        (20, ["lumped"], ["row"]),
        (40.5, ["row"], ["lumped", "row"]),
        (60, ["lumped", "row"], ["lumped"]),
    ]
    assert all(public["litres"] == 50 + time for time, public in outcome.trace("state", "time", "public"))


def test_the_order_of_a_switch():
    calls = []

    class Noted(Atomic, Resolution[Water]):
        name: str

        def start(self):
            self.note("start")
            self.hold(1)

        def internal(self):
            self.note("internal")

        def publish(self, public):
            self.note("publish")
            return public

        def adopt(self, public):
            self.note("adopt")

        def stop(self):
            self.note("stop")

        def note(self, call):
            calls.append(f"{self.name}.{call}" if self.now == 1 else None)

    entity = two_ways(lambda: Noted(name="old"), lambda: Noted(name="new"), Entity[Water])
    simulate(net(e=entity), 1.5, inputs=[switch(1, "e", "two")], record=False)
    expected = ["old.internal", "old.publish", "old.stop", "new.adopt", "new.start"]
    assert list(filter(None, calls))[:5] == expected


def test_the_last_switch_wins_and_one_to_the_present_mode_is_no_change():
    commands = [(1, "row"), (1, "lumped"), (2, "lumped"), (2, "row"), (3, "row")]
    outcome = everywhere(net(tank=Tank), inputs=[switch(at, "tank", mode) for at, mode in commands])
    assert outcome.trace("resolution", "time", "new") == [(2, ["row"])]


class Overflowing(Tank):
    def select(self, inputs):
        return super().select(inputs) or ("row" if self.public.litres >= 3 else None)


def test_select_runs_again_when_the_public_state_has_changed():
    assert everywhere(filled(Overflowing), 5).trace("resolution", "time", "microstep") == [(3, 0)]


def test_a_second_switch_waits_for_the_next_microstep():
    outcome = everywhere(filled(Overflowing), 5, inputs=[switch(4, "tank", "lumped")])
    changes = outcome.trace("resolution", "time", "microstep", "new")
    assert changes[1:] == [(4, 0, ["lumped"]), (4, 1, ["row"])]
    assert outcome.state["tank"]["public"] == {"litres": 5}


def test_a_notice_reaches_the_other_entities_that_listen_at_the_next_microstep():
    class Executor(Tank):
        def select(self, inputs):
            return next((notice.new for notice in inputs[self.x_res] if notice.entity == "leader"), None)

    class Deaf(Executor):
        listens = False

    outcome = everywhere(net(leader=Tank, follower=Executor, deaf=Deaf), inputs=[switch(1, "leader", "row")])
    assert outcome.trace("resolution", "source", "time", "microstep") == [
        ("leader", 1, 0),
        ("follower", 1, 1),
    ]


def test_a_model_can_send_a_switch():
    model = net("a.out tank.x_res", a=emits(1, Switch("row")), tank=Tank)
    assert everywhere(model).state["tank"]["mode"] == ["row"]


def test_publish_accounts_for_a_partial_step_and_looking_changes_nothing():
    class Leaking(Lumped):
        def publish(self, public):
            return Water(self.litres - self.elapsed)

    model = net(e=two_ways(Leaking, Leaking, Entity[Water], public=Water(10.0)))
    outcomes = [
        everywhere(model, 6, inputs=[switch(2.5, "e", "two")], **settings)
        for settings in ({}, {"record": False}, {"state_period_ns": 10**8})
    ]
    assert outcomes[0].state["e"]["public"] == {"litres": 4}
    assert outcomes[0].final == outcomes[1].final == outcomes[2].final


def test_an_entitys_act_may_replace_the_public_state():
    class Drained(Tank):
        period = 2.5

        def choose(self, view):
            return None if view else "drain"

        def act(self, action, view):
            self.public = replace(self.public, litres=0.0)

    assert everywhere(filled(Drained), 4).state["tank"]["public"] == {"litres": 2}


# What is in flight


class Parting(Ports, Agent):
    period = 1

    def choose(self, view):
        return "speak"

    def act(self, action, view):
        yield self.out("last words")
        yield self.send("probe", "note", "by post", transit_time=5)


@pytest.mark.parametrize(
    "leaving",
    [Parting, net("a.out out", base=Box, a=Parting), net("a.out out", base=Box, a=two_ways(Parting, Probe))],
    ids=["an agent", "in a network", "in a nested entity"],
)
def test_a_leaving_resolutions_outbox_and_delayed_messages_still_go(leaving):
    model = net("e.out probe.into", e=two_ways(leaving, Probe), probe=Probe)
    outcome = everywhere(model, inputs=[switch(1, "e", "two")])
    assert heard(outcome) == [(1, "last words")]
    assert outcome.trace("message", "time", "content") == [(6, "by post")]


@pytest.mark.parametrize(("mode", "then", "taker"), [("one", "two", "\0two\1part"), ("two", "one", "\0one")])
def test_a_message_in_flight_goes_to_the_part_or_to_whatever_stands_for_it(mode, then, taker):
    model = net(a=sends(0, "e/part", transit_time=2), e=two_ways(Probe, net(part=Probe), mode=mode))
    outcome = everywhere(model, inputs=[switch(1, "e", then)])
    assert b'"mail":[[2.0,"a","e/part","hi"]]' in dict(outcome.final)[f"\1e{taker}"]


def test_publish_sees_the_events_on_inner_delayed_connections():
    class Piped(Row):
        def build(self):
            self.connect(self.inflow, self.add("cell", Volume()).inflow, delay=2)

        def publish(self, public):
            cell = self.members["cell"]
            return Water(cell.litres + sum(self.in_transit(cell.inflow)))

    class PipedTank(Tank):
        def row(self):
            return Piped(cells=1)

    outcome = everywhere(filled(lambda: PipedTank(mode="row")), 9, inputs=[switch(5, "tank", "lumped")])
    assert [public["litres"] for public in outcome.trace("state", "public")] == list(range(10))


def test_a_rebuilt_resolution_repeats_neither_draws_nor_message_ids():
    class Dice(once(0, lambda self: self.send("probe", "roll", self.roll))):
        roll: float = 0

        def start(self):
            super().start()
            self.roll = self.random.random()

    switches = [switch(1, "e", "two"), switch(2, "e", "one")]
    outcome = everywhere(net(e=two_ways(Dice, Dice), probe=Probe), inputs=switches)
    assert outcome.trace("message", "sender", "id") == [("e", 1), ("e", 2), ("e", 3)]
    assert len(set(outcome.trace("message", "content"))) == 3


# Entities and coupled models within


class Farm(Row):
    def build(self):
        self.connect(self.inflow, self.add("inner", Overflowing()).inflow)

    def publish(self, public):
        return self.members["inner"].public

    def adopt(self, public):
        self.members["inner"].public = public


class Estate(Tank):
    def row(self):
        return Farm(cells=1)


def test_a_nested_entity_switches_by_itself_and_is_no_placement():
    outcome = everywhere(filled(Estate), 6, inputs=[switch(1.5, "tank", "row"), switch(5, "tank", "lumped")])
    assert outcome.trace("resolution", "source", "time") == [("tank", 1.5), ("tank/inner", 3), ("tank", 5)]
    assert outcome.state["tank"]["public"] == {"litres": 6}
    assert list(outcome.state) == ["tank", "tap"]


def test_a_nested_entitys_resolutions_adopt_what_the_outer_one_gives_it():
    class Shared(Estate):
        @resolution(owns=["litres", "inflow"])
        def lumped(self):
            return Lumped()

    outcome = everywhere(
        filled(lambda: Shared(mode=["lumped", "row"])), 4, inputs=[switch(2.5, "tank", "row")]
    )
    assert outcome.state["tank"]["public"] == {"litres": 4}


def test_a_coupled_model_can_be_a_resolution():
    class Plant(Coupled, Resolution[Water]):
        inflow = Tank.inflow

        @network
        def only(self):
            return Row(cells=2)

        publish = Row.publish

        def adopt(self, public):
            self.members["cell1"].litres = public.litres

    class Planted(Tank):
        def row(self):
            return Plant()

    outcome = everywhere(filled(Planted), 6, inputs=[switch(2, "tank", "row"), switch(4.5, "tank", "lumped")])
    assert outcome.state["tank"]["public"] == {"litres": 6}


def test_with_one_resolution_and_no_public_state_an_entity_is_its_basic_model():
    class Just(Ports, Entity):
        @resolution
        def only(self):
            return Parting()

    bare, held = (
        everywhere(net("a.out e.into", a=lambda: Clock(every=0.5), e=kind, probe=Probe), 8)
        for kind in (Parting, Just)
    )
    assert [entry for entry in held.trace() if entry["kind"] != "state"] == bare.trace()
    assert held.counts == bare.counts


def test_a_leaving_network_reads_the_messages_that_it_has_taken():
    class Filled(Row):
        def operate(self, inputs):
            self.members["cell0"].litres += sum(message.content for message in inputs.messages)

    class FilledTank(Tank):
        def row(self):
            return Filled(cells=1)

    model = net(a=sends(1, "tank", content=7), tank=lambda: FilledTank(mode="row"))
    # Through the top network, the switch comes one microstep after the message.
    outcome = everywhere(model, 2, inputs=[switch(1, "/", "tank.lumped")])
    assert outcome.state["tank"]["mode"] == ["lumped"]
    assert outcome.state["tank"]["public"] == {"litres": 7}
