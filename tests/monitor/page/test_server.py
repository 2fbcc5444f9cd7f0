"""What the page's server refuses."""

import socket

import pytest

import cotick
from cotick.monitor.page.listener import HttpListener
from tests.monitor.page.browsing import JSON, STEP, fetch, time_of


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/news", None, {"Host": "localhost:1234"}, 200),  # through a tunnel
        ("/news?since=junk", None, {}, 200),
        ("/", None, {"Host": "rebound.example", "Authorization": ""}, 401),
        ("/news", None, {"Authorization": ""}, 401),
        ("/last", None, {"Authorization": ""}, 401),
        ("/command", STEP, {**JSON, "Authorization": ""}, 401),
        ("/news", None, {"Sec_Fetch_Site": "same-site"}, 403),
        ("/command", STEP, {**JSON, "Origin": "http://elsewhere.example"}, 403),
        ("/command", STEP, {**JSON, "Origin": "null"}, 403),
        ("/command", STEP, {"Content_Type": "text/plain"}, 415),
        ("/command", None, {}, 405),
        ("/command", '{"command": "jump"}', JSON, 400),
        pytest.param("/command", " " * 300_000 + STEP, JSON, 413, id="too long"),
    ],
)
def test_the_server_refuses_strangers_and_nonsense(held, path, body, headers, status):
    _, url = held
    assert (fetch(url, path, body, **headers)[0], time_of(url)) == (status, 0)


def test_a_port_that_is_taken_and_a_weak_token_are_bad_input(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(cotick.InputError, match="--ui-port"):
        HttpListener.open(*taken.getsockname())
    monkeypatch.setenv("COTICK_UI_TOKEN", "short")
    with pytest.raises(cotick.InputError, match="at least 16"):
        HttpListener.open("127.0.0.1", 0)
