"""A mode that a user holds, in every placement and through checkpoints."""

import json

import pytest

from cotick import Switch, Threshold
from cotick.kernel.outside import OutsideEvent
from cotick.kernel.state import CAUSE
from cotick.kernel.switch_controller import HOLD
from tests.kernel.harness import EACH, Run
from tests.monitor.page.depot import Depot, Store


class Noting(Run):
    causes = ()

    def _keep(self, records):
        super()._keep(records)
        self.causes += tuple(json.loads(record.line) for record in records if record.kind == CAUSE)


def hold(mode, path="store"):
    return OutsideEvent(path, HOLD, mode)


def switch(mode, path="store"):
    return OutsideEvent(path, None, Switch(mode))


def story(run):
    run.advance()
    return [(one["time"], *one["mode"], one["by"], one["held"]) for one in run.causes]


@pytest.mark.parametrize("hosts", [None, EACH])
def test_a_hold_outlasts_the_controller_a_script_and_a_checkpoint(hosts):
    inputs = [(2, hold("boxes")), (9, switch("shelves")), (30, hold(""))]
    run = Noting(Depot, 40, hosts=hosts, inputs=inputs).advance(5).move_to(["other"])
    assert story(run) == [(2, "boxes", "hand", True), (30, "shelves", "controller", False)]
    assert run.finish() == Run(Depot, 40, inputs=inputs).finish()


def test_a_plain_switch_is_not_held():
    run = Noting(Depot, 9, inputs=[(2.5, switch("boxes"))])
    assert story(run) == [(2.5, "boxes", "outside", False), (3, "shelves", "controller", False)]


def with_store(store):
    return type("Site", (Depot,), {"build": lambda self: self.add("store", store) and None})


@pytest.mark.parametrize(
    ("switching", "asked", "mode"),
    [
        (None, [], "boxes"),
        (None, [(3, switch("shelves"))], "shelves"),
        (Threshold(field="cold.power_kw", above=100, below=-1, high="boxes", low="shelves"), [], "shelves"),
    ],
)
def test_a_release_goes_to_the_mode_that_would_be_there_without_the_hold(switching, asked, mode):
    inputs = [(2, hold("boxes")), *asked, (4, hold(""))]
    time, last, _, held = story(Noting(with_store(Store(switching=switching)), 5, inputs=inputs))[-1]
    assert (time, last, held) == (4, mode, False)


class Wary(Store):
    def select(self, inputs):
        wanted = super().select(inputs)
        return "shelves" if self.public.cold.power_kw > 50 else wanted


def test_select_can_end_a_hold_and_the_reason_is_kept():
    run = Noting(with_store(Wary()), 30, inputs=[(2, hold("boxes"))])
    assert story(run) == [(2, "boxes", "hand", True), (7, "shelves", "select", False)]
    assert (run.causes[1]["refused"], run.causes[1]["reason"]) == (["boxes"], "Wary.select chooses shelves")


@pytest.mark.parametrize("hosts", [None, EACH])
def test_reporting_the_fields_changes_no_result(hosts):
    assert Run(Depot, 30, hosts=hosts, fields=True).finish() == Run(Depot, 30).finish()
