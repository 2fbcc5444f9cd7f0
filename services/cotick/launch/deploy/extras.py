"""Which of cotick's extras an image needs. They load when first used, so building a model does not tell."""

from collections.abc import Sequence
from importlib import metadata
from typing import Final

from cotick.errors import InputError, suggestion
from cotick.launch.deploy.project import Project
from cotick.launch.launcher import Launcher

_SIGNS: Final = {
    "fmi": ("cotick.library.fmi", ".fmu"),
    "sumo": ("cotick.library.city",),
    "v2x": ("cotick.library.v2x", "cotick.library.traffic.lab"),
}


def extras_for(run: Launcher, project: Project, asked: Sequence[str]) -> list[str]:
    known = metadata.metadata("cotick").get_all("Provides-Extra", [])
    for extra in asked:
        if extra not in known:
            raise InputError(f"--extra: cotick has no extra {extra!r:.80}; {suggestion(extra, known)}")
    kinds = {kind for node in run.simulation.partition.root.walk() for kind in type(node.model).__mro__}
    # The source too, since a resolution that is not active has no model yet.
    sources = [file.read_text(errors="replace") for file in project.named if file.suffix == ".py"]
    clues = [*sources, *(kind.__module__ for kind in kinds), *(file.suffix for file in project.named)]
    needed = {
        extra for extra, signs in _SIGNS.items() for sign in signs if any(sign in clue for clue in clues)
    }
    return sorted({*asked, *needed, *(["v2x"] if run.devices else [])})
