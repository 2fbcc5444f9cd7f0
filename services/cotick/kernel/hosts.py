"""What the time manager knows of its hosts between grants.

Invariant: a host's next grant tells it all that has been decided for it since its last report: that its
instant has ended as it promised, and what others have handed over to it.
"""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, Final, TypeAlias

from cotick_protocol.codec import pack
from cotick_protocol.envelope import decode
from cotick_protocol.frames import End, Grant, HandedOver, Report
from cotick_protocol.time import Tag

# A host for which more waits is sent it, so that frames stay within their limit.
_WAITING_BYTES: Final = 4 * 2**20

Due: TypeAlias = tuple[Tag | None, int | None]  # the first tag, and the first instant to settle


def deliver(posts: Iterable[tuple[str, bytes]], inbound: dict[str, list[bytes]]) -> None:
    for receiver, post in posts:
        inbound.setdefault(receiver, []).append(post)


class Hosts:
    def __init__(self) -> None:
        self.reports: dict[str, Report] = {}  # each one's last
        self._due: dict[str, Tag] = {}  # its next tag, or that of something handed over to it
        self._handed_over: dict[str, list[HandedOver]] = {}
        self._ended: set[str] = set()

    def note(self, reports: Mapping[str, Report]) -> None:
        for host, report in reports.items():
            self.reports[host] = report
            self._due.pop(host, None)
            if report.next_tag:
                self._due[host] = report.next_tag
            for waiting in self._handed_over.get(host, ()):
                self._bring_forward(host, waiting)
        for report in reports.values():
            if report.handed_over:
                self.keep_for_hosts(report.handed_over)

    def forget(self, host: str) -> Report:
        """Returns its last report."""
        self._due.pop(host, None)
        self._ended.discard(host)
        return self.reports.pop(host)

    def keep_for_hosts(self, handed_over: Mapping[str, HandedOver]) -> None:
        for host, waiting in handed_over.items():
            self._handed_over.setdefault(host, []).append(waiting)
            self._bring_forward(host, waiting)

    def _bring_forward(self, host: str, waiting: HandedOver) -> None:
        self._due[host] = min(self._due.get(host, (waiting[0], 0)), (waiting[0], 0))

    def add_news(self, grants: dict[str, Grant]) -> None:
        for host in grants.keys() & (self._handed_over.keys() | self._ended):
            posts = tuple(post for _, post in self._handed_over.pop(host, ()))
            grants[host] = grants[host]._replace(ended=host in self._ended, handed_over=posts)
            self._ended.discard(host)

    def all_handed_over(self) -> list[bytes]:
        return [post for waiting in self._handed_over.values() for _, post in waiting]

    def first_due(self, tag: Tag | None, settle_at: int | None, but: str | None = None) -> Due:
        """The earlier of these and of the hosts' own."""
        for host, due in self._due.items():
            if (tag is None or due < tag) and host != but:
                tag = due
        for host, report in self.reports.items():
            if (time := report.settle_at) is not None and host != but:
                settle_at = time if settle_at is None else min(time, settle_at)
        return tag, settle_at

    def withholding(self, tag: Tag) -> list[str]:
        return [
            host for host, report in self.reports.items() if report.promise is None and report.next_tag == tag
        ]

    def promised_posts(self, tag: Tag) -> dict[str, list[bytes]]:
        """For everyone who takes part in a tag, what the hosts send it then."""
        inbound: dict[str, list[bytes]] = {host: [] for host in self.reports if self._due.get(host) == tag}
        for report in self.reports.values():
            if report.promise and report.next_tag == tag:
                deliver(report.promise.items(), inbound)
        return inbound

    def first_not_handed_over(self) -> Iterator[Tag]:
        """For each host, the first tag at which something that it holds could reach another at once."""
        for report in self.reports.values():
            if report.next_tag:
                yield max(report.next_tag, report.horizon or report.next_tag)

    def able_to_run_before(self, horizon: Tag) -> Iterator[str]:
        for host, report in self.reports.items():
            due = self._due.get(host, horizon)
            can_run = due < horizon and (report.settle_at is None or due[0] <= report.settle_at)
            if can_run or sum(len(post) for _, post in self._handed_over.get(host, ())) > _WAITING_BYTES:
                yield host

    def take_promised_ends(self, tag: Tag, wanted: Mapping[str, Set[str]]) -> tuple[list[End], list[str]]:
        """Of the hosts that take part in a settling: the ends that hold as promised, and who must be asked.

        `wanted` has each one's entities that must be sampled.
        """
        ends, unended = [], []
        for host, report in self.reports.items():
            if host not in wanted and report.settle_at != tag[0]:
                continue
            end = report.end
            holds = end and (end.tag == tag if end.records else end.tag[0] == tag[0])
            if end and holds and end.samples.keys() >= wanted.get(host, set()):
                ends.append(end)
                self._ended.add(host)
                self.note({host: report._replace(settle_at=end.settle_at, end=None, handed_over=None)})
            else:
                unended.append(host)
        return ends, unended

    def save(self) -> Any:
        reports = {
            host: pack(report._replace(records=(), samples=None, ahead=(), handed_over=None, built=None))
            for host, report in self.reports.items()
        }
        return reports, self._handed_over, sorted(self._ended)

    def restore(self, saved: Any) -> None:
        reports, handed_over, ended = saved
        self._handed_over = {host: list(waiting) for host, waiting in handed_over.items()}
        self._ended = set(ended)
        self.note({host: decode(Report, packed) for host, packed in reports.items()})
