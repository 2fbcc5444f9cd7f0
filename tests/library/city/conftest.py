import pytest


@pytest.fixture(scope="module", autouse=True)
def every_sumo_forked(forked_sumo):
    """It lasts for a module, because modules keep runs in their own fixtures."""


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """So that no test finds what an earlier one has read or learned."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("cache")))
    return folder / "cotick/cities"
