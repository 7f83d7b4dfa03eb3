"""A stand-in for NVIDIA's container toolkit. The engine's half of each route is real.

However a GPU is delivered, it appears in the container as /dev/gpus/UUID. As in the real toolkit, anything but a
known full UUID fails the start. The engine runs this file as its hook and as its `nvidia` runtime.
"""

import json
import os
import sys
from pathlib import Path

HOOK = "nvidia-container-runtime-hook"
RUNTIME = "nvidia-container-runtime"


def write_cdi_spec(folder, uuids):
    def device(name, members):
        nodes = [{"path": f"/dev/gpus/{uuid}", "hostPath": "/dev/null"} for uuid in members]
        return {"name": name, "containerEdits": {"deviceNodes": nodes}}

    spec = {
        "cdiVersion": "0.5.0",
        "kind": "nvidia.com/gpu",
        "devices": [*(device(uuid, [uuid]) for uuid in uuids), device("all", uuids)],
        "containerEdits": {"env": ["NVIDIA_VISIBLE_DEVICES=void"]},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "nvidia.json").write_text(json.dumps(spec))


def write_program(path, role, uuids):
    """`role` is HOOK or RUNTIME."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{__file__}" {role} "{",".join(uuids)}" "$@"\n')
    path.chmod(0o755)


def _hook(known):
    state = json.load(sys.stdin)
    spec = json.loads(Path(state["bundle"], "config.json").read_text())
    wanted = dict(entry.split("=", 1) for entry in spec["process"]["env"]).get("NVIDIA_VISIBLE_DEVICES", "void")
    root = Path(state["bundle"], spec["root"]["path"])
    folder = Path(f"/proc/{state['pid']}/root{root}/dev/gpus")
    for uuid in {"all": known, "void": [], "none": [], "": []}.get(wanted, wanted.split(",")):
        if uuid not in known:
            sys.exit(f"nvidia-container-cli: device error: {uuid}: unknown device")
        folder.mkdir(exist_ok=True)
        (folder / uuid).touch()


def _runtime(known, args):
    if "create" in args:
        config = Path(args[args.index("--bundle") + 1], "config.json")
        spec = json.loads(config.read_text())
        hook = {"path": sys.executable, "args": [sys.executable, "-IS", __file__, HOOK, ",".join(known)]}
        spec.setdefault("hooks", {}).setdefault("prestart", []).append(hook)
        config.write_text(json.dumps(spec))
    os.execvp("runc", ["runc", *args])


if __name__ == "__main__":
    _, role, uuids, *arguments = sys.argv
    if role == HOOK:
        _hook(uuids.split(","))
    else:
        _runtime(uuids.split(","), arguments)
