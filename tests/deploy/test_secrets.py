"""Keys and passwords reach the container that needs them, and nothing else."""

import json
import os

import pytest
import trustme

from cotick.bus.private import password_line
from cotick.errors import InputError
from tests.commands import output_of
from tests.deploy.projects import BENCH, deploy, write_files
from tests.deploy.written import TANK, files_in, objects_in, services_in
from tests.system import require

pytestmark = pytest.mark.usefixtures("empty_wheel")


def pem(kind, headers=""):
    return f"-----BEGIN {kind}-----\n{headers}{'Ab0+' * 16}\n-----END {kind}-----\n"


def test_no_key_or_password_gets_into_the_image(tmp_path, out, monkeypatch):
    monkeypatch.setenv("COTICK_DEVICE_PASSWORD", "sesame-77")
    secrets = {
        "old.pem": pem("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\n"),
        "deep/id": pem("OPENSSH PRIVATE KEY").replace("\n", "\r\n"),
        "account.json": json.dumps({"key": pem("EC PRIVATE KEY")}),
        "users": password_line("lab", "sesame"),
        "obu.txt": "sesame-77\n",
        "obu_Password.txt": "another",
    }
    harmless = {
        "ca.pem": pem("CERTIFICATE"),
        "passes.txt": "hunter2",
        "factor.txt": "3",
        "secret.py": "'-----BEGIN PRIVATE KEY-----'",
    }
    folder = write_files(tmp_path / "project", BENCH | secrets | harmless).parent
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=lab -keyout - -out -"
    (folder / "client.pem").write_text(output_of(require("openssl"), *request.split()))
    (folder / "client.der").write_bytes(bytes.fromhex("308204bd020100300d06092a"))
    (folder / "client.p12").write_bytes(bytes.fromhex("308209c10201033082"))
    arguments = ("compose", folder / "bench.yaml", "--out", out, "--force")
    deploy(*arguments)
    assert files_in(out / "image/scenario").keys() == {*BENCH, *harmless}

    login = ("--set", "devices.probe.username=me")  # its password could be in any file of one line
    deploy(*arguments, *login)
    assert files_in(out / "image/scenario").keys() == {*BENCH, *harmless} - {"passes.txt"}
    deploy(*arguments, *login, "--include", folder / "passes.txt")
    assert (out / "image/scenario/passes.txt").exists()
    for flags in (["--include"], ["--broker", "mqtts://broker.example", "--ca-file"]):
        with pytest.raises(InputError, match=r"client\.pem holds a private key"):
            deploy(*arguments, *flags, folder / "client.pem")


LOGINS = """
    until: 1
    entities: {tally: tally.py:Tally}
    devices:
      filed: {dialect: vanetza, address: "mqtt://a", username: one, password_file: keys/a, to: tally.heard}
      given: {dialect: vanetza, address: "mqtt://two@b", to: tally.heard}
      keyed: {dialect: vanetza, address: "mqtts://c", cert_file: keys/c, key_file: keys/d, to: tally.heard}
      probe: {dialect: j2735, listen: "udp://0.0.0.0:7001", to: tally.heard}
"""


@pytest.fixture
def logins(tmp_path):
    pair = trustme.CA().issue_cert("keyed")
    files = {
        "a": "sesame 1\nand more",
        "c": pair.cert_chain_pems[0].bytes().decode(),
        "d": pair.private_key_pem.bytes().decode(),
    }
    scenario = write_files(
        tmp_path / "project",
        BENCH | {"bench.yaml": LOGINS} | {f"keys/{name}": text for name, text in files.items()},
    )
    (scenario.parent / "keys/d").chmod(0o600)
    return scenario


def test_in_compose_only_its_gateway_has_a_devices_login(logins, out):
    deploy("compose", logins, "--out", out)
    services, keys = services_in(out), logins.parent / "keys"

    def holders(text):
        return [name for name, service in services.items() if text in json.dumps(service)]

    assert files_in(out / "image/scenario").keys() == BENCH.keys()
    assert [holders(f"{keys / name}:") for name in "acd"] == [["gateway-filed"], *[["gateway-keyed"]] * 2]
    assert holders("COTICK_DEVICE_PASSWORD_GIVEN") == holders("COTICK_DEVICE_PASSWORD") == ["gateway-given"]
    assert services["gateway-keyed"]["user"] == f"{os.getuid()}:10001"
    assert (
        "--set=devices.keyed.key_file=/run/device-login/gateway-keyed.key_file"
        in services["gateway-keyed"]["command"]
    )


def test_in_kubernetes_too_and_a_port_can_be_fixed(logins, out, tmp_path, monkeypatch):
    monkeypatch.setenv("COTICK_DEVICE_PASSWORD_GIVEN", "sesame 2")
    deploy("kubernetes", logins, "--out", out, "--node-port", "probe=30400")
    secret = json.loads(deploy("secret", out))["stringData"]
    assert secret["gateway-keyed.key_file"] == (logins.parent / "keys/d").read_text()
    assert (secret["gateway-filed.password_file"][:8], secret["COTICK_DEVICE_PASSWORD_GIVEN"]) == (
        "sesame 1",
        "sesame 2",
    )
    jobs = objects_in(out, "Job")
    for key in secret.keys() - {"broker", "coordinator", "tally"}:
        [holder] = (name for name, job in jobs.items() if f'"key": "{key}"' in json.dumps(job))
        assert holder.removeprefix("cotick-bench-gateway-") in key.lower()
    assert objects_in(out, "Service")["cotick-bench-gateway-probe"]["spec"]["ports"][0]["nodePort"] == 30400
    assert not any(b"sesame" in content for content in files_in(out).values())
    for flag, cause in (
        ("prob=30400", "did you mean 'probe'"),
        ("probe", "DEVICE=PORT"),
        ("probe=70000", "DEVICE=PORT"),
    ):
        with pytest.raises(InputError, match=cause):
            deploy("kubernetes", logins, "--out", out, "--force", "--node-port", flag)


def test_a_broker_with_no_login_needs_no_secret(out):
    assert "secret" not in deploy("kubernetes", TANK, "--out", out, "--broker", "mqtt://theirs").split()
    with pytest.raises(InputError, match="takes no password"):
        deploy("secret", out)
    (out / "run.yaml").write_text("metadata: {}")
    with pytest.raises(InputError, match="is damaged"):
        deploy("secret", out)
