"""A partition as a host runs it: grants in, reports out.

Invariants: any commit voids the promise made before it. Given the same grants, and the same patience
for each, it gives the same reports.
"""

from collections.abc import Iterable
from itertools import repeat
from typing import Any, Final, TypeAlias

from cotick.kernel import lookahead, outside
from cotick.kernel.failure import MODEL_EXCEPTIONS, ModelFailedError, blame
from cotick.kernel.partition import Partition, encoded_posts
from cotick.kernel.placement import COORDINATOR
from cotick.kernel.state import PendingStep
from cotick_protocol.frames import Grant, Phase, Report, Sample, Step
from cotick_protocol.time import Tag

# A promise of more entries than this is not made twice for one tag, unless the time manager asks.
_CHEAP_PROMISE: Final = 32
_AHEAD_BYTES: Final = 2**20  # in one report

_Findings: TypeAlias = dict[str, Any]  # the fields of a Report that are particular to a phase


class Executor:
    def __init__(self, partition: Partition) -> None:
        self.partition = partition
        self._promised: PendingStep | None = None
        self._broken_promise: Tag | None = None

    def answer(self, grant: Grant, patience: Iterable[object] = repeat(None)) -> Report:
        """Toward the grant's horizon it takes one tag for each item of `patience`, at most."""
        promised, self._promised = self._promised, None
        self._broken_promise = promised.tag if promised else self._broken_promise
        partition = self.partition
        found: _Findings = {}
        ahead: list[Step] = []
        try:
            found = self._step(grant, promised) if grant.phase is Phase.STEP else self._obey(grant)
            if grant.horizon and grant.phase is not Phase.HAND_OVER:
                self._run_ahead(grant, patience, ahead)
        except ModelFailedError as failed:
            failure = failed.failure
            return Report(failure.tag, counts=partition.counts, failure=failure, ahead=tuple(ahead), **found)
        tag = partition.state.event_list.first()
        promise = tag and self._promise(tag, grant.phase)
        return Report(tag, promise, partition.settle_at, counts=partition.counts, ahead=tuple(ahead), **found)

    def _step(self, grant: Grant, promised: PendingStep | None) -> _Findings:
        partition = self.partition
        assert grant.tag > partition.state.tag, "a tag was granted that is past"
        pending = promised if promised and promised.tag == grant.tag else partition.promise(grant.tag)
        partition.receive(pending, grant.posts)
        looping = partition.looping(pending)
        partition.step(pending)
        return {"records": tuple(pending.records), "looping": looping}

    def _obey(self, grant: Grant) -> _Findings:
        partition = self.partition
        match grant.phase:
            case Phase.START:
                partition.start()
            case Phase.SETTLE:
                records = tuple(partition.settle(grant.tag, {}).records)
                return {"records": records, "samples": {path: self._sample(path) for path in grant.sample}}
            case Phase.RESTRUCTURE:
                partition.restructure(grant.tag, grant.changes)
            case Phase.HAND_OVER if grant.horizon:
                handed_over, horizon = lookahead.hand_over(partition.state, grant.horizon)
                return {"handed_over": handed_over, "horizon": horizon}
            case Phase.AHEAD:
                lookahead.take_over(partition.state, grant.posts)
            case Phase.FINISH:
                return {"final": tuple(partition.finish(grant.tag))}
        return {}

    def _run_ahead(self, grant: Grant, patience: Iterable[object], ahead: list[Step]) -> None:
        assert grant.horizon
        # Within the lookahead, a channel can be told late, since what it carries arrives later still.
        told_late = {COORDINATOR} if grant.phase is Phase.AHEAD else set()
        size = 0
        for _, pending in zip(patience, self.partition.steps_before(grant.horizon, told_late), strict=False):
            post = encoded_posts(pending)[COORDINATOR] if pending.posts else b""
            ahead.append((pending.tag, tuple(pending.records), post))
            size += 32 + len(post) + sum([len(record.line) for record in pending.records])
            if size > _AHEAD_BYTES:
                break

    def _sample(self, path: str) -> Sample:
        try:
            sample = outside.find(self.partition.root, path).sample()
        except MODEL_EXCEPTIONS as error:
            raise blame(path, self.partition.state.tag, error)  # noqa: B904
        assert sample
        return sample

    def _promise(self, tag: Tag, phase: Phase) -> dict[str, bytes] | None:
        # Small inputs before a big tag would have its outputs worked out again after each of them.
        is_big = (
            tag == self._broken_promise and len(self.partition.state.event_list.buckets[tag]) > _CHEAP_PROMISE
        )
        if is_big and phase is not Phase.PROMISE:
            return None
        self._promised = self.partition.promise(tag)
        return encoded_posts(self._promised)
