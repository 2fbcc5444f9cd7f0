"""Changes of a network's structure: made by its model, followed by its nodes, repeated by other processes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final

from cotick.errors import ModelError
from cotick.kernel import tree
from cotick.kernel.state import PendingStep
from cotick.model.base import Model, load_fields, save_fields
from cotick.model.network import Coupling, Edit, Network, label
from cotick_protocol.frames import Change

if TYPE_CHECKING:
    from cotick.kernel.network_node import NetworkNode

_RECORDED: Final = ("member", "model", "forward_to", "network")


def editing(node: NetworkNode, edit: Callable[[], object]) -> list[Edit]:
    """Runs model code that may change the network, and returns what it changed."""
    edits: list[Edit] = []
    node.network._edits = edits
    try:
        edit()
    finally:
        node.network._edits = None
    return edits


def apply(node: NetworkNode, edits: list[Edit], *, start: bool = True) -> list[Change]:
    """Makes the nodes follow the network model."""
    changes = []
    for action, details in edits:
        if action == "add":
            name, model, host = details["member"], details["model"], details["host"]
            details = {**details, "model": type(model).__name__}
            if not node.entity:
                if isinstance(model, Network) and model._members:
                    raise ModelError(f"cannot add {name!r} with members: give it them in its `build`")
                # Others know the member by its saved fields alone; this one must not know it better.
                details |= {"fields": save_fields(model), "wrapped": getattr(model, "_wrapped", False)}
                model.__dict__ = vars(_made_from(type(model), details))
            join(node, name, model, host, start=start)
        elif action == "remove":
            tree.tear_down(node.unseat(details["member"]))
        changes.append(Change(node.path, action, details))
    if edits:
        node.state.routes.clear()
    return changes


def join(node: NetworkNode, name: str, model: Model, host: str | None = None, *, start: bool = True) -> None:
    member = node.attach(name, model)
    tree.build(member)
    if node.places_members:
        tree.place(member, host)
    if start:
        tree.start(member)


def _made_from(kind: type[Model], details: dict[str, Any]) -> Model:
    model = kind(**load_fields(kind, details["fields"]))
    if details["wrapped"]:
        vars(model)["_wrapped"] = True
    return model


def announce(pending: PendingStep, node: NetworkNode, changes: list[Change]) -> None:
    """Puts the changes in the record, and on the list for the other partitions."""
    if node.places_members:
        node.state.changes += changes
    if not node.state.settings.record:
        return
    for _, action, details in changes:
        fields: dict[str, Any] = {
            "change": action,
            **{name: details[name] for name in _RECORDED if name in details},
        }
        if "source" in details:
            fields |= {"from": label(details["source"]), "to": label(details["target"])}
        pending.record(
            (*pending.tag, node.rank, 1, len(pending.records)), "structure", node.path, node.path, fields
        )


def repeat(node: NetworkNode, change: Change) -> None:
    """Makes a change that the partition which runs this network has made."""
    network, details = node.network, change.details

    def edit() -> None:
        match change.action:
            case "add":
                kind = next(kind for kind in network.kinds if kind.__name__ == details["model"])
                network.add(details["member"], _made_from(kind, details), host=details["host"])
            case "remove":
                network.remove(details["member"], forward_to=details["forward_to"])
            case "connect":
                network._connect(Coupling(**details))
            case _:
                network._disconnect(details["source"], details["target"])

    apply(node, editing(node, edit))
