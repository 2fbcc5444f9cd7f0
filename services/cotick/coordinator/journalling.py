"""What the coordinator and its hosts say to each other, journalled so that it can be said again.

Invariants: orders are in the journal before they leave, and their reports follow them there. A host's
position is a hash of all the orders that it has answered. The journal ends before the first failure, so
that a resumed run tries again.
"""

from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from cotick.errors import RunError
from cotick.kernel.failure import ModelFailedError
from cotick.kernel.time_manager import Exchange
from cotick.runs.journal import Entry, Journal
from cotick_protocol.codec import pack
from cotick_protocol.envelope import decode
from cotick_protocol.frames import Failure, Grant, Order, Report, as_history, position_after
from cotick_protocol.time import to_seconds


class Answer(NamedTuple):
    report: Report
    packed: bytes


# Yields packed orders by host, and is sent their answers. No orders: nothing to do until asked again.
Steps: TypeAlias = Generator[dict[str, bytes], dict[str, Answer], None]


class JournalledTransport:
    def __init__(self, journal: Journal) -> None:
        self.positions: dict[str, int] = {}
        self.replayed: tuple[Entry, Any] | None = None  # the journal's next entry, while it is replayed
        self._journal = journal
        self._failure: Failure | None = None  # hosts that were behind it still catch up

    def replay_since(self, segment: int) -> None:
        self._unreplayed = self._journal.since(segment)
        self.replay_next()

    def replay_next(self) -> Any:
        entry, self.replayed = self.replayed, next(self._unreplayed, None)
        return entry and entry[1]

    def orders(self, grants: Mapping[str, Grant]) -> dict[str, bytes]:
        return {host: pack((self.positions.get(host, 0), grant, None)) for host, grant in grants.items()}

    def journalled(self, exchange: Exchange) -> Steps:
        grants = next(exchange, None)
        while grants:
            orders = self.orders(grants)
            if not self.replayed:
                self._append(Entry.ORDERS, orders)
            elif self.replay_next() != orders:
                raise _strayed(*grants.values())
            if self.replayed:
                reports = {host: decode(Report, packed) for host, packed in self.replay_next().items()}
            else:
                reports = self._note((yield orders))
            for host, order in orders.items():
                self.positions[host] = position_after(as_history(order, len(reports[host].ahead)))
            grants = _resumed(exchange, reports)

    def _note(self, answers: dict[str, Answer]) -> dict[str, Report]:
        for report, _ in answers.values():
            self._failure = self._failure or report.failure
        self._append(Entry.REPORTS, {host: answer.packed for host, answer in answers.items()})
        return {host: answer.report for host, answer in answers.items()}

    def _append(self, kind: Entry, by_host: dict[str, bytes]) -> None:
        if not self._failure:
            self._journal.append(kind, by_host)

    def off_the_record(self, exchange: Exchange) -> Steps:
        grants = next(exchange, None)
        while grants:
            answers = yield self.orders(grants)
            grants = _resumed(exchange, {host: answer.report for host, answer in answers.items()})

    def history(self, host: str, restoring: Callable[[bytes], Grant]) -> Iterator[bytes]:
        """The packed orders that bring a new process to where this host should be."""
        if self._failure:
            raise ModelFailedError(self._failure)
        saved, position = self._journal.saved(host), 0
        if saved.state:
            position, checkpoint = saved.state
            yield pack(Order(position, restoring(checkpoint)))
        said = (
            by_host[host]
            for kind, by_host in self._journal.since(saved.segment)
            if kind in (Entry.ORDERS, Entry.REPORTS) and host in by_host
        )
        while position != self.positions.get(host, 0) and (order := next(said, None)):
            order = as_history(order, len(decode(Report, next(said)).ahead))
            yield order
            position = position_after(order)


def _strayed(grant: Grant, *_: Grant) -> RunError:
    return RunError(
        f"at {to_seconds(grant.tag[0]):.12g} s the run does not repeat what its journal holds; "
        "does a network use the wall clock, global randomness or the order of a set?"
    )


def _resumed(exchange: Exchange, reports: dict[str, Report]) -> dict[str, Grant] | None:
    try:
        return exchange.send(reports)
    except StopIteration:
        return None
