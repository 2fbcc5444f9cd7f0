"""A branch of a disturbed run, which is disturbed too, and is driven over the bus besides.

It begins at one of the checkpoints that its parent has kept through its crashes, in another placement. It
must end as a replay of it does from time 0, and if nothing was changed or given to it, as its parent did.
"""

import contextlib
from random import Random

from cotick.coordinator.input_log import stored_inputs
from cotick.kernel.foreign_node import Reported
from cotick.launch.branch import Brancher, Fork
from cotick.launch.hosting import Hosting
from cotick.launch.replay import Replayer
from cotick.runs.record import read_records
from cotick_protocol.codec import to_json
from cotick_protocol.time import to_seconds
from tests.simulation.world import World

OVERRIDES = {
    "tank": ["tap.litres=7", "tank.cells=3", "tank.public.litres=1", "tank.mode=row"],
    "vehicle-road": ["demand_vph=9000", "driver.gap_s=2", "fixed_mode=v"],
}


class BranchWorld(World):
    def __init__(self, seed, scenario, brancher, folder):
        super().__init__(seed, scenario, brancher.controller.manifest, folder)
        self._brancher = brancher
        until_s = to_seconds(self._manifest.until_ns)
        self._mishaps += [(self._dice.uniform(0, until_s), self._drive) for _ in range(2)]
        self._mishaps.sort(key=lambda mishap: -mishap[0])

    @contextlib.contextmanager
    def _surroundings(self):
        with super()._surroundings():
            self._brancher._furnish(self.folder)
            self.tally["forks from a checkpoint"] += self.folder.origin_file.exists()
            yield

    def _drive(self):
        def say(**command):
            self._publish(self._topics.control, to_json(command))

        def let_go():
            if self._coordinator:
                self.tally["holds by a driver"] += self._coordinator.controller.simulation.pausing.is_held
            say(command="continue")
            self._timeline.after(1, let_go)  # it may be lost, or overtake the advance

        if self._coordinator:
            say(command="advance", seconds=self._dice.choice((0, 0.05, 0.3)))
            for _ in range(3):
                self._timeline.after(self._dice.uniform(0, 2), lambda: say(command="read", names=["/"]))
            self._timeline.after(self._dice.uniform(1, 3), let_go)


def overrides_for(scenario, parent, dice):
    """Of a random system: a new salt for an entity that is there throughout."""
    if scenario.name in OVERRIDES:
        return dice.sample(OVERRIDES[scenario.name], 2)
    changes = [one for one in read_records(parent.record_file) if one["kind"] == "structure"]
    gone = [
        f"{one['source']}/{one.get('member', '')}".strip("/")
        for one in changes
        if one["change"] in ("remove", "select")
    ]
    nodes = scenario.build(parent.read_manifest().settings).partition.root.walk(into_placed=False)
    salted = [node.path for node in nodes if "salt" in node.description.fields]
    paths = [path for path in salted if not path.startswith(tuple(gone))]
    return [f"{dice.choice(paths)}.salt={dice.randrange(1000)}"] if paths else []


def try_fork(seed, scenario, world, scratch):
    dice, parent = Random(f"fork {seed}"), world.folder
    until_ns = parent.read_manifest().until_ns
    at_ns = dice.choice((dice.randint(0, until_ns), dice.choice([until_ns, *parent.kept_checkpoints()])))
    overrides = overrides_for(scenario, parent, dice) if dice.random() < 0.5 else []
    fork = Fork(parent, at_ns, overrides, dice.choice((None, None, seed + 1)))
    branch = BranchWorld(seed + 10**6, scenario, Brancher(scenario, fork, Hosting(), 0.0), scratch / "branch")
    branch.run()

    expected = Replayer(branch.folder, None, (), None, 0.0).run(scratch / "calm branch")
    assert expected["status"] == "completed", expected["error"]
    for key in branch.results.keys() - {"parent"}:
        assert branch.results[key] == expected[key], f"{key} of the branch is {branch.results[key]}"
    before = [
        [one for one in read_records(run.record_file) if one["time"] < to_seconds(at_ns)]
        for run in (parent, branch.folder)
    ]
    theirs, ours = (
        [past for past in stored_inputs(run.inputs_file) if not isinstance(past.outside(), Reported)]
        for run in (parent, branch.folder)
    )
    assert before[0] == before[1], "the branch differs before the fork"
    if len(ours) == len(theirs):
        assert branch.results["digest"] == world.results["digest"], "an unchanged branch ends otherwise"
    branch.tally["unchanged forks" if len(ours) == len(theirs) else "changed forks"] += 1
    return branch.tally
