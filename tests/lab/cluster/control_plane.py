"""etcd, the API server, the controllers and the scheduler, on loopback. Nodes are only objects."""

import json
import os
import secrets
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.lab.programs import PATH, Service, need, wait_for

AUDIT_SERVICE_ACCOUNTS = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
    ],
}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class ControlPlane(Service):
    """`dra` is the one version of the resource API to serve, or None."""

    def __init__(self, folder, *, dra="v1"):
        self.folder, self.dra = Path(folder), dra
        self.token = secrets.token_hex()
        self.certificate = self.folder / "tls.crt"
        self.env = {
            "PATH": PATH,
            "KUBECONFIG": str(self.folder / "admin.kubeconfig"),
            "KUBECACHEDIR": str(self.folder / "cache"),
            "KUBERC": "off",
            **{f"HELM_{name}_HOME": str(self.folder / "helm") for name in ("CACHE", "CONFIG", "DATA")},
        }
        self._processes = {}

    def __enter__(self):
        need("bin/kube-apiserver")
        try:
            self._boot()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        for process in reversed(self._processes.values()):
            process.kill()
            process.wait()

    def command(self, *args):
        """The argument list that runs `args` where the API server can be reached."""
        return list(map(str, args))

    def kubectl(self, *args, **options):
        """What kubectl prints. It must succeed."""
        return self.run("kubectl", *args, check=True, **options).stdout.strip()

    def create(self, *objects):
        self.kubectl("create", "-f", "-", input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def kubeconfig(self, name, token, namespace="default"):
        path = self.folder / f"{name}.kubeconfig"
        cluster = {"server": self.server, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": name, "context": {"cluster": "lab", "user": name, "namespace": namespace}}],
        }
        path.write_text(json.dumps(config))
        return path

    def requests_of(self, user):
        """The (verb, resource) pairs that a service account has asked for."""
        events = map(json.loads, (self.folder / "audit.log").read_text().splitlines())
        return {
            (event["verb"], "/".join(filter(None, map(event["objectRef"].get, ["resource", "subresource"]))))
            for event in events
            if event["user"]["username"] == user and "objectRef" in event
        }

    def _start(self, name, *args, env=None):
        with (self.folder / f"{name}.log").open("a") as log:
            self._processes[name] = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *self.command(*args)],
                env=os.environ | self.env | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _wait_until_succeeds(self, *args):
        def succeeds():
            for name, process in self._processes.items():
                assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-3000:]
            return self.run(*args).returncode == 0

        wait_for(succeeds, " ".join(args), seconds=180)

    def _boot(self):
        store, peer, api = (f"127.0.0.1:{port}" for port in free_ports(3))
        self.server = f"https://{api}"
        key = self._make_credentials()
        self._start(
            "etcd",
            "etcd",
            f"--data-dir={self.folder}/etcd",
            "--unsafe-no-fsync",
            *(f"--{flag}-client-urls=http://{store}" for flag in ("listen", "advertise")),
            *(f"--{flag}-peer-urls=http://{peer}" for flag in ("listen", "initial-advertise")),
            f"--initial-cluster=default=http://{peer}",
        )
        self._start_api_server(store, key)
        self._wait_until_succeeds("kubectl", "get", "--raw", "/readyz")
        common = [f"--kubeconfig={self.env['KUBECONFIG']}", "--leader-elect=false", "--secure-port=0"]
        # These two speak only v1 of the resource API.
        common.append(f"--feature-gates=DynamicResourceAllocation={self.dra == 'v1'}")
        self._start(
            "controllers",
            "kube-controller-manager",
            *common,
            "--controllers=*,-node-lifecycle-controller",  # It would taint nodes that have no kubelet.
            f"--root-ca-file={self.certificate}",
            f"--flex-volume-plugin-dir={self.folder}/flex",
            "--pvclaimbinder-sync-period=1s",
            "--horizontal-pod-autoscaler-sync-period=1s",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )
        # If it misses that a claim was bound, it would try the pod again only after five minutes.
        self._start("scheduler", "kube-scheduler", *common, "--pod-max-in-unschedulable-pods-duration=10s")
        self._wait_until_succeeds("kubectl", "get", "serviceaccount", "default")

    def _make_credentials(self):
        key = self.folder / "tls.key"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=lab"
        names = "subjectAltName=IP:127.0.0.1"
        self.run(*request.split(), "-addext", names, "-keyout", key, "-out", self.certificate, check=True)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.kubeconfig("admin", self.token)
        return key

    def _start_api_server(self, store, key):
        (self.folder / "audit.json").write_text(json.dumps(AUDIT_SERVICE_ACCOUNTS))
        versions = [
            f"resource.k8s.io/{version}={str(version == self.dra).lower()}" for version in {"v1", self.dra} if version
        ]
        self._start(
            "apiserver",
            "kube-apiserver",
            f"--etcd-servers=http://{store}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.server.rpartition(':')[2]}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={self.folder}/tokens.csv",
            "--authorization-mode=RBAC",
            f"--audit-policy-file={self.folder}/audit.json",
            f"--audit-log-path={self.folder}/audit.log",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--kubelet-preferred-address-types=InternalIP",
            "--disable-admission-plugins=TaintNodesByCondition",
            f"--runtime-config={','.join(versions)}",
            "--feature-gates=DRADeviceTaints=true",  # Otherwise it drops the taints of a ResourceSlice.
        )
