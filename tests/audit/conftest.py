import pytest

from cotick.audit.auditor import audited
from tests.kernel import harness


@pytest.fixture(autouse=True)
def audit_every_partition(monkeypatch):
    partition = harness.Partition
    monkeypatch.setattr(harness, "Partition", lambda *given: audited(partition(*given)))
