import fcntl
import os
import signal
from collections import defaultdict
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from cotick import collector
from cotick.bus.private import private_broker
from tests.commands import FORKS
from tests.library.city import forks
from tests.system import require

# Debian puts Mosquitto here, off a plain user's PATH.
os.environ["PATH"] += os.pathsep + "/usr/sbin"
# The threads of OpenBLAS spin as they start, in each process that imports numpy or scipy.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# A full collection walks over all that pytest holds, so free the garbage of earlier runs less often.
collector._MOST_SHARE_OF_TIME = 0.004

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")
# Hypothesis also draws constants from the modules that are loaded, and those depend on the tests before.
providers._get_local_constants = providers.Constants

TESTS_IN_A_SHARE = 3


def pytest_addoption(parser):
    parser.addoption("--share", metavar="KEY", help="run only a few of the tests, which this text chooses")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Every worker collects every file. One at a time, so that the first compiles it for the others."""
    if not isinstance(collector, pytest.Module):
        return (yield)
    with collector.path.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with collector.young_objects_spared():
        return (yield)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    # The manual's tests are the longest. At the end of the suite, they would leave a core idle.
    items.sort(key=lambda item: item.path.name != "test_docs.py")
    # A share has one case of each of its tests, so a test with many cases does not crowd out the others.
    if key := config.getoption("share"):
        cases, dice = defaultdict(list), Random(key)
        for item in items:
            cases[item.nodeid.partition("[")[0]].append(item)
        chosen = dice.sample(sorted(cases), min(TESTS_IN_A_SHARE, len(cases)))
        items[:] = [dice.choice(cases[name]) for name in chosen]


@pytest.fixture(scope="session", autouse=True)
def collecting_as_in_a_run():
    """Runs ask only whether any object is frozen. The true count would walk over all that pytest holds."""
    with collector.seldom_collecting(), patch("gc.get_freeze_count", lambda: 1):
        yield


@pytest.fixture(scope="module")
def forked_sumo():
    with patch("cotick.library.city.fine.process.subprocess", forks):
        yield


@pytest.fixture
def one_hash_seed():
    """Spares `verify` its second process, for a test that has nothing to do with the order of sets."""
    with patch("cotick.study.verify.try_second_hash_seed"):
        yield


@pytest.fixture(scope="session")
def mosquitto():
    """A private Mosquitto, shared by all tests: keep to topics and client ids of your own."""
    require("mosquitto")
    with private_broker("mosquitto") as private:
        yield private


@pytest.fixture(scope="session")
def amqtt():
    """A private amqtt, shared likewise."""
    with private_broker("amqtt") as private:
        yield private


@pytest.fixture(scope="session", params=["mosquitto", "amqtt"])
def broker(request):
    """Each kind of private broker in turn."""
    return request.getfixturevalue(request.param)


def pytest_sessionstart():
    """A shell ignores Ctrl-C for a job in the background, and the commands under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_sessionfinish():
    FORKS.close()
