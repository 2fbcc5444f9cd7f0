"""What the coordinator and its hosts say to each other, journalled so that it can be said again.

Invariants:
- An exchange is one entry, which is written when its reports have come and before they are used.
- Orders need no entry before they leave, since a successor works out the same ones. If it decides
  otherwise, the host's position shows that: it is a hash of all the orders that the host has answered.
- An order with a setup has the position 0. A host's history begins at the last of those.
- A large post is written once, in its sender's report.
- The journal ends before the first failure, so that a resumed run tries again.
"""

from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any, Final, NamedTuple, TypeAlias

from cotick.errors import RunError
from cotick.kernel.failure import ModelFailedError
from cotick.runs.journal import Entry, Journal
from cotick.runs.restoring import restoring
from cotick.simulation.simulation import Result, Steps, Wait
from cotick_protocol.codec import pack_frame
from cotick_protocol.envelope import decode
from cotick_protocol.frames import Failure, Grant, Order, Phase, Report, as_history, position_after
from cotick_protocol.time import Tag, to_seconds

_FIRST_ORDER: Final = pack_frame((0, None, None))[:2]  # how an order begins whose position is 0
_LARGE_BYTES: Final = 16 * 1024  # of an order whose posts are worth looking for in the journal


class Answer(NamedTuple):
    report: Report
    packed: bytes


# Yields packed orders by host, and is sent their answers.
Orders: TypeAlias = Generator[dict[str, bytes] | Wait, dict[str, Answer], Result]


class _Abridged(NamedTuple):
    """A large order in the journal. A post that a host's last report holds is its sender and index."""

    order: bytes  # packed with no posts
    posts: tuple[bytes | tuple[str, int], ...]


class JournalledTransport:
    def __init__(self, journal: Journal, on_caught_up: Callable[[], None]) -> None:
        self.positions: dict[str, int] = {}
        self.replayed: tuple[Entry, Any] | None = None  # the journal's next entry, while it is replayed
        self._journal = journal
        self._on_caught_up = on_caught_up
        self._unreplayed: Iterator[tuple[Entry, Any]] = iter(())
        self._last_reports: dict[str, Report] = {}  # of those that this process wrote to the present segment
        self._failure: Failure | None = None  # hosts that were behind it still catch up

    def replay_since(self, segment: int) -> None:
        self._unreplayed = self._journal.since(segment)
        self.replay_next()

    def replay_next(self) -> Any:
        entry, self.replayed = self.replayed, next(self._unreplayed, None)
        if not self.replayed:
            self._on_caught_up()
        return entry and entry[1]

    def checkpoint(self, states: Mapping[str, Any]) -> None:
        """An entry never refers to an earlier segment, which may be deleted."""
        self._last_reports.clear()
        self._journal.checkpoint(states)

    def carry(self, steps: Steps[Result], *, journalled: bool = True) -> Orders[Result]:
        """Turns grants into orders. One that is not journalled, such as SAVE, leaves a host's position."""
        reports: Any = None
        while True:
            try:
                grants = steps.send(reports)
            except StopIteration as end:
                result: Result = end.value
                return result
            if isinstance(grants, Wait):
                reports = yield grants
                continue
            position_of = self.positions.get
            orders = {
                host: pack_frame((0 if grant.setup else position_of(host, 0), grant, None))
                for host, grant in grants.items()
            }
            is_journalled = journalled and next(iter(grants.values())).phase is not Phase.SAVE
            if is_journalled and self.replayed:
                reports = self._replay(grants, orders)
                continue
            answers = yield orders
            reports = {host: answer.report for host, answer in answers.items()}
            if is_journalled:
                self._write(grants, orders, answers)
                self._last_reports.update(reports)

    def _write(self, grants: dict[str, Grant], orders: dict[str, bytes], answers: dict[str, Answer]) -> None:
        entry: dict[str, tuple[bytes | _Abridged, bytes, int]] = {}
        for host, (report, packed) in answers.items():
            self._failure = self._failure or report.failure
            order = orders[host]
            stored = order if len(order) < _LARGE_BYTES else self._abridged(host, grants[host])
            self.positions[host] = position = position_after(order, len(report.ahead))
            entry[host] = stored, packed, position
        if not self._failure:
            self._journal.append(Entry.EXCHANGE, entry)

    def _abridged(self, host: str, grant: Grant) -> _Abridged:
        senders = {
            id(post): (sender, index)
            for sender, report in self._last_reports.items()
            for index, post in enumerate(_posts_for(host, report))
        }
        order = Order(0 if grant.setup else self.positions.get(host, 0), grant._replace(posts=()))
        return _Abridged(pack_frame(order), tuple(senders.get(id(post), post) for post in grant.posts))

    def _replay(self, grants: dict[str, Grant], orders: dict[str, bytes]) -> dict[str, Report]:
        assert self.replayed
        kind, entry = self.replayed
        if kind is not Entry.EXCHANGE or entry.keys() != orders.keys():
            raise strayed(next(iter(grants.values())).tag)
        reports = {}
        for host, (_, packed, position) in entry.items():
            with restoring("the journal"):
                reports[host] = report = decode(Report, packed)
            if position != position_after(orders[host], len(report.ahead)):
                raise strayed(grants[host].tag)
            self.positions[host] = position
        self.replay_next()
        return reports

    def history(self, host: str, grant_for: Callable[[bytes], Grant]) -> Iterator[bytes]:
        """The packed orders that bring a new process to where this host should be."""
        if self._failure:
            raise ModelFailedError(self._failure)
        saved, position = self._journal.saved(host), 0
        began = self._beginning(host, saved.segment)
        if saved.state and began is None:
            position, checkpoint = saved.state
            yield pack_frame(Order(position, grant_for(checkpoint)))
        last_reports: dict[str, bytes] = {}
        # A post that a joiner gets may be in a report from before it came.
        for number, (kind, entry) in enumerate(self._journal.since(saved.segment)):
            if position == self.positions.get(host, 0):
                return
            if kind is not Entry.EXCHANGE:
                continue
            if host in entry and number >= (began or 0):
                stored, report, position = entry[host]
                order = (
                    stored if isinstance(stored, bytes) else _whole(host, _Abridged(*stored), last_reports)
                )
                yield as_history(order, len(decode(Report, report).ahead))
            last_reports.update({sender: report for sender, (_, report, _) in entry.items()})

    def _beginning(self, host: str, segment: int) -> int | None:
        """The entry, counted from a segment on, at which a host of this name last came into the run."""
        began = None
        for number, (kind, entry) in enumerate(self._journal.since(segment)):
            if kind is Entry.EXCHANGE and host in entry:
                stored = entry[host][0]
                if (stored if isinstance(stored, bytes) else stored[0]).startswith(_FIRST_ORDER):
                    began = number
        return began


def _posts_for(host: str, report: Report) -> list[bytes]:
    by_tag = [*(dict(sent) for _, _, sent in report.ahead[-1:]), report.promise or {}]
    return [sent[host] for sent in by_tag if host in sent]


def _whole(host: str, abridged: _Abridged, last_reports: Mapping[str, bytes]) -> bytes:
    posts = tuple(
        post if isinstance(post, bytes) else _posts_for(host, decode(Report, last_reports[post[0]]))[post[1]]
        for post in abridged.posts
    )
    order = decode(Order, abridged.order)
    return pack_frame(order._replace(grant=order.grant._replace(posts=posts)))


def strayed(tag: Tag) -> RunError:
    return RunError(
        f"at {to_seconds(tag[0]):.12g} s the run does not repeat what its journal holds; "
        "does a network use the wall clock, global randomness or the order of a set?"
    )
