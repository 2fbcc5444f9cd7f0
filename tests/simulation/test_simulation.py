import pytest

from cotick.coordinator.host_handle import HostHandle
from cotick.coordinator.recovery import Recovery
from cotick.kernel import restoration
from tests.simulation.seeds import try_seed

FEWEST_SEEDS, MOST_SEEDS = 12, 200
WITH_RARE_FAULTS = (14, 22, 25, 33, 49, 50)  # they go first, only so that the test ends sooner
FAULTS = {
    *("dropped packets", "doubled packets", "reordered packets", "parts of large frames", "cuts"),
    *("packets from a dead coordinator", "packets for a dead host"),
    *("killed hosts", "killed coordinators", "power losses", "resumes after a stop"),
    *("crashes in a write", "crashes in a checkpoint", "signals during recovery"),
    *("torn journal files", "torn record files", "torn inputs files", "torn checkpoint files"),
    *("restored hosts", "restored coordinators", "refused checkpoints", "outside inputs"),
    *("pauses", "bundles", "tags alone", "tags within the lookahead", "promised ends", "hand-overs"),
    *("tags after a settling", "posts of a lone host"),
    *("moves", "drained hosts", "new hosts", "joins", "leaves", "foreign reports"),
    *("joiners that ask", "joiners that die", "joiners that hang", "joiners that vanish"),
    *("forks from a checkpoint", "changed forks", "unchanged forks", "holds by a driver"),
}


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level("ERROR", "cotick")


def test_every_disturbed_run_ends_like_an_undisturbed_one():
    missing = set(FAULTS)
    for tried, seed in enumerate(dict.fromkeys((*WITH_RARE_FAULTS, *range(MOST_SEEDS))), start=1):
        missing -= {fault for fault, count in try_seed(seed).items() if count}
        if tried >= FEWEST_SEEDS and not missing:
            break
    assert missing == set()


@pytest.mark.soak
@pytest.mark.parametrize("first", range(0, 2000, 100))
def test_a_hundred_more_seeds(first):
    for seed in range(first, first + 100):
        try_seed(seed)


def test_a_seed_repeats_its_faults():
    assert try_seed(7) == try_seed(7)


BUGS = {
    "a lost request is not sent again": (HostHandle, "resend", lambda handle, now=False: None),
    "any report is taken for the awaited one": (
        HostHandle,
        "expects",
        lambda handle, envelope: bool(handle._request),
    ),
    "a checkpoint forgets the random streams": (restoration, "Streams", lambda *saved: None),
    "a checkpoint does not wait for the record": (Recovery, "sync", lambda recovery: recovery.record.flush()),
    "input is acknowledged before it is on disk": (Recovery, "sync_inputs", lambda recovery: None),
}
QUICK = {"any report is taken for the awaited one", "a checkpoint forgets the random streams"}
LATE_STARTS = {"input is acknowledged before it is on disk": 50}  # few seeds catch it


@pytest.mark.parametrize(
    "bug", [pytest.param(bug, marks=() if bug in QUICK else pytest.mark.slow) for bug in BUGS]
)
def test_a_planted_bug_is_caught_with_its_seed(bug, monkeypatch):
    monkeypatch.setattr(*BUGS[bug])
    with pytest.raises(AssertionError, match=r"seed (\d+) fails; repeat it: python -m \S+ 1 \1$"):
        for seed in range(LATE_STARTS.get(bug, 2), 200):  # the seeds before 2 are slow examples
            try_seed(seed)
