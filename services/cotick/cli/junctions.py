"""`cotick junctions`: a city's traffic lights, their signal groups, and their MAPs."""

import contextlib
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cotick.cli import options as o
from cotick.cli.device_flags import Options, dialect_from
from cotick.errors import InputError, printable

if TYPE_CHECKING:
    from cotick.library.city.lab.listing import Listing


def junctions(
    city: Annotated[str, typer.Argument(metavar="CITY", help="A .sumocfg, or a scenario that has a city.")],
    junction: Annotated[
        str | None, typer.Argument(metavar="JUNCTION", help="A traffic light whose groups and lanes to list.")
    ] = None,
    overrides: o.Overrides = None,
    map_file: Annotated[
        Path | None, typer.Option("--map", metavar="FILE", help="Write its MAP as a run sends it to a unit.")
    ] = None,
    dialect: Annotated[
        str, typer.Option("--dialect", metavar="NAME", help="The MAP's dialect.")
    ] = "etsi-uper",
    options: Options = None,
    force: Annotated[bool, typer.Option("--force", help="Replace that file.")] = False,
) -> None:
    """List a city's traffic lights or the signal groups and lanes of one, or write its MAP."""
    from cotick.gateway.dialects import FrameError

    if map_file and junction is None:
        raise InputError("--map needs a JUNCTION")
    listing = _listing(city, overrides or [])
    if junction is None or not map_file:
        print(
            *map(printable, listing.overview() if junction is None else listing.details(junction)), sep="\n"
        )
        return
    try:
        if not (frames := dialect_from(dialect, options).encode(listing.map_of(junction), time.time())):
            raise InputError(f"the dialect {dialect} carries no MAP")
        with map_file.open("wb" if force else "xb") as file:
            size = file.write(b"".join(frame.payload for frame in frames))
    except FrameError as error:
        raise InputError(f"junction {junction!r}: {error}") from None
    except FileExistsError:
        raise InputError(f"{map_file} exists; choose another, or replace it with --force") from None
    except OSError as error:
        raise InputError(f"cannot write {map_file}: {error.strerror}") from None
    print(f"wrote {size} bytes to {map_file}")


def _listing(name: str, overrides: list[str]) -> "Listing":
    from cotick.library.city import City, Lab
    from cotick.library.city.lab.listing import Listing
    from cotick.library.city.store import files_of
    from cotick.scenario import load_scenario
    from cotick.scenario.source import Where, existing_file

    if name.lower().endswith((".sumocfg", ".cfg", ".xml")):
        if overrides:
            raise InputError("--set is for a scenario")
        return Listing(files_of(existing_file(Path(name), Where("CITY", None))), Lab())
    with contextlib.redirect_stdout(sys.stderr):
        loaded = load_scenario(name, overrides)
        partition, _ = loaded.build(loaded.settings)
    cities = [node.model for node in partition.root.walk() if isinstance(node.model, City)]
    if len(cities) != 1:
        raise InputError(f"{name} has {len(cities)} cities; give a scenario with one, or a .sumocfg")
    with loaded.project.entered():
        return Listing(files_of(cities[0].configuration.path), cities[0].lab or Lab())
