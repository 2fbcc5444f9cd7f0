import shutil
import sys
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location

import cotick
from cotick.scenario import examples
from tests.commands import summary_of

SABOTEUR = """
import os
import signal
from pathlib import Path

from cotick import Atomic


class Saboteur(Atomic):
    at_s: float

    def start(self):
        self.hold(self.at_s)

    def internal(self):
        if (fuse := Path(__file__).with_name("fuse")).exists():
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
"""


@cache
def module_of(example, name):
    spec = spec_from_file_location(f"example_{name}", examples()[example].folder / f"{name}.py")
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def assert_one_digest_with_a_killed_host(example, victim, at_s, tmp_path):
    """In one process; on a host for each entity; and on two, of which the victim's is killed."""
    folder = shutil.copytree(examples()[example].folder, tmp_path / "copy")
    (folder / "saboteur.py").write_text(SABOTEUR)
    scenario = folder / "scenario.yaml"
    text = scenario.read_text(encoding="utf-8")
    entry = f"entities:\n  saboteur: {{model: saboteur.py:Saboteur, params: {{at_s: {at_s}}}}}\n"
    text = text.replace("entities:\n", entry) if "entities:\n" in text else text + entry
    scenario.write_text(text, encoding="utf-8")
    digest = cotick.run(scenario).digest
    assert summary_of("run", scenario, "--hosts", 3, cwd=tmp_path)["digest"] == digest
    scenario.write_text(f"{text}placement: {{doomed: [saboteur, {victim}]}}\n", encoding="utf-8")
    (folder / "fuse").touch()
    summary = summary_of("run", scenario, "--hosts", 2, "--checkpoint-every", "50ms", cwd=tmp_path)
    assert (sum(host["restarts"] for host in summary["hosts"]), summary["digest"]) == (1, digest)
