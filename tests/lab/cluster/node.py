"""A control plane with a real kubelet and containerd, all in namespaces of their own."""

import io
import json
import os
import resource
import subprocess
import tarfile
from hashlib import sha256
from pathlib import Path

from tests.lab.cluster import hardware
from tests.lab.cluster.control_plane import ControlPlane
from tests.lab.programs import LAB, need, need_root, wait_for

HERE = Path(__file__).parent
CGROUPS = Path("/sys/fs/cgroup")
ADDRESS = "10.88.0.1"

# The kubelet has fixed paths, and writes sysctls that no namespace isolates: it gets folders and files of ours.
PREPARE = f"""
set -eu
ip link set lo up
ip link add cni0 type bridge && ip addr add {ADDRESS}/24 dev cni0 && ip link set cni0 up
mount --make-rshared /
mount -t tmpfs tmpfs /run
mkdir -p lib log sysctl /run/cdi
mount --bind lib /var/lib
mount --bind log /var/log
for name in vm/{{overcommit_memory,panic_on_oom}} kernel/panic{{,_on_oops}} kernel/keys/root_max{{keys,bytes}}; do
    cat "/proc/sys/$name" >"sysctl/${{name##*/}}"
    mount --bind "sysctl/${{name##*/}}" "/proc/sys/$name"
done
touch prepared
exec docker-init -- sleep infinity
"""

CONTAINERD = """
version = 2
root = "/var/lib/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "lab.invalid/pause:1"
restrict_oom_score_adj = true
enable_cdi = true
cdi_spec_dirs = ["/run/cdi"]
cni = {{ bin_dir = "{lab}/cni/usr/lib/cni", conf_dir = "{folder}/cni" }}
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.nvidia.runtime_type = "io.containerd.runc.v2"
"""


class OneNodeCluster(ControlPlane):
    """Its node offers `cards` through a stand-in DRA plugin, which sets GPU_n=UUID in a container for each."""

    node = "lab-node"

    def __init__(self, folder, cards):
        super().__init__(folder)
        self.cards = cards
        self._cgroup = f"gpuimg-cluster-{os.getpid()}"
        self._init = None

    def command(self, *args):
        enter = ["nsenter", "--target", self._init, "--net", "--mount", "--pid", f"--wdns={Path.cwd()}"]
        return list(map(str, [*(enter if self._init else []), *args]))

    def stop(self):
        super().stop()
        wait_for(self._remove_cgroups, "the pods' cgroups to empty")

    def add_image(self, name, script, programs=None):
        """A busybox image whose entrypoint is a shell script, with more scripts at the paths of `programs`."""
        archive = self.folder / "image.tar"
        archive.write_bytes(image_archive(name, script, programs or {}))
        self.run("ctr", "--namespace=k8s.io", "images", "import", archive, check=True)

    def _boot(self):
        need("bin/containerd")
        need_root()
        namespaces = ["--net", "--mount", "--pid", "--mount-proc", "--fork", "--kill-child"]
        self._start("namespaces", "unshare", *namespaces, f"--wd={self.folder}", "bash", "-c", PREPARE)
        self._wait_until_succeeds("test", "-e", f"{self.folder}/prepared")
        pid = self._processes["namespaces"].pid
        self._init = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
        self._start_containerd()
        super()._boot()
        self.add_image("lab.invalid/pause:1", "trap exit TERM; sleep 1000000 & wait")
        self._start_kubelet()
        self._wait_until_succeeds("kubectl", "wait", "--for=condition=Ready", f"node/{self.node}", "--timeout=5s")
        self.create(*hardware.device_classes(), hardware.resource_slice(self.node, self.cards))
        uuids = [card.uuid for card in self.cards]
        self._start("plugin", "python3", HERE / "dra_plugin.py", *uuids, env={"PYTHONPATH": str(need("grpc"))})

    def _start_containerd(self):
        bridge = {"type": "bridge", "bridge": "cni0", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}
        (self.folder / "cni").mkdir()
        network = {"cniVersion": "1.0.0", "name": "lab", "plugins": [bridge]}
        (self.folder / "cni/lab.conflist").write_text(json.dumps(network))
        (self.folder / "containerd.toml").write_text(CONTAINERD.format(lab=LAB, folder=self.folder))
        self._start("containerd", "containerd", "--config", self.folder / "containerd.toml")

    def _start_kubelet(self):
        for hierarchy in self._hierarchies():
            (hierarchy / self._cgroup).mkdir(exist_ok=True)
        if (CGROUPS / "cpuset").is_dir():
            for name in ("cpuset.cpus", "cpuset.mems"):
                (CGROUPS / "cpuset" / self._cgroup / name).write_text((CGROUPS / "cpuset" / name).read_text())
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "address": ADDRESS,
            # Its port exists only in the private network namespace.
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
            "cgroupRoot": f"/{self._cgroup}",
            "failCgroupV1": False,
            "failSwapOn": False,
            "enforceNodeAllocatable": [],
            "oomScoreAdj": 0,
            "maxOpenFiles": resource.getrlimit(resource.RLIMIT_NOFILE)[1],
            "makeIPTablesUtilChains": False,
            "resolvConf": "",
            "volumePluginDir": f"{self.folder}/flex",
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "100Mi"},
        }
        (self.folder / "kubelet.json").write_text(json.dumps(config))
        files = [f"--config={self.folder}/kubelet.json", f"--kubeconfig={self.env['KUBECONFIG']}"]
        self._start("kubelet", "kubelet", *files, f"--hostname-override={self.node}", f"--node-ip={ADDRESS}")

    @staticmethod
    def _hierarchies():
        return [CGROUPS] if (CGROUPS / "cgroup.controllers").exists() else list(CGROUPS.iterdir())

    def _remove_cgroups(self):
        ours = [path for hierarchy in self._hierarchies() if (path := hierarchy / self._cgroup).is_dir()]
        remove = ["find", *ours, "-depth", "-type", "d", "-delete"]
        return not ours or subprocess.run(remove, capture_output=True, check=False).returncode == 0


def tar_of(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), 0o755
            archive.addfile(member, io.BytesIO(data))
        for name in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, "/busybox"
            archive.addfile(member)
    return buffer.getvalue()


def image_archive(name, script, programs):
    busybox = need("bin/busybox")
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    files = {"busybox": busybox.read_bytes()} | {path: text.encode() for path, text in programs.items()}
    layer = tar_of(files, sorted({f"bin/{applet}" for applet in applets} - set(files)))
    config = {
        "architecture": "amd64",
        "os": "linux",
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256(layer).hexdigest()}"]},
        "config": {"Env": ["PATH=/bin"], "Entrypoint": ["sh", "-c", script, "app"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    return tar_of(
        {"layer.tar": layer, "config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    )
