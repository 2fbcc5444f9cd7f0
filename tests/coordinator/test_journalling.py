"""The journal ends before a failure, though hosts that were behind it still get orders."""

from contextlib import closing

import pytest

from cotick.coordinator.journalling import Answer, JournalledTransport
from cotick.kernel.failure import ModelFailedError
from cotick.runs.journal import Entry, Journal
from cotick_protocol.codec import pack
from cotick_protocol.frames import Failure, Grant, Phase, Report

GRANT = Grant(Phase.STEP, (0, 0), (9, 0))
FINE, FAILED = Report(), Report(failure=Failure("pump", (5, 0), "worn out", ""))


def test_what_follows_a_failure_is_not_journalled_and_cannot_be_recovered(tmp_path):
    def exchange():
        yield {"first": GRANT}
        yield {"first": GRANT, "second": GRANT}
        yield {"second": GRANT}
        yield {"second": GRANT}

    with closing(Journal(tmp_path)) as journal:
        transport = JournalledTransport(journal, lambda: None)
        transport.replay_since(0)
        steps = transport.carry(exchange())
        next(steps)
        steps.send({"first": Answer(FINE, pack(FINE))})
        steps.send({"first": Answer(FAILED, pack(FAILED)), "second": Answer(FINE, pack(FINE))})
        steps.send({"second": Answer(FINE, pack(FINE))})
        assert [(kind, *entry) for kind, entry in journal.since(0)] == [(Entry.EXCHANGE, "first")]
        with pytest.raises(ModelFailedError, match="worn out"):
            next(transport.history("second", None))
