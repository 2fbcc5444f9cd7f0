"""Who keeps an instant from ending: those that act in it, less those that only pass its output on."""

from collections import defaultdict
from collections.abc import Iterable

from cotick.kernel.node import ROOT, Node, Outbox
from cotick.kernel.state import PendingStep
from cotick_protocol.frames import Involvement


def involved_in(step: PendingStep) -> tuple[Involvement, ...]:
    """A model that only listens is never due. Input counts by the outermost entity, or else the model."""
    acting = [entry.culprit() for entry in step.due if isinstance(entry, Node | Outbox)]
    heard = {
        (_outermost_path(key[2]), _outermost_path(node.rank))
        for node, bag in step.bags.items()
        for key, _, _ in bag or ()
    }
    return (*acting, *sorted(heard))


def loop_members(involved: Iterable[Involvement]) -> list[str]:
    acting: set[str] = set()
    senders: dict[str, set[str]] = defaultdict(set)
    receivers: dict[str, set[str]] = defaultdict(set)
    for item in involved:
        if isinstance(item, str):
            acting.add(item)
        else:
            senders[item[1]].add(item[0])
            receivers[item[0]].add(item[1])
    downstream = [path for path in senders if not receivers[path]]
    for path in downstream:  # it grows as it is walked
        for sender in senders[path]:
            receivers[sender].remove(path)
            if not receivers[sender] and sender in senders:
                downstream.append(sender)
    # A host in another language does not say what it hears, so a loop through it looks like a chain.
    return sorted(acting.difference(downstream) or acting)


def _outermost_path(rank: str) -> str:
    return rank.partition("\0")[0].replace("\1", "/").removeprefix("/") or ROOT
