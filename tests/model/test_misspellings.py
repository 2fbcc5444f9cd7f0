"""A name that is nearly right draws a warning, and one that is merely similar does not."""

import pytest

import cotick
from cotick import Atomic, Coupled, Entity, Input, Network, Output, network, resolution


def nothing(self):
    pass


@pytest.mark.parametrize(
    ("base", "written", "meant"),
    [(Atomic, "internl", "internal"), (Atomic, "outputs", "output"), (Network, "on_swich", "on_switch")],
)
def test_a_method_that_is_nearly_a_hook(base, written, meant, caplog):
    type("Odd", (base,), {written: nothing})
    assert caplog.messages == [f"cotick never calls Odd.{written}; did you mean {meant!r}?"]


@pytest.mark.parametrize("names", [["restart"], ["_output"], ["output", "outputs"], ["internal"]])
def test_a_helper_may_resemble_a_hook(names, caplog):
    type("Odd", (Atomic,), dict.fromkeys(names, nothing))
    assert caplog.messages == []


def test_a_resolution_may_be_named_like_a_hook(caplog):
    type("Odd", (Entity,), {"generated": resolution(lambda self: Atomic())})
    assert caplog.messages == []


def hives(outer, mark, inner, ports):
    pot = type("Pot", (inner,), ports)
    hive = type("Hive", (outer,), {"nectar": Input[float](), "pot": mark(lambda self: pot())})

    class Apiary(Network):
        def build(self):
            for name in "ab":
                self.add(name, hive())

    return Apiary()


@pytest.mark.parametrize(
    "kinds", [(Entity, resolution, Atomic), (Entity, resolution, Network), (Coupled, network, Network)]
)
def test_a_port_that_nearly_joins_is_named_once(kinds, caplog):
    cotick.run(hives(*kinds, {"nektar": Input[float]()}), until=1)
    assert caplog.messages == ["Pot.nektar matches no port of Hive; did you mean 'nectar'?"]


@pytest.mark.parametrize(
    "ports", [{}, {"pollen": Input}, {"nektar": Output}, {"nectar": Input, "nectars": Input}]
)
def test_a_resolution_may_lack_a_port_or_have_one_of_its_own(ports, caplog):
    declared = {name: kind[float]() for name, kind in ports.items()}
    cotick.run(hives(Entity, resolution, Atomic, declared), until=1)
    assert caplog.messages == []
