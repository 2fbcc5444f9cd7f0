"""Loads the user's files into SUMO: a district's part of them with no vehicles, or all of them."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Final

import libsumo

from cotick.library.city.plan import Part
from cotick.library.city.reading.elements import Element, read_with_includes
from cotick.library.city.reading.files import Files
from cotick.library.city.reading.understood import DECORATIONS, DETECTORS, OUTPUTS

PHANTOM: Final = "cotick:phantom"
PHANTOM_LENGTH_M: Final = 0.1
_DEEPEST_FOLDER: Final = 100
_PHANTOM_TYPE: Final = (
    f'<vType id="{PHANTOM}" vClass="ignoring" length="{PHANTOM_LENGTH_M}" minGap="0" speedDev="0"'
    ' timeToTeleport="-1"/>'
)


class Extent:
    """What a district's SUMO has of the network.

    That is its own junctions and the next ones beyond its borders. So drivers choose their lanes before
    a border as they would without one, and ghosts can approach.
    Rerouters and pedestrians need the whole network.
    """

    def __init__(self, part: Part) -> None:
        self._part, files = part, part.plan.files
        self.is_whole = bool(
            files.diversions or files.walkers or all(part.owns) or not files.index.can_extract
        )
        self.junctions = set(files.roads.places) if self.is_whole else self._with_surroundings()
        self.has = [edge.start in self.junctions or edge.end in self.junctions for edge in files.roads.edges]

    def definitions(self) -> Iterator[Element]:
        files = self._part.plan.files
        for element in files.definitions:
            if element.tag in OUTPUTS and not (
                element.tag in DETECTORS and element["id"] in files.adaptive_logics
            ):
                continue
            if element.tag == "rerouter":
                yield self._for_own_edges(element)
            elif self.is_whole:
                yield element
            elif element.tag == "variableSpeedSign":
                if lanes := " ".join(filter(self._has_lane, element["lanes"].split())):
                    yield replace(element, attributes=element.attributes | {"lanes": lanes})
            elif element.tag in ("tlLogic", "wautJunction"):
                if self.junctions.intersection(
                    files.index.signals.get(element.get("junctionID") or element["id"], ())
                ):
                    yield element
            elif all(map(self._has_lane, (element.get("lane") or element.get("lanes")).split())):
                yield replace(
                    element, children=[child for child in element.children if child.tag != "access"]
                )

    def _with_surroundings(self) -> set[str]:
        files = self._part.plan.files
        junctions = self._part.junctions | {lane.edge.end for lane in self._part.exits.values()}
        junctions |= {lane.edge.start for lane in self._part.entries}
        rings = [(edge.start, edge.end) for edge in files.roads.edges if edge.circulates]
        groups = [*files.index.signals.values(), *rings]
        while cut := [
            group for group in groups if not (junctions.isdisjoint(group) or junctions.issuperset(group))
        ]:
            junctions.update(*cut)
        return junctions

    def _has_lane(self, name: str) -> bool:
        roads = self._part.plan.roads
        if name in roads.inside:
            return roads.inside[name].lane.edge.end in self.junctions
        return name in roads.lane_by_id and self.has[roads.lane_by_id[name].edge.number]

    def _for_own_edges(self, rerouter: Element) -> Element:
        """So that a vehicle is asked once, by the district that it enters. The closures hold in any case."""
        edges = self._part.plan.roads.edge_by_id
        own = [
            name
            for name in rerouter["edges"].replace(";", " ").split()
            if self._part.owns[edges[name].number]
        ]
        change = {"edges": " ".join(own)} if own else {"probability": "0"}
        return replace(rerouter, attributes=rerouter.attributes | change)


def load_district(part: Part, extent: Extent, begin_s: int, seed: int) -> None:
    files = part.plan.files
    options: dict[str, Any] = {
        "begin": begin_s,
        "collision.action": "warn",
        "scale": files.configuration.scale,
    }
    # The routes are checked already. SUMO would refuse one over an edge that is closed for the moment.
    options |= files.configuration.driving_options | {"ignore-route-errors": True}
    with tempfile.TemporaryDirectory(prefix="cotick-sumo-") as name:
        network = Path(name, "network.net.xml")
        if extent.is_whole:
            network.symlink_to(files.configuration.network.absolute())
        else:
            network.write_bytes(files.index.extract(extent.junctions, files.roads))
        additional = _additional(Path(name), files, [*extent.definitions(), *files.walkers])
        _load(files, seed, {"net-file": network, "additional-files": additional, **options})


def load_whole_city(files: Files, seed: int, folder: Path) -> None:
    """SUMO reads the route files as it goes, so `folder` must last."""
    configuration = files.configuration

    def linked(names: Iterable[Path]) -> str:
        """By way of their folders, since a comma in a path would make SUMO read it as two."""
        links = {file: folder / f"folder{files.names.index(file)}" for file in names}
        for file, link in links.items():
            link.symlink_to(file.absolute().parent)
        return ",".join(str(link / file.name) for file, link in links.items())

    needed = (*DETECTORS, "routeProbe")  # by signals and calibrators
    unneeded = {*OUTPUTS, *DECORATIONS}.difference(needed)
    additional = (part for name in configuration.additional for part in read_with_includes(name, []))
    definitions = [element for element in additional if element.tag not in unneeded]
    options: dict[str, Any] = configuration.driving_options | configuration.other_options
    options |= {name: linked(inputs) for name, inputs in configuration.inputs.items() if inputs}
    options |= {"additional-files": _additional(folder, files, definitions), "begin": configuration.begin_s}
    if configuration.end_s:  # it ends flows, and libsumo steps on beyond it
        options["end"] = configuration.end_s
    _load(files, seed, options)


def _additional(folder: Path, files: Files, elements: Iterable[Element]) -> Path:
    def xml(element: Element) -> str:
        attributes = {name: text for name, text in element.attributes.items() if name != "output"}
        if "file" in element:
            attributes["file"] = (
                "NUL" if element.tag in OUTPUTS else str(element.file.parent / element["file"])
            )
        if element.get("offset") == "begin":
            attributes["offset"] = str(files.configuration.begin_s)
        return element.xml(attributes)

    file = folder / "definitions.add.xml"
    file.write_text(
        f"<additional>{_PHANTOM_TYPE}{''.join(map(xml, elements))}</additional>", encoding="utf-8"
    )
    return file


def _load(files: Files, seed: int, options: dict[str, Any]) -> None:
    options |= {
        "seed": seed,
        "device.tripinfo.probability": 1,
        "keep-after-arrival": 2 * files.configuration.step_s,  # until its trip has been read
        # SUMO puts this before the last part of each output's path. Whichever element names the output,
        # and in whichever folder, the path then climbs to the root and ends in this process's own folder.
        "output-prefix": f"{'../' * _DEEPEST_FOLDER}{Path.cwd()}/",
        "xml-validation": "never",
        "no-warnings": True,
        "no-step-log": True,
    }
    libsumo.load([f"--{name}={value}" for name, value in options.items()])
