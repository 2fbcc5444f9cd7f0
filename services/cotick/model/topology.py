"""A network's members and couplings, and the edits that change them.

Invariant: every change is an edit that passes through `apply`. Once the network is built, edits are
allowed only within `editing`, which lists them so that the kernel and other processes can follow.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Final, NamedTuple, TypeAlias

from cotick.errors import ModelError, suggestion
from cotick.model.base import Model
from cotick.model.checks import Tolerance

End: TypeAlias = tuple[str, str]  # (member, port)

BOUNDARY: Final = ""  # in an End, the network itself

# So that memory stays flat while members come and go, a network keeps only its latest forwarding addresses.
_LEAST_HEIRS: Final = 256
_HEIRS_PER_MEMBER: Final = 8  # times the largest number of members that it has had


def label(end: End) -> str:
    return ".".join(filter(None, end))


class Coupling(NamedTuple):
    """A connection, by names only. So it is the same in every process, and survives a change of members."""

    source: End
    target: End
    delay_ns: int
    translate: str | None


class Loop(NamedTuple):
    members: tuple[str, ...]
    tolerance: Tolerance
    limit: int  # of iterations within one instant


class Add(NamedTuple):
    name: str
    model: Model
    host: str | None


class Remove(NamedTuple):
    name: str
    heir: str | None


class Connect(NamedTuple):
    coupling: Coupling


class Disconnect(NamedTuple):
    source: End
    target: End


Edit: TypeAlias = Add | Remove | Connect | Disconnect


class Topology:
    def __init__(self) -> None:
        self.members: dict[str, Any] = {}
        self.heirs: dict[str, str] = {}  # where to forward what is sent to a removed member, oldest first
        self.most_members = 0
        self.preferred_hosts: dict[str, str] = {}
        self.loops: dict[str, Loop] = {}  # by member
        self.is_built = False
        self.translations = 0  # how many couplings translate
        self._names: dict[int, str] = {}  # by the identity of the member
        self._by_source: dict[End, list[Coupling]] = {}
        self._by_member: dict[str, dict[Coupling, None]] = {}  # so that a removal is local
        self._edits: list[Edit] | None = None

    def __contains__(self, coupling: Coupling) -> bool:
        return coupling in self._by_member.get(coupling.source[0], ())

    def couplings(self) -> Iterator[Coupling]:
        return (coupling for group in self._by_source.values() for coupling in group)

    def couplings_from(self, source: End) -> Sequence[Coupling]:
        return self._by_source.get(source, ())

    def holds(self, model: Model) -> bool:
        return id(model) in self._names

    def name_of(self, member: str | Model) -> str:
        if isinstance(member, str):
            if member not in self.members:
                raise ModelError(f"there is no member {member!r}; {suggestion(member, self.members)}")
            return member
        if id(member) not in self._names:
            raise ModelError(f"that {type(member).__name__} is not a member of this network; `add` it first")
        return self._names[id(member)]

    @contextmanager
    def editing(self) -> Iterator[list[Edit]]:
        edits: list[Edit] = []
        self._edits = edits
        try:
            yield edits
        finally:
            self._edits = None

    def apply(self, edit: Edit) -> None:
        if self._edits is not None:
            self._edits.append(edit)
        elif self.is_built:
            raise ModelError("a network changes its structure only in `build`, `operate` and `adopt`")
        match edit:
            case Connect(coupling):
                self._connect(coupling)
            case Add(name, model, host):
                self.put(name, model)
                self.heirs.pop(name, None)
                if host is not None:
                    self.preferred_hosts[name] = host
            case Remove(name, heir):
                self._remove(name, heir)
            case Disconnect(source, target):
                for coupling in [known for known in self.couplings_from(source) if known.target == target]:
                    self._disconnect(coupling)

    def put(self, name: str, model: Model) -> None:
        """Stores a model under a name, replacing any model of that name."""
        if name in self.members:
            del self._names[id(self.members[name])]
        self.members[name] = model
        self._names[id(model)] = name
        self.most_members = max(self.most_members, len(self.members))

    def succeed(self, earlier: "Topology") -> None:
        """Takes over the forwarding addresses of the network that this one replaces."""
        self.heirs |= {name: heir for name, heir in earlier.heirs.items() if name not in self.members}
        self.most_members = max(self.most_members, earlier.most_members)

    def _remove(self, name: str, heir: str | None) -> None:
        for coupling in list(self._by_member.get(name, ())):
            self._disconnect(coupling)
        self._by_member.pop(name, None)
        self.preferred_hosts.pop(name, None)
        del self._names[id(self.members.pop(name))]
        if heir is not None:
            self.heirs[name] = heir
            while len(self.heirs) > _LEAST_HEIRS + _HEIRS_PER_MEMBER * self.most_members:
                del self.heirs[next(iter(self.heirs))]

    def _connect(self, coupling: Coupling) -> None:
        self._by_source.setdefault(coupling.source, []).append(coupling)
        for member, _ in (coupling.source, coupling.target):
            self._by_member.setdefault(member, {})[coupling] = None
        self.translations += coupling.translate is not None

    def _disconnect(self, coupling: Coupling) -> None:
        self._by_source[coupling.source].remove(coupling)
        if not self._by_source[coupling.source]:
            del self._by_source[coupling.source]
        for member, _ in (coupling.source, coupling.target):
            self._by_member[member].pop(coupling, None)
        self.translations -= coupling.translate is not None
