"""A model in another language, as the coordinator's partition meets it: raw output in, posts out."""

import json

import pytest

from cotick import Agent, RunError
from cotick.kernel.partition import Partition
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.state import REPORTED, Parcel
from cotick.kernel.time_manager import TimeManager
from cotick.model.foreign import foreign_class
from cotick.simulation.simulation import run_alone
from cotick_protocol.codec import pack, unpack
from cotick_protocol.frames import Declaration, Report, Settings, Setup
from tests.kernel.harness import net

Box = foreign_class(Declaration({"into": "float"}, {"out": "float"}, {}, (), {}, False))
Pair = net("a.out b.into", a=Box, b=Box, native=Agent)


def first_step(emissions, path="a"):
    """What each host is sent, and what is recorded, when the host of `a` promises this for 1 s."""
    records = []
    time_manager = TimeManager(Partition(Pair(), Settings()), None, records.extend)
    starting = time_manager.start(Setup(Settings(), (), {name: name for name in ("a", "b", "native")}))
    promise = {COORDINATOR: pack([[Parcel.OUTPUT, [], path, None, emissions]])}
    with pytest.raises(StopIteration):
        starting.send(dict.fromkeys(next(starting), Report()) | {"a": Report((10**9, 0), promise)})
    step = time_manager.make(time_manager.plan())
    grants = next(step)
    with pytest.raises(StopIteration):
        step.send(dict.fromkeys(grants, Report()))
    parcels = {host: [one for post in grant.posts for one in unpack(post)] for host, grant in grants.items()}
    return parcels, [json.loads(record.line) for record in records if record.kind != REPORTED]


def test_an_event_takes_its_ports_type_and_is_routed_and_recorded():
    parcels, [entry] = first_step([["out", 3]])
    [(kind, _, path, port, value)] = parcels["b"]
    assert (kind, path, port, repr(value)) == (Parcel.EVENT, "b", "into", "3.0")
    assert (entry["time"], entry["source"], entry["port"], entry["value"]) == (1, "a", "out", 3)


def test_a_message_is_completed_and_its_delivery_recorded():
    parcels, [entry] = first_step([{"receiver": "b", "type": "hello", "content": [1], "transit_time": None}])
    assert parcels["b"][0][4] == (entry["id"], "a", "b", "hello", (1,), 1.0, 1.0, 0.0)
    assert (entry["kind"], entry["receiver"]) == ("message", "b")


def test_a_broadcast_does_not_come_back_to_its_sender():
    parcels, _ = first_step([{"receiver": "*", "type": "hello"}])
    assert parcels["native"] and not parcels["a"]


@pytest.mark.parametrize(
    ("emissions", "complaint"),
    [
        ([["otu", 1]], "no output 'otu'; .*'out'"),
        ([["into", 1]], "no output 'into'"),
        ([["out", "warm"]], "warm"),
        (["out", 1], r"'out', which is neither \[port, value\]"),
        ([["out", 1, 2]], "neither"),
        (None, "must be an array"),
        ([{"reciever": "b", "type": "x"}], "did you mean 'receiver'"),
        ([{"receiver": "b"}], "needs a `receiver` and a `type`"),
        ([{"receiver": 7, "type": "x"}], "are text"),
        ([{"receiver": "b", "type": "x", "transit_time": "soon"}], "transit_time is a number"),
        ([{"receiver": "b", "type": "x", "transit_time": -1}], "-1"),
    ],
)
def test_bad_output_fails_the_run_by_name(emissions, complaint):
    with pytest.raises(RunError, match=complaint) as caught:
        first_step(emissions)
    assert caught.value.failure.model == "a"


def test_a_python_model_cannot_be_spoken_for():
    with pytest.raises(RunError, match="promises raw output"):
        first_step([], path="native")


def test_no_python_process_can_host_it():
    with pytest.raises(RunError, match="only its own host"):
        run_alone(TimeManager(Partition(Pair(), Settings()), None, print).start())
