"""The commands that deal with scenarios without running them."""

import contextlib
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from cotick.cli import options as o
from cotick.cli.columns import aligned
from cotick.errors import InputError, counted, suggestion
from cotick_protocol.time import to_seconds


def examples() -> None:
    """List the shipped scenarios."""
    from cotick import scenario

    print(*aligned([(one.name, one.description) for one in scenario.examples().values()]), sep="\n")


def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    example: Annotated[
        str, typer.Option("--from", metavar="EXAMPLE", help="The example to copy.")
    ] = "drones",
) -> None:
    """Copy an example, as the start of your own scenario."""
    from cotick import scenario

    shipped = scenario.examples()
    if example not in shipped:
        raise InputError(f"there is no example {example!r}; {suggestion(example, shipped)}")
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty; choose a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        for file in shipped[example].folder.iterdir():
            if file.is_file():
                shutil.copyfile(file, folder / file.name)
    except OSError as error:
        raise InputError(f"cannot make {folder}: {error.strerror}") from None
    print(f"copied {example}; run it with: cotick run {folder / 'scenario.yaml'}")


def check(scenario: o.Scenario, overrides: o.Overrides = None) -> None:
    """Validate a scenario without running it."""
    from cotick.gateway.wiring import check_devices
    from cotick.scenario import load_scenario
    from cotick.scenario.file_model import file_models

    with contextlib.redirect_stdout(sys.stderr):
        loaded = load_scenario(scenario, overrides or ())
        partition, script = loaded.build(loaded.settings)
        with loaded.project.entered():
            for model in file_models(partition.root):
                model.check_file(loaded.until_ns)
    check_devices(loaded.devices.values())
    entities = counted(len(partition.entities()), "entity", "entities")
    end = "nothing is left to do" if loaded.until_ns is None else f"{to_seconds(loaded.until_ns):.12g} s"
    print(f"{scenario} is valid: {entities}, {counted(len(script), 'scripted input')}, until {end}")
