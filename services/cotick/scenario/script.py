"""The entries of `switches` and `inputs`, as outside input that has been checked."""

from typing import Any, Final

from cotick.errors import suggestion
from cotick.kernel.network_node import NetworkNode
from cotick.kernel.node import Node
from cotick.kernel.outside import OutsideEvent, OutsideInput, OutsideMessage, find
from cotick.kernel.partition import Partition
from cotick.model.base import ports_of
from cotick.model.ports import Input
from cotick.scenario.blueprint import member_path, split_port
from cotick.scenario.classes import Classes
from cotick.scenario.items import Item, Scalar, Table
from cotick.scenario.values import integer_of, value_of
from cotick.simulation.inputs import check_receiver
from cotick.values import plain
from cotick.values.registries import content_types
from cotick_protocol.messages import Switch
from cotick_protocol.time import to_seconds

_SWITCH_KEYS: Final = ("at", "entity", "mode")
_EVENT_KEYS: Final = ("at", "to", "value")
_MESSAGE_KEYS: Final = ("at", "receiver", "type", "content", "sender", "transit_time", "valid_time", "id")
INPUT_KEYS: Final = tuple(dict.fromkeys((*_EVENT_KEYS, *_MESSAGE_KEYS)))


def switch_entry(item: Item) -> Table:
    entry = item.as_table("a switch")
    entry.check_keys("a switch", _SWITCH_KEYS, _SWITCH_KEYS)
    return entry


def input_entry(entry: Table) -> Table:
    """The entry, if its keys are those of an event or those of a message."""
    keys = entry.check_keys("an input", (*INPUT_KEYS, "csv"))
    if "to" in keys and "type" in keys:
        raise entry.where.error(
            "an event goes `to` a port and has no `type`; a message has a `receiver` instead"
        )
    if "to" in keys:
        entry.check_keys("an event", _EVENT_KEYS, ["at"])
    elif "receiver" in keys:
        entry.check_keys("a message", _MESSAGE_KEYS, ("at", "type"))
    else:
        raise entry.where.error("an input needs `to` for an event, or `receiver` for a message")
    return entry


def checked_input(entry: Table, partition: Partition, classes: Classes) -> tuple[int, OutsideInput]:
    keys = entry.entries
    at_ns = keys["at"].as_time("at", classes.project.calendar)
    read = _switch if "entity" in keys else _event if "to" in keys else _message
    given, culprit = read(entry, partition.root, classes)
    with culprit.where.blamed():
        return at_ns, partition.check(given)


def _switch(entry: Table, root: Node, classes: Classes) -> tuple[OutsideInput, Item]:
    entity, mode = entry.entries["entity"], entry.entries["mode"]
    with entity.where.blamed():
        node = find(root, member_path(entity.as_text("`entity`")))
    names = [item.as_text("a resolution's name") for item in mode.one_or_more()]
    if not names:
        raise mode.where.error("a mode needs at least one resolution")
    return OutsideEvent(node.path, None, Switch(names)), mode if node.notice_ports[0] else entity


def _event(entry: Table, root: Node, classes: Classes) -> tuple[OutsideInput, Item]:
    to = entry.entries["to"]
    path, name = split_port(to.as_text("`to`"))
    with to.where.blamed():
        node = find(root, path)
    inputs = {known: port for known, port in ports_of(node.model).items() if isinstance(port, Input)}
    if name not in inputs and isinstance(node, NetworkNode) and name in node.children:
        raise to.where.error(f"write `member.port`; {name!r} is a member")
    members = node.children if isinstance(node, NetworkNode) and name not in inputs else {}
    for member in members.values():
        if isinstance(ports_of(member.model).get(name), Input):
            raise to.where.error(f"write `member.port`, as in `{member.path}.{name}`")
    if name not in inputs:
        owner = node.path if node.parent else "the top model"
        raise to.where.error(f"{owner} has no input {name!r}; {suggestion(name, inputs)}")
    annotation = inputs[name].value_type.annotation
    if "value" not in entry.entries and annotation not in (None, type(None)):
        raise entry.where.error(f"an event for {name!r} needs `value`")
    item = entry.entries.get("value") or Scalar(entry.where, "", None)
    return OutsideEvent(node.path, name, _value(item, annotation, name, classes)), item


def _message(entry: Table, root: Node, classes: Classes) -> tuple[OutsideInput, Item]:
    keys = entry.entries
    type_name = keys["type"].as_text("`type`")
    declared = content_types.find(type_name)
    content = keys.get("content") or (
        Table(entry.where, {}, {}) if declared else Scalar(entry.where, "", None)
    )
    fields: dict[str, Any] = {
        name: to_seconds(keys[name].as_duration(name))
        for name in ("transit_time", "valid_time")
        if name in keys
    }
    if "sender" in keys:
        fields["sender"] = keys["sender"].as_text("`sender`")
    if "id" in keys:
        fields["id"] = integer_of(keys["id"], "id", classes, least=0)
    value = _value(content, declared.annotation if declared else Any, "content", classes)
    return OutsideMessage(_receiver(keys["receiver"], root), type_name, value, **fields), entry


def _value(item: Item, annotation: Any, name: str, classes: Classes) -> Any:
    """If no type is declared, the value is plain data, like input from the bus."""
    value = value_of(item, annotation, name, classes)
    return plain(value) if annotation is Any else value


def _receiver(item: Item, root: Node) -> str:
    path = member_path(item.as_text("`receiver`"))
    with item.where.blamed():
        check_receiver(root, path)
    return path
