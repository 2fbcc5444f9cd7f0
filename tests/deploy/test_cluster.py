"""The manifests before Kubernetes's own API server and Job controller. There is no node, so no pod runs."""

import contextlib
import json
import secrets
import socket
import subprocess

import pytest
import trustme

from cotick.bus.children import spawn, stop
from tests.commands import MODELS, PATIENCE_S, eventually
from tests.deploy.projects import BENCH, deploy, write_files
from tests.system import require

pytestmark = pytest.mark.soak


def free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class Cluster:
    def __init__(self, config, namespace):
        self._command = [require("kubectl"), f"--kubeconfig={config}", f"--cache-dir={config.parent}"]
        self.namespace = namespace

    def attempt(self, *arguments, text=None):
        command = [*self._command, f"--namespace={self.namespace}", *arguments]
        return subprocess.run(command, input=text, capture_output=True, text=True, timeout=PATIENCE_S)

    def kubectl(self, *arguments, text=None):
        done = self.attempt(*arguments, text=text)
        assert (done.returncode, done.stderr) == (0, "")  # nor is there a warning
        return done.stdout

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "--output=json", *arguments))

    def pending(self, service):
        selectors = (
            f"--selector=app.kubernetes.io/component={service}",
            "--field-selector=status.phase=Pending",
        )
        return [pod["metadata"]["name"] for pod in self.get("pods", *selectors)["items"]]

    def end_pod(self, service, exit_status, **more):
        """As a node would report it."""
        [name] = eventually(lambda: self.pending(service))
        container = {"name": service, "state": {"terminated": {"exitCode": exit_status}}}
        patch = {"status": {"phase": "Failed", "containerStatuses": [container], **more}}
        self.kubectl("patch", "pod", name, "--subresource=status", f"--patch={json.dumps(patch)}")


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("cluster"), secrets.token_hex()
    store, peer, port = free_ports(3)
    store_url, peer_url = (f"http://127.0.0.1:{number}" for number in (store, peer))
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "ca.pem"}
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
    }
    write_files(folder, {"config": json.dumps(config), "tokens": f"{token},test,1,system:masters"})
    processes = []

    def start(program, flags):
        with (folder / f"{program}.log").open("w") as log:
            processes.append(spawn([require(program), *flags.split()], cwd=folder, stderr=log))

    def is_ready():
        assert all(process.poll() is None for process in processes), f"see the logs in {folder}"
        return Cluster(folder / "config", "default").attempt("get", "--raw=/readyz").returncode == 0

    try:
        start(
            "etcd",
            f"""--listen-client-urls={store_url} --advertise-client-urls={store_url}
            --listen-peer-urls={peer_url}""",
        )
        start(
            "kube-apiserver",
            f"""--etcd-servers={store_url} --bind-address=127.0.0.1 --secure-port={port}
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
            --service-cluster-ip-range=192.0.2.0/24
            --tls-cert-file=server.pem --tls-private-key-file=server.pem --token-auth-file=tokens
            --service-account-issuer=test --service-account-key-file=server.pem
            --service-account-signing-key-file=server.pem""",
        )
        eventually(is_ready)
        start(
            "kube-controller-manager",
            "--kubeconfig=config --controllers=job,serviceaccount --leader-elect=false --secure-port=0",
        )
        yield folder / "config"
    finally:
        stop(processes, grace_s=0)


@pytest.fixture
def cluster(kubeconfig):
    """A new namespace, held to the strictest of the Pod Security Standards."""
    cluster = Cluster(kubeconfig, f"lab-{secrets.token_hex(4)}")
    cluster.kubectl("create", "namespace", cluster.namespace)
    levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
    cluster.kubectl("label", "namespace", cluster.namespace, *levels)
    eventually(lambda: cluster.get("serviceaccounts")["items"])
    return cluster


def apply(cluster, out, *arguments):
    deploy("kubernetes", *arguments, "--out", out, "--namespace", cluster.namespace)
    cluster.kubectl("create", "-f", "-", text=deploy("secret", out))
    cluster.kubectl("apply", "-f", out)


def test_every_pod_is_admitted_and_a_job_ends_or_goes_on_as_the_manual_says(cluster, tmp_path):
    apply(cluster, out := tmp_path / "out", write_files(tmp_path / "project", BENCH))
    cluster.kubectl("apply", "-f", out / "fetch/pod.yaml")

    def job(service):
        status = cluster.get("job", f"cotick-bench-{service}")["status"]
        return status.get("failed", 0), [each["type"] for each in status.get("conditions", ())][-1:]

    cluster.end_pod("coordinator", 130)
    cluster.end_pod("tally", 137)
    cluster.end_pod("gateway-probe", 1, conditions=[{"type": "DisruptionTarget", "status": "True"}])
    eventually(lambda: cluster.pending("tally") and cluster.pending("gateway-probe"))
    eventually(lambda: job("coordinator") == (1, ["Failed"]))
    assert (job("tally"), job("gateway-probe"), cluster.pending("coordinator")) == ((1, []), (0, []), [])


def test_the_largest_deployment_can_be_applied(cluster, tmp_path):
    apply(cluster, tmp_path / "out", f"{MODELS}/ring.py:Ring", "--set", "size=250", "--run", "r" * 20)
    assert len(cluster.get("jobs")["items"]) == 501
