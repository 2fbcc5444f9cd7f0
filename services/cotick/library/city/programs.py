"""Where SUMO's own programs are."""

from importlib.util import find_spec
from pathlib import Path

from cotick.extras import require_extra


def sumo_program(name: str) -> Path:
    """One of the programs that come with SUMO, such as `netgenerate`."""
    require_extra("sumo")
    spec = find_spec("sumo")  # importing it would change this process's environment
    assert spec and spec.origin
    return Path(spec.origin).with_name("bin") / name
