"""Which of an entity's active resolutions owns a field, a port or a message."""

from dataclasses import dataclass

import pytest

from cotick import Atomic, Entity, Resolution, resolution
from cotick.kernel.outside import OutsideEvent
from tests.kernel.harness import everywhere, net, simulate, switch
from tests.kernel.parts import Ports, Probe, emits, heard, sends
from tests.models.tank import Lumped, Tank


@dataclass(frozen=True)
class Ledger:
    by_coarse: tuple = ()
    by_fine: tuple = ()


class Clerk(Ports, Atomic, Resolution[Ledger]):
    """Writes what it is given, signed, into both fields; so the public state shows who owns which."""

    name: str
    ledger: Ledger = Ledger()

    def external(self, elapsed, inputs):
        given = [*inputs[self.into], *(message.receiver for message in inputs.messages)]
        entries = tuple(f"{self.name}:{item}" for item in given)
        self.ledger = Ledger(self.ledger.by_coarse + entries, self.ledger.by_fine + entries)
        self.hold(0)

    def output(self):
        yield self.out(self.name)

    def publish(self, public):
        return self.ledger

    def adopt(self, public):
        self.ledger = public


def office(coarse_owns=(), fine_owns=(), mode=("coarse", "fine")):
    class Office(Ports, Entity[Ledger]):
        @resolution(owns=coarse_owns)
        def coarse(self):
            return Clerk(name="coarse")

        @resolution(owns=fine_owns)
        def fine(self):
            return Clerk(name="fine")

    return lambda: Office(mode=mode)


def given_x(entity, **options):
    model = net("a.out e.into", "e.out probe.into", a=emits(1, "x"), e=entity, probe=Probe)
    outcome = everywhere(model, **options)
    return list(outcome.state["e"]["public"].values()), [value for _, value in heard(outcome)]


def test_a_lone_resolution_owns_everything_whoever_claims_it():
    entity = office(fine_owns=["by_fine", "into", "out"], mode="coarse")
    assert given_x(entity) == ([["coarse:x"], ["coarse:x"]], ["coarse"])


def test_what_nobody_claims_belongs_to_the_finest():
    assert given_x(office()) == ([["fine:x"], ["fine:x"]], ["fine"])


def test_a_claim_takes_a_field_or_an_output_and_an_unclaimed_input_goes_to_all():
    assert given_x(office(["by_coarse", "out"])) == ([["coarse:x"], ["fine:x"]], ["coarse"])


def test_a_claimed_input_goes_to_its_owner_alone():
    assert given_x(office(["by_coarse", "into"])) == ([["coarse:x"], []], [])


def test_two_may_claim_one_port():
    assert given_x(office("out", "out"))[1] == ["coarse", "fine"]


@pytest.mark.parametrize(("claims", "taken"), [([], [[], ["fine:e"]]), (["messages"], [["coarse:e"], []])])
def test_a_message_goes_to_one_resolution(claims, taken):
    outcome = everywhere(net(a=sends(1, "e"), e=office(["by_coarse", *claims])))
    assert list(outcome.state["e"]["public"].values()) == taken


def test_a_resolution_adopts_again_only_when_anothers_field_has_changed():
    adoptions = []

    class Noted(Lumped):
        name: str

        def adopt(self, public):
            adoptions.append((self.name, self.now, public.litres))
            super().adopt(public)

    class Twin(Tank):
        def lumped(self):
            return Noted(name="follower")

        def row(self):
            return Noted(name="owner")

    pour = [(at, OutsideEvent("tank", "inflow", litres)) for at, litres in [(1, 5), (2, 0), (3, 1)]]
    simulate(net(tank=lambda: Twin(mode={"row", "lumped"})), inputs=pour)
    assert adoptions == [("follower", 0, 0), ("owner", 0, 0), ("follower", 1, 5), ("follower", 3, 6)]


def test_the_resolution_entered_gets_the_input_that_came_with_the_switch():
    assert given_x(office(mode="coarse"), inputs=[switch(1, "e", "fine")])[0] == [["fine:x"], ["fine:x"]]
