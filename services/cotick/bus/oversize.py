"""Names the port, message or state that made a frame too large. It runs only after a frame is refused."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

from cotick.kernel.state import Parcel
from cotick.model.topology import Coupling
from cotick_protocol.codec import UNUSABLE_CONTENT, CodecError, pack_frame, unpack
from cotick_protocol.frames import Grant, Record, Report

_Item: TypeAlias = tuple[int, str]  # a size in bytes, and a description of the item


def largest_in_report(report: Report) -> str:
    """A clause to end the error with, or nothing."""
    return _largest(_in_report(report))


def largest_in_grant(grant: Grant) -> str:
    return _largest(_in_posts(grant.posts, grant.handed_over))


def _largest(items: Iterator[_Item]) -> str:
    totals: dict[str, int] = {}
    try:
        for size, what in items:
            totals[what] = totals.get(what, 0) + size
    except (CodecError, *UNUSABLE_CONTENT):  # a host in another language may have written the posts
        return ""
    if not totals:
        return ""
    what = max(totals, key=totals.__getitem__)
    return (
        f"; {totals[what] / 2**20:.0f} MiB of it is {what}. "
        "Make that smaller, spread it over several instants, or run with --in-process"
    )


def _in_report(report: Report) -> Iterator[_Item]:
    posts = [*(report.promise or {}).values(), *(post for *_, sent in report.ahead for _, post in sent)]
    yield from _in_posts(posts, (post for _, post in (report.handed_over or {}).values()))
    ahead = (record for _, records, _ in report.ahead for record in records)
    for record in (*report.records, *ahead, *(report.end.records if report.end else ())):
        yield len(record.line), _recorded(record)
    for entity, sample in {**(report.samples or {}), **(report.end.samples if report.end else {})}.items():
        yield len(pack_frame(sample)), f"the public state of {entity}"
    for final in report.final:
        yield len(final.fields), f"the final state of {final.summary_path or 'the models inside entities'}"


def _recorded(record: Record) -> str:
    port = json.loads(record.line).get("port")
    return f"the record of {f'port {port!r}' if port else f'a {record.kind}'} of {record.entity}"


def _in_posts(posts: Iterable[bytes], handed_over: Iterable[bytes]) -> Iterator[_Item]:
    for post in posts:
        for parcel in unpack(post):
            yield len(pack_frame(parcel)), _carried(*parcel)
    for post in handed_over:
        for packed in unpack(post):
            yield len(packed), _carried(*unpack(packed))


def _port(network: str, member: str, port: str) -> str:
    path = f"{network}/{member}".lstrip("/") if member else network
    return f"port {port!r} of {path}"


def _carried(parcel: int, _key: Any, path: str, detail: Any, value: Any) -> str:
    match parcel:
        case Parcel.EVENT:
            return f"for port {detail!r} of {path}"
        case Parcel.TRANSLATE:
            return f"for {_port(path, *Coupling(*detail).target)}"
        case Parcel.EVENT_IN_FLIGHT:
            return f"for {_port(path, *detail[1])}"
        case Parcel.OUTPUT:
            return f"the output of {path}"
        case _:
            _, sender, receiver, message_type, *_ = value
            return f"in messages of type {message_type!r} from {sender} to {receiver}"
