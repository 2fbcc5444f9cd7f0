"""The services that serve a run, and their configuration: the broker, Prometheus and Grafana."""

from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Final

from cotick.bus.access import BROKER_PACKET_BYTES, BROKER_QUEUE_PACKETS
from cotick.launch.deploy.output import Files, escaped, to_yaml
from cotick.launch.deploy.service import (
    BROKER,
    BROKER_USER_ID,
    GRAFANA,
    PASSWORD_FILE,
    PROMETHEUS,
    Config,
    Health,
    Limits,
    Service,
)

MQTT_PORT: Final = 1883
PROMETHEUS_PORT: Final = 9090
ACCESS_LIST: Final = Config("mosquitto.acl", "/etc/cotick/mosquitto.acl")

_GRAFANA_PORT: Final = 3000
_LIMITS: Final = Limits(cpus=1, memory_mib=512)
_MOSQUITTO: Final = Config("mosquitto.conf", "/etc/cotick/mosquitto.conf")
_SCRAPING: Final = Config("prometheus.yaml", "/etc/cotick/prometheus.yaml")
_ALERTS: Final = Config("alerts.yaml", "/etc/cotick/alerts.yaml")
_SOURCES: Final = Config("datasources.yaml", "/etc/grafana/provisioning/datasources/cotick.yaml")
_PROVIDERS: Final = Config("dashboards.yaml", "/etc/grafana/provisioning/dashboards/cotick.yaml")
_DASHBOARD: Final = Config("dashboard.json", "/etc/cotick/dashboards/cotick.json")

MOSQUITTO_SERVICE: Final = Service(
    BROKER,
    "docker.io/library/eclipse-mosquitto:2.0",
    ["mosquitto", "-c", _MOSQUITTO.path],
    _LIMITS,
    user_id=BROKER_USER_ID,
    has_login=True,
    configs=[_MOSQUITTO, ACCESS_LIST],
    health=Health(MQTT_PORT),
)
PROMETHEUS_SERVICE: Final = Service(
    PROMETHEUS,
    "docker.io/prom/prometheus:v2.53.4",
    ["prometheus", f"--config.file={_SCRAPING.path}", "--storage.tsdb.path=/prometheus"],
    _LIMITS._replace(memory_mib=1024),
    user_id=65534,
    configs=[_SCRAPING, _ALERTS],
    storage="/prometheus",
    health=Health(PROMETHEUS_PORT, "/-/healthy", "/-/ready"),
    page_port=PROMETHEUS_PORT,
)
GRAFANA_SERVICE: Final = Service(
    GRAFANA,
    "docker.io/grafana/grafana:11.6.0",
    ["/run.sh"],
    _LIMITS,
    user_id=472,
    # Anyone who reaches it may look, and nobody can log in: so there is no password to keep.
    environment={
        "GF_AUTH_ANONYMOUS_ENABLED": "true",
        "GF_AUTH_DISABLE_LOGIN_FORM": "true",
        "GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION": "true",
        "GF_ANALYTICS_REPORTING_ENABLED": "false",
        "GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH": _DASHBOARD.path,
        "GF_PLUGINS_PREINSTALL_DISABLED": "true",
        "GF_LOG_LEVEL": "warn",
    },
    configs=[_SOURCES, _PROVIDERS, _DASHBOARD],
    storage="/var/lib/grafana",
    health=Health(_GRAFANA_PORT, "/api/health", "/api/health"),
    page_port=_GRAFANA_PORT,
)


def mosquitto_configs() -> Files:
    settings = {
        "listener": MQTT_PORT,
        "allow_anonymous": "false",
        "password_file": PASSWORD_FILE,
        "acl_file": ACCESS_LIST.path,
        "set_tcp_nodelay": "true",
        "max_queued_messages": BROKER_QUEUE_PACKETS,
        "max_packet_size": BROKER_PACKET_BYTES,
        "persistence": "false",
        "connection_messages": "false",  # each health check would be two lines
        "log_dest": "stderr",
    }
    return {_MOSQUITTO.name: "".join(f"{key} {value}\n" for key, value in settings.items()).encode()}


def prometheus_configs(targets: Mapping[str, str]) -> Files:
    """`targets` has HOST:PORT by service."""
    groups = [{"targets": [target], "labels": {"service": name}} for name, target in targets.items()]
    scraping = {
        "global": {"scrape_interval": "5s", "evaluation_interval": "5s"},
        "rule_files": [_ALERTS.name],
        "scrape_configs": [{"job_name": "cotick", "static_configs": groups}],
    }
    return {_SCRAPING.name: to_yaml(scraping), **_shipped([_ALERTS])}


def grafana_configs(prometheus_url: str) -> Files:
    source = {
        "name": "Prometheus",
        "uid": "prometheus",
        "type": "prometheus",
        "access": "proxy",
        "url": escaped(prometheus_url),
        "jsonData": {"timeInterval": "5s"},
    }
    provider = {"name": "cotick", "type": "file", "options": {"path": _DASHBOARD.path.rpartition("/")[0]}}
    return {
        _SOURCES.name: to_yaml({"apiVersion": 1, "datasources": [source]}),
        _PROVIDERS.name: to_yaml({"apiVersion": 1, "providers": [provider]}),
        **_shipped([_DASHBOARD]),
    }


def _shipped(configs: Iterable[Config]) -> Files:
    return {name: (files("cotick") / "monitor" / name).read_bytes() for name, _ in configs}
