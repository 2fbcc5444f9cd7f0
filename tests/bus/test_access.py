"""The access list as text. tests/end_to_end/test_security.py tries it on Mosquitto."""

import re
from pathlib import Path

import pytest

from cotick.bus.access import BROKER_PACKET_BYTES, Permit, Role, access_list
from cotick.errors import InputError

DEPLOYED = Path(__file__).parents[2] / "deploy" / "mosquitto"
HEADING = "# For the vehicle-road example, under any run's name. Written by cotick.bus.access.\n\n"
PERMITS = [
    Permit("coordinator", Role.COORDINATOR),
    Permit("vehicles", Role.HOST, "vehicles"),
    Permit("roadside", Role.HOST, "roadside"),
    Permit("obu", Role.DEVICE, "obu"),
    Permit("operator", Role.OPERATOR),
    Permit("observer", Role.OBSERVER),
]


def test_the_deployed_list_is_the_generated_one():
    assert (DEPLOYED / "acl").read_text() == HEADING + access_list(PERMITS), (
        "write it anew with `python -m tests.bus.test_access`"
    )


def test_the_deployed_broker_takes_our_largest_packet():
    config = (DEPLOYED / "mosquitto.conf").read_text()
    assert re.findall(r"^max_packet_size (\d+)$", config, re.MULTILINE) == [str(BROKER_PACKET_BYTES)]


@pytest.mark.parametrize("user", ["", "a b", "a:b", "a\ntopic #", "a\r", "a\0", "a\u2028b", "a\ud800"])
def test_a_user_stays_a_name(user):
    with pytest.raises(InputError, match="cannot name a user"):
        access_list([Permit(user, Role.OBSERVER)])


@pytest.mark.parametrize("name", ["", "+", "#", "a/b", "a\ntopic x", " a"])
def test_hosts_devices_and_runs_stay_one_level_of_a_topic(name):
    for role in (Role.HOST, Role.JOINER, Role.DEVICE):
        with pytest.raises(InputError, match=f"cannot name a {role}"):
            access_list([Permit("user", role, name)])
    with pytest.raises(InputError, match="cannot name a run"):
        access_list([], name)


def test_a_name_for_a_role_that_has_none_is_not_ignored():
    with pytest.raises(InputError, match="only a host, a joiner or a device"):
        access_list([Permit("user", Role.OPERATOR, "tank")])


def test_a_joiner_has_its_own_topics_and_the_beacon_and_no_more():
    assert access_list([Permit("visitor", Role.JOINER, "tap2")], "lab").splitlines()[2:] == [
        "topic write cotick/+/lab/host/tap2/up",
        "topic read cotick/+/lab/host/tap2/down",
        "topic read cotick/v1/lab/coordinator",
    ]


if __name__ == "__main__":
    (DEPLOYED / "acl").write_text(HEADING + access_list(PERMITS))
