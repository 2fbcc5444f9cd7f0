"""Which host is planned for which entity."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Final, Literal

from cotick.errors import InputError
from cotick.kernel.node import Node
from cotick.kernel.outside import find
from cotick.scenario.blueprint import Placed

DEFAULT_MOST_HOSTS: Final = 16


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def plan_placement(
    entities: Sequence[str],
    groups: Mapping[str, Sequence[str]],
    hosts: int | Literal["each"] | None,
    *,
    one_machine: bool = True,
    real_time: bool = False,
) -> dict[str, str]:
    """The host of each entity, in the entities' order. If `hosts` is given, the groups are ignored.

    In real time, no more hosts are shared than there are cores: a step would wait for each to be woken.
    """
    if hosts == "each":
        return _one_each(entities)
    if hosts is not None:
        return _packed(entities, hosts)
    by_path = {path: host for host, paths in groups.items() for path in paths}
    grouped = {entity: host for entity in entities if (host := _group_of(entity, by_path))}
    rest = [entity for entity in entities if entity not in grouped]
    crowded = one_machine and len(rest) > DEFAULT_MOST_HOSTS
    shared_hosts = min(DEFAULT_MOST_HOSTS, cores()) if real_time else DEFAULT_MOST_HOSTS
    planned = _packed(rest, shared_hosts) if crowded else _one_each(rest)
    renamed = _apart_from(groups, planned.values())
    return {entity: grouped.get(entity) or renamed[planned[entity]] for entity in entities}


def _one_each(entities: Sequence[str]) -> dict[str, str]:
    return {entity: entity.replace("/", ".") for entity in entities}


def _packed(entities: Sequence[str], hosts: int) -> dict[str, str]:
    if hosts < 1:
        raise InputError(f"a run needs at least one host, not {hosts}")
    hosts = min(hosts, len(entities))
    return {entity: f"host{index * hosts // len(entities)}" for index, entity in enumerate(entities)}


def _group_of(path: str, by_path: Mapping[str, str]) -> str | None:
    while by_path and path and path not in by_path:
        path = path.rpartition("/")[0]
    return by_path.get(path or "/")


def _apart_from(groups: Iterable[str], hosts: Iterable[str]) -> dict[str, str]:
    """Host names that no group uses, so that no entity joins a group by accident."""
    renamed = {host: host for host in hosts}
    taken = {*groups, *renamed}
    for host in groups:
        if host in renamed:
            while renamed[host] in taken:
                renamed[host] += "_"
            taken.add(renamed[host])
    return renamed


def check_groups(placed: Iterable[Placed], root: Node) -> None:
    first: dict[str, Placed] = {}
    for entry in placed:
        with entry.where.blamed():
            node = find(root, entry.path)
        holder = node.parent
        while holder and not holder.placed:
            holder = holder.parent
        if holder:
            raise entry.where.error(f"{entry.path} is a part of the entity {holder.path}; place that")
        for entity in node.walk(into_placed=False):
            if entity.placed and (earlier := first.setdefault(entity.path, entry)) is not entry:
                raise entry.where.error(
                    f"{entity.path} is placed twice; line {earlier.where.line} puts it on {earlier.host!r}"
                )
