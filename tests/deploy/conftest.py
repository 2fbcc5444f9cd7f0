import pytest

from cotick.launch.deploy import image
from tests.deploy.projects import write_plant


@pytest.fixture
def empty_wheel(monkeypatch):
    """Zipping cotick is most of the work of writing a deployment."""
    monkeypatch.setattr(image, "_wheel", bytes)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def plant(tmp_path):
    return write_plant(tmp_path / "project")
