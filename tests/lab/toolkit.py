"""A stand-in for NVIDIA's container toolkit. The engine's half of each route is real.

As in the real toolkit, a container is given device nodes, and the driver decides which GPU is behind each. A CDI spec
records the nodes of the day that it was written, while the hook and the runtime look them up at each start. The GPUs
behind a container's nodes appear in it as /dev/gpus/UUID. The engine runs this file as its hooks and `nvidia` runtime.
"""

import json
import os
import sys
from pathlib import Path

HOOK = "nvidia-container-runtime-hook"
RUNTIME = "nvidia-container-runtime"
CDI_HOOK = "nvidia-cdi-hook"
COMPAT_SETTING = "/etc/ld.so.conf.d/00-compat.conf"  # It is there if the image's own libcuda was put first.
NVIDIA_SMI = b"""#!/bin/sh
for uuid in $(ls /dev/gpus); do
    case $uuid in
        MIG-*) echo "GPU 0: NVIDIA A100-PCIE-40GB (UUID: GPU-7c64d1a8-e25f-93b0-4a7d-f018c6b2e359)"
               echo "  MIG 3g.20gb     Device  0: (UUID: $uuid)" ;;
        *) echo "GPU 0: NVIDIA GeForce RTX 4070 Laptop GPU (UUID: $uuid)" ;;
    esac
done
"""


def load_driver(folder, uuids):
    """Give the GPUs their minor numbers in this order, as a boot does. MIG devices belong to one more GPU."""
    whole = [uuid for uuid in uuids if not uuid.startswith("MIG-")]
    nodes = {uuid: [f"/dev/nvidia{minor}"] for minor, uuid in enumerate(whole)}
    for number, uuid in enumerate(uuid for uuid in uuids if uuid not in whole):
        nodes[uuid] = [f"/dev/nvidia{len(whole)}", f"/dev/nvidia-caps/nvidia-cap{100 + number}"]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "driver.nodes").write_text(json.dumps(nodes))
    return nodes


def write_cdi_spec(folder, uuids, *, version="0.5.0", library=None):
    """Load the driver and write its spec. `library` is a file of the driver's, which the spec mounts."""
    nodes = load_driver(folder, uuids)

    def device(name, members):
        paths = dict.fromkeys(path for uuid in members for path in nodes[uuid])
        return {"name": name, "containerEdits": {"deviceNodes": [_device_node(path) for path in paths]}}

    by_index = [device(str(index), [uuid]) for index, uuid in enumerate(uuids) if not uuid.startswith("MIG-")]
    by_uuid = [device(uuid, [uuid]) for uuid in uuids if not _is_jetson(uuid)]
    mounts = [{"hostPath": str(library), "containerPath": f"/usr/lib64/{library.name}"}] if library else []
    spec = {
        "cdiVersion": version,
        "kind": "nvidia.com/gpu",
        "devices": [*by_index, *by_uuid, device("all", uuids)],
        "containerEdits": {
            "env": ["NVIDIA_VISIBLE_DEVICES=void"],
            "deviceNodes": [_device_node("/dev/nvidiactl")],
            "hooks": [{"hookName": "createRuntime", **_hook(CDI_HOOK, folder)}],
            "mounts": [mount | {"options": ["ro", "nosuid", "nodev", "rbind", "rprivate"]} for mount in mounts],
        },
    }
    (folder / "nvidia.json").write_text(json.dumps(spec))


def write_program(path, role, driver):
    """`role` is HOOK or RUNTIME, and `driver` the folder of `load_driver`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{__file__}" {role} "{driver}" "$@"\n')
    path.chmod(0o755)


def _is_jetson(uuid):
    return not uuid.startswith(("GPU-", "MIG-"))


def _device_node(path):
    minor = int("".join(filter(str.isdigit, path)) or 255)
    return {"path": path, "hostPath": "/dev/null", "major": 195, "minor": minor, "fileMode": 438, "permissions": "rwm"}


def _hook(role, driver):
    return {"path": sys.executable, "args": [sys.executable, "-IS", __file__, role, str(driver)]}


def _asked_for(spec, nodes):
    """The GPUs of NVIDIA_VISIBLE_DEVICES. Anything but a known full UUID, or a Jetson's index, fails the start."""
    wanted = dict(entry.split("=", 1) for entry in spec["process"]["env"]).get("NVIDIA_VISIBLE_DEVICES", "void")
    known = {"0" if _is_jetson(uuid) else uuid: uuid for uuid in nodes}
    names = {"all": known, "void": [], "none": [], "": []}.get(wanted, wanted.split(","))
    for name in (name for name in names if name not in known):
        if "0" in known:
            sys.exit(f"unsupported device id: {name}")
        sys.exit(f"nvidia-container-cli: device error: {name}: unknown device")
    return [known[name] for name in names]


def _deliver(role, driver):
    state = json.load(sys.stdin)
    spec = json.loads(Path(state["bundle"], "config.json").read_text())
    nodes = json.loads(Path(driver, "driver.nodes").read_text())
    given = {device["path"] for device in spec["linux"].get("devices", ())}
    uuids = [uuid for uuid in nodes if given >= set(nodes[uuid])] if role == CDI_HOOK else _asked_for(spec, nodes)
    root = f"/proc/{state['pid']}/root{Path(state['bundle'], spec['root']['path'])}"
    files = [f"/dev/gpus/{uuid}" for uuid in uuids]
    if uuids and any(Path(root, "usr/local/cuda/compat").glob("libcuda.so.*")):  # whatever the card's brand
        files.append(COMPAT_SETTING)
    for file in files:
        Path(root + file).parent.mkdir(parents=True, exist_ok=True)
        Path(root + file).touch()


def _runtime(driver, args):
    if "create" in args:
        config = Path(args[args.index("--bundle") + 1], "config.json")
        spec = json.loads(config.read_text())
        spec.setdefault("hooks", {}).setdefault("prestart", []).append(_hook(HOOK, driver))
        config.write_text(json.dumps(spec))
    os.execvp("runc", ["runc", *args])


if __name__ == "__main__":
    _, role, driver, *arguments = sys.argv
    if role == RUNTIME:
        _runtime(driver, arguments)
    else:
        _deliver(role, driver)
