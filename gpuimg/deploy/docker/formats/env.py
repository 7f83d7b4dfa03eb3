"""NAME=VALUE lines that a shell, `docker run --env-file`, Compose and systemd all read alike."""

import re

from gpuimg.errors import InputError
from gpuimg.workload.model import Workload


def host_variables(workload: Workload) -> dict[str, str]:
    """Its variables, less those that only make sense in its container."""
    profile = workload.profile
    own = dict(zip(profile.env, workload.fill(profile.env.values()), strict=True))
    kept = {name: value for name, value in workload.env.items() if name in profile.host_env or own.get(name) != value}
    return {"CUDA_VISIBLE_DEVICES": ",".join(workload.uuids), "CUDA_DEVICE_ORDER": "PCI_BUS_ID", **kept}


def render_env(workload: Workload) -> str:
    variables = {"NVIDIA_VISIBLE_DEVICES": ",".join(workload.uuids) or "void", **host_variables(workload)}
    if not workload.profile.takes_uuids:
        del variables["CUDA_VISIBLE_DEVICES"]
    for name, value in variables.items():
        # Docker would keep the quotes that a shell needs.
        if not name.isidentifier() or not re.fullmatch(r"[\w@%+=:,./-]*", value):
            raise InputError(
                f"An env file cannot hold {name}={value!r}: shells and Docker would read it differently.",
                "Use another format, or set that variable where the file is used.",
            )
    return "".join(f"{name}={value}\n" for name, value in variables.items())
