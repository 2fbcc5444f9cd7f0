from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def tank():
    return str(HERE.parent / "models/tank.yaml")


@pytest.fixture(scope="session")
def plant():
    return f"{HERE}/plant.py:Plant"


@pytest.fixture(params=[None, 2], ids=["in one process", "on hosts"])
def hosts(request):
    return request.param
