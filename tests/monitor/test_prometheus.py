"""A real Prometheus scrapes real runs: one in a single process, one with hosts, one of separate services."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlencode

from ruamel.yaml import YAML

from cotick.bus.children import spawn, stop
from tests.commands import eventually, started
from tests.end_to_end.scenarios import broker_flags
from tests.monitor.scraping import WORKS, address_of, get, samples
from tests.processes import descendants_of
from tests.system import require

ALERTS, DASHBOARD = (files("cotick.monitor") / name for name in ("alerts.yaml", "dashboard.json"))
PANELS = json.loads(DASHBOARD.read_bytes())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]

# What each run does not have, so that a query of it may be empty.
LACKS = {"alone": "device|host|refused_packets", "whole": "device", "apart": "nothing"}


def promtool(*arguments, text=None):
    done = subprocess.run([require("promtool"), *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_alert_rules_fire_when_they_should():
    cases = Path(__file__).with_name("alerts_test.yaml")
    promtool("test", "rules", cases)
    assert all(f"alertname: {rule['alert']}" in cases.read_text() for rule in alert_rules())


def test_no_timeline_is_coloured_by_thresholds():
    """Grafana would merge 0 and 1 into one green state, "< 80". That scheme is also its default."""
    timelines = [panel["fieldConfig"]["defaults"] for panel in PANELS if panel["type"] == "state-timeline"]
    assert {timeline["color"]["mode"] for timeline in timelines} == {"fixed"}


def alert_rules():
    return YAML(typ="safe").load(ALERTS.read_text())["groups"][0]["rules"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def prometheus(folder, addresses):
    """Gives a function that evaluates a query."""
    targets = [
        {"targets": [url.removeprefix("http://")], "labels": {"service": name}}
        for name, url in addresses.items()
    ]
    config = {
        "global": {"scrape_interval": "500ms"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "cotick", "static_configs": targets}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    listen = f"127.0.0.1:{free_port()}"
    flags = (f"--web.listen-address={listen}", "--scrape.discovery-reload-interval=100ms", "--log.level=warn")
    places = ("--config.file=prometheus.yml", "--storage.tsdb.path=data")
    process = spawn([require("prometheus"), *flags, *places], cwd=folder)

    def is_ready():
        assert process.poll() is None
        with contextlib.suppress(OSError):
            return get(f"http://{listen}/-/ready")[0] == 200

    def query(expression):
        status, body = get(f"http://{listen}/api/v1/query?{urlencode({'query': expression})}")
        assert status == 200, f"{expression}\n{body}"
        return json.loads(body)["data"]["result"]

    try:
        eventually(is_ready)
        yield query
    finally:
        stop([process], grace_s=0)


def test_the_dashboard_and_the_alerts_see_every_layout(amqtt, tmp_path):
    require("prometheus")
    valve, port = tmp_path / "valve", free_port()
    paced = ("--pace", 10, "--set", f"pump.valve={valve}")
    gauge = {"dialect": "json", "address": amqtt.broker.url, "username": amqtt.broker.username}
    wired = tmp_path / "wired.yaml"
    wired.write_text(
        WORKS.read_text().replace("works.py", str(WORKS.with_suffix(".py")))
        + f"devices: {json.dumps({'gauge': {**gauge, 'from': 'pump.poured'}})}"
    )
    env = {**amqtt.broker.environment(), "COTICK_DEVICE_PASSWORD": amqtt.broker.password}
    env |= {"COTICK_METRICS_PORT": "0", "COTICK_LOG_FORMAT": "json"}
    whole, apart = broker_flags(amqtt, "whole"), broker_flags(amqtt, "apart")

    with contextlib.ExitStack() as stack:

        def start(name, *arguments, **variables):
            return stack.enter_context(
                started(tmp_path / name, *arguments, cwd=tmp_path, env=env | variables)
            )

        services = {
            "alone": start("alone", "run", WORKS, "--in-process", "--run", "alone", *paced, COTICK_BROKER=""),
            # Its host inherits the variable, and must not try to take the same port.
            "whole": start(
                "whole", "run", WORKS, "--hosts", 1, *whole, *paced, COTICK_METRICS_PORT=str(port)
            ),
            "apart": start("apart", "coordinator", wired, *apart, *paced),
            "host": start("host", "entity", wired, "pump", "basin", *apart),
            "gateway": start("gateway", "gateway", wired, *apart),
        }
        addresses = {name: address_of(service) for name, service in services.items()}
        query = stack.enter_context(prometheus(tmp_path, addresses))

        def exported(name):
            return samples(get(f"{addresses[name]}/metrics")[1])

        # A host dies after its counts have been scraped, and goes through them again.
        eventually(lambda: query('cotick_model_strokes_total{run="whole"} > 3'))
        os.kill(descendants_of(services["whole"].process.pid)[-1], signal.SIGKILL)
        died_at = exported("whole")["simulated_time_seconds",]
        eventually(lambda: exported("whole")["simulated_time_seconds",] > died_at + 1)
        eventually(lambda: len(query("min_over_time(cotick_simulated_time_seconds[1s]) > 3")) == len(LACKS))

        valve.touch()  # from here on, each run is in a step that does not end
        eventually(lambda: len(query('cotick_waiting_seconds{reason="busy"} > 1')) == len(LACKS))
        for address in addresses.values():
            assert (get(f"{address}/healthz")[0], get(f"{address}/readyz")[0]) == (200, 200)
            promtool("check", "metrics", text=get(f"{address}/metrics")[1])
        for run in LACKS:
            eventually(lambda run=run: each_stroke_counts_once(exported(run)))
            for expression in QUERIES:
                check_panel(query, expression, run)
        assert query("resets(cotick_model_strokes_total[1h]) > 0") == []
        assert exported("whole")["hosts", "busy"] == 1
        assert [count for key, count in exported("whole").items() if key[0] == "host_restarts_total"] == [1]
        assert exported("apart")["device_up", "gauge"] == 1
        assert exported("gateway")["gateway_device_connected", "gauge"] == 1
        for rule in alert_rules():
            [metric] = re.findall(r"cotick_\w+", rule["expr"])
            assert query(f"last_over_time({metric}[1h])"), rule["alert"]

    for name, run in (("alone", "alone"), ("whole", "whole"), ("host", "apart")):
        lines = [json.loads(line) for line in services[name].stderr.splitlines()]
        said = {(line["run"], line["entity"], line["time"], line["message"]) for line in lines}
        assert (run, "pump", 2, "primed after 2 strokes") in said


def each_stroke_counts_once(now):
    return (
        now["model_strokes_total", "pump"] == now["simulated_time_seconds",] - 1
        and now["model_builds_total", "/"] == 1
    )


def check_panel(query, expression, run):
    filled = expression.replace("$run", run).replace("$__rate_interval", "1m")
    print(filled)
    # On a busy machine a scrape may time out, which leaves a gap.
    eventually(lambda: query(filled) or re.search(LACKS[run], expression))
