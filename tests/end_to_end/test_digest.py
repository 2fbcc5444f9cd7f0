"""One seed, one result: wherever the entities run, on either broker, and however strings hash."""

import pytest

import cotick
from tests.commands import MODELS, summary_of
from tests.end_to_end.scenarios import SELF_CONTAINED
from tests.system import require

JUMBLE = f"{MODELS.with_name('kernel')}/random_models.py:Jumble"

# name: (scenario, end time, overrides)
CASES = {
    "devstone": (f"{MODELS}/devstone.py:DEVStone", 0, ["kind=HO", "width=2", "depth=2"]),
    "mishaps": (f"{MODELS}/mishaps.py:Pair", 20, []),
    "phold": (f"{MODELS}/phold.py:Phold", 10, ["size=3"]),
    "ring": (f"{MODELS}/ring.py:Ring", 20, ["groups=3"]),
    "tank": (f"{MODELS}/tank.yaml", None, []),
    **{f"jumble{recipe}": (JUMBLE, 4, [f"recipe={recipe}"]) for recipe in range(4)},
    **{name: (name, None, []) for name in SELF_CONTAINED},
    "vehicle-road-opening": ("vehicle-road", 8, []),
}
PLACEMENTS = {"two-hosts": ["--hosts", 2], "default": []}

# `make test` takes a cut through the matrix.
QUICK = {
    ("tank", "default", "amqtt"),
    ("jumble0", "two-hosts", "mosquitto"),
    ("vehicle-road-opening", "two-hosts", "mosquitto"),
}
MATRIX = [
    pytest.param(*cell, marks=() if cell in QUICK else pytest.mark.soak)
    for case in CASES
    for placement in PLACEMENTS
    for broker in ("mosquitto", "amqtt")
    if (cell := (case, placement, broker)) in QUICK or not case.endswith("-opening")
]
SAME_EVERYWHERE = ("digest", "end_time", "state", "properties", "transitions", "messages")


def run_command(case, *flags, cwd, hash_seed):
    scenario, until, overrides = CASES[case]
    flags += () if until is None else ("--until", until)
    settings = [f"--set={override}" for override in overrides]
    env = {"COTICK_HASH_SEED": str(hash_seed)}
    # A whole example on a busy machine takes minutes.
    return summary_of("run", scenario, *flags, *settings, cwd=cwd, env=env, patience_s=900)


def run_here(case, **options):
    scenario, until, overrides = CASES[case]
    return cotick.run(scenario, until=until, overrides=overrides, **options).summary


def outcome(summary):
    return {key: summary[key] for key in SAME_EVERYWHERE}


@pytest.mark.parametrize(("case", "placement", "kind"), MATRIX)
def test_hosts_give_what_one_process_gives(case, placement, kind, tmp_path):
    if kind == "mosquitto":
        require("mosquitto")
    # With "random", the hosts hash in another way than the coordinator. It costs a new start of Python.
    hash_seed = 0 if (case, placement, kind) in QUICK and case != "jumble0" else "random"
    flags = (*PLACEMENTS[placement], "--private-broker", kind)
    spread = run_command(case, *flags, cwd=tmp_path, hash_seed=hash_seed)
    assert outcome(spread) == outcome(run_here(case))
    pids = {host["pid"] for host in spread["hosts"]}
    assert len(pids) == len(spread["hosts"]) >= 2
    assert placement == "default" or len(pids) == 2


@pytest.mark.slow
def test_the_hash_seed_changes_nothing(tmp_path):
    first, second = (run_command("jumble2", "--in-process", cwd=tmp_path, hash_seed=seed) for seed in (1, 2))
    assert outcome(first) == outcome(second)


def test_another_seed_gives_another_digest_only_where_the_model_draws(tmp_path):
    seeded = run_command("phold", "--in-process", "--seed", 7, cwd=tmp_path, hash_seed=0)
    assert seeded["digest"] == run_here("phold", seed=7)["digest"] != run_here("phold")["digest"]
    assert run_here("ring", seed=7)["digest"] == run_here("ring")["digest"]
