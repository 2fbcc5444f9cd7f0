import pytest

from tests.end_to_end.mishaps import Lab
from tests.system import require


@pytest.fixture
def lab(tmp_path):
    require("mosquitto")
    lab = Lab(tmp_path)
    with lab.exits:
        yield lab
