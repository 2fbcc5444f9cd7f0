import pytest

from tests.guards.bench import Bench, undisturbed


@pytest.fixture(scope="session")
def digest(tmp_path_factory):
    return undisturbed(tmp_path_factory.mktemp("undisturbed"))[0]


@pytest.fixture
def bench(tmp_path):
    """A run that is under way."""
    with Bench(tmp_path) as bench:
        bench.steps(10)
        assert bench.controller.first_tag_at is not None
        yield bench
