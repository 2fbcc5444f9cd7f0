"""What a driver asks for besides time: input that is answered after its step, and the models' fields."""

import json
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, TypeAlias

from cotick.kernel.failure import ModelFailedError
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.outside import OutsideInput, find
from cotick.simulation.commands import Input, Request
from cotick.simulation.simulation import Simulation
from cotick.values import recorded
from cotick.values.plain_data import whole_arrays_kept
from cotick_protocol.codec import to_json
from cotick_protocol.frames import Grant, Phase, Report

Names: TypeAlias = tuple[str, ...]  # members from the top down, and then perhaps a field and its parts
Fields: TypeAlias = dict[str, dict[str, Any]]  # by path, as JSON has them


def answered(
    simulation: Simulation, inputs: Sequence[OutsideInput], at_ns: int, answer: Callable[[str | None], None]
) -> Input:
    """Input for one tag. `answer` is told of a refusal at once, or None when the input's instant is over."""

    def on_admission(refusal: str | None) -> None:
        if refusal:
            answer(refusal)
        else:
            simulation.submit(Request(lambda: answer(None), at_ns))

    return Input(inputs[0], at_ns, on_admission, tuple(inputs[1:]))


def look(
    simulation: Simulation, wanted: Iterable[Names], *, whole_arrays: bool = False
) -> Generator[dict[str, Grant], dict[str, Report], tuple[Fields, Fields]]:
    """Between two instants: the fields of the entities that the names lead into, and networks' properties.

    Names that end at a network stand for all that it holds. The top network's properties always come.
    """
    partition, time_ns = simulation.partition, simulation.present_ns
    networks = {partition.root: None}
    by_host: dict[str, dict[str, None]] = {}
    for names in wanted:
        node, rest = _holder(partition.root, names)
        if isinstance(node, NetworkNode) and not node.placed:
            networks[node] = None
        for entity in node.walk(into_placed=False) if node.placed or not rest else ():
            if entity.placed:
                by_host.setdefault(entity.host, {})[entity.path] = None
    found = partition.look(time_ns, by_host.pop(partition.state.host, ()), whole_arrays=whole_arrays)
    grants = {
        host: Grant(Phase.SAVE, (time_ns, 0), sample=tuple(paths), whole_arrays=whole_arrays)
        for host, paths in by_host.items()
    }
    for report in (yield grants).values() if grants else ():
        if report.failure:
            raise ModelFailedError(report.failure)
        found += report.final
    with whole_arrays_kept(whole_arrays):
        properties = {node.path: as_json_data(node.network.properties) for node in networks}
    found.sort(key=lambda one: one.rank)
    return {one.summary_path: json.loads(one.fields) for one in found if one.summary_path}, properties


def check_names(simulation: Simulation, wanted: Iterable[Names]) -> None:
    """Raises ModelError for one that leads neither into an entity, nor to a network or its property."""
    root = simulation.partition.root
    for names in wanted:
        node, rest = _holder(root, names)
        if not rest or node.placed:
            continue
        if isinstance(node, NetworkNode) and rest[0] not in node.network.properties:
            find(root, "/".join(names))


def look_at_end(summary: dict[str, Any]) -> tuple[Fields, Fields] | None:
    """What `look` gives for everything, from a run's summary. None if it ended without a final state."""
    if not (summary.get("state") or summary.get("status") == "completed"):
        return None
    return summary["state"], {"/": summary["properties"], **summary.get("member_properties", {})}


def as_json_data(value: Any) -> Any:
    """What a reader of the record or the summary gets for a value."""
    return json.loads(to_json(recorded(value)))


def next_instant(simulation: Simulation) -> int | None:
    """Samples alone do not keep a run going that has no end time."""
    has_end = simulation.partition.state.settings.until_ns is not None
    tag, settle_at = simulation.time_manager.due()
    if tag:
        return tag[0] if settle_at is None else min(tag[0], settle_at)
    return settle_at if has_end else None


def _holder(node: Node, names: Names) -> tuple[Node, Names]:
    while names and isinstance(node, NetworkNode) and not node.placed and names[0] in node.children:
        node, names = node.children[names[0]], names[1:]
    return node, names
