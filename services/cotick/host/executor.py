"""A partition as a host runs it: grants in, reports out.

Invariant: given the same grants, and the same patience for each, it gives the same reports.
"""

from collections.abc import Iterable
from itertools import repeat
from typing import Any, Final, TypeAlias

from cotick.kernel import lookahead, posts
from cotick.kernel.checkpoint import Checkpointer
from cotick.kernel.failure import ModelFailedError
from cotick.kernel.partition import Partition
from cotick.simulation import moving
from cotick.values.snapshot import UnsavableError
from cotick_protocol.frames import Grant, Phase, Report, Step
from cotick_protocol.time import Tag

# A promise of more entries than this is not made twice for one tag, unless the time manager asks.
_CHEAP_PROMISE: Final = 32
_AHEAD_BYTES: Final = 2**20  # in one report

_Findings: TypeAlias = dict[str, Any]  # the fields of a Report that are particular to a grant


class Executor:
    def __init__(self, partition: Partition, checkpointer: Checkpointer | None = None) -> None:
        self.partition = partition
        self._checkpointer = checkpointer or Checkpointer(partition)
        self._last_promised: Tag | None = None

    def answer(self, grant: Grant, patience: Iterable[object] = repeat(None)) -> Report:
        """Toward the grant's horizon it takes one tag for each item of `patience`, at most."""
        partition = self.partition
        found: _Findings = {}
        ahead: list[Step] = []
        try:
            if grant.ended:
                partition.end_as_promised()
            if grant.handed_over:
                lookahead.take_over(partition, grant.handed_over)
            if grant.phase is Phase.STEP:
                self._step(grant, found)
            else:
                self._obey(grant, found)
            has_room = self._run_ahead(grant, patience, ahead)
        except ModelFailedError as failed:
            failure = failed.failure
            return Report(failure.tag, counts=partition.counts, failure=failure, ahead=tuple(ahead), **found)
        if grant.lookahead_ns:
            found["handed_over"], found["horizon"] = lookahead.hand_over(partition, grant.lookahead_ns)
        tag, settle_at, now = partition.next_tag, partition.settle_at, partition.state.tag[0]
        is_last_microstep = (ahead or grant.phase is Phase.STEP) and (tag is None or tag[0] > now)
        if is_last_microstep and now in (settle_at, grant.sample_at):
            found["end"] = partition.promise_end(grant.sample if grant.sample_at == now else ())
        promise = self._promise(tag, grant.phase) if tag and has_room else None
        return Report(tag, promise, settle_at, counts=partition.counts, ahead=tuple(ahead), **found)

    def _step(self, grant: Grant, found: _Findings) -> None:
        partition, step = self.partition, self.partition.pending
        next_tag = partition.next_tag
        # With a horizon, a host that has nothing at the grant's own tag only runs ahead.
        if grant.posts or grant.tag == next_tag or not grant.horizon:
            assert partition.state.tag < grant.tag <= (next_tag or grant.tag), "a tag is out of order"
            partition.promise(grant.tag)
            found["looping"] = partition.step(grant.posts)
            found["records"] = tuple(step.take_records())
            step.take_posts()  # the coordinator has had them as a promise

    def _run_ahead(self, grant: Grant, patience: Iterable[object], ahead: list[Step]) -> bool:
        """Returns whether the report has room for a promise too."""
        if not grant.horizon:
            return True
        step, size = self.partition.pending, 0
        steps = self.partition.steps_before(grant.horizon, alone=grant.alone)
        for _, tag in zip(patience, steps, strict=False):
            sent = posts.packed(step.take_posts()) if step.posts else {}
            records = step.take_records()
            ahead.append((tag, tuple(records), tuple(sent.items())))
            size += 32 + sum(map(len, sent.values())) + sum([len(record.line) for record in records])
            if sent and grant.alone:
                return size <= _AHEAD_BYTES
            if size > _AHEAD_BYTES:
                break
        return True

    def _obey(self, grant: Grant, found: _Findings) -> None:
        partition = self.partition
        match grant.phase:
            case Phase.START:
                partition.start()
            case Phase.SETTLE:
                partition.settle(grant.tag, {})
                found["records"] = tuple(partition.pending.take_records())
                found["samples"] = partition.samples_for(grant.sample)
            case Phase.RESTRUCTURE:
                partition.restructure(grant.tag, grant.changes)
            case Phase.EXPORT:
                try:
                    move = moving.Relocation.of(*grant.changes)
                    found["checkpoint"] = moving.export(partition, self._checkpointer, move)
                except UnsavableError as error:
                    found["unsaved"] = str(error)
            case Phase.MOVE:
                partition.restructure(grant.tag, ())
                moving.follow(partition, moving.Relocation.of(*grant.changes))
            case Phase.FINISH:
                found["final"] = tuple(partition.final_states(grant.tag))
                if grant.sample:
                    found["samples"] = partition.samples_for(grant.sample)
                partition.stop()
        if grant.phase in (Phase.START, Phase.RESTRUCTURE):
            found["built"] = {path: built.summary for path, built in partition.state.built.items()}
            partition.state.built = {}

    def _promise(self, tag: Tag, phase: Phase) -> dict[str, bytes] | None:
        # Withhold a large promise: each small input before its tag would void it, and repeat the work.
        is_big = tag == self._last_promised and len(self.partition.state.events.due_at(tag)) > _CHEAP_PROMISE
        if is_big and phase is not Phase.PROMISE and not self.partition.has_promised(tag):
            return None
        self._last_promised = tag
        self.partition.promise(tag)
        return posts.packed(self.partition.pending.posts)
