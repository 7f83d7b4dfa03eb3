"""NAME=VALUE lines that a shell, `docker run --env-file`, Compose and systemd all read alike."""

import re

from gpuimg.errors import InputError
from gpuimg.gpus.visibility import VARIABLE
from gpuimg.workload.model import Workload


def host_variables(workload: Workload) -> dict[str, str]:
    """Return the workload's variables, less those that make sense only in its container."""
    defaults, needed = workload.profile_env, workload.profile.host_env
    kept = {name: value for name, value in workload.env.items() if name in needed or defaults.get(name) != value}
    kept.pop(VARIABLE, None)
    return workload.assignment.process_variables() | kept


def render_env(workload: Workload) -> str:
    variables = workload.assignment.runtime_variables() | host_variables(workload)
    if not workload.profile.takes_uuids:
        del variables[VARIABLE]
    for name, value in variables.items():
        # Docker would keep the quotes that a shell needs.
        if not name.isidentifier() or not re.fullmatch(r"[\w@%+=:,./-]*", value):
            raise InputError(
                f"An env file cannot hold {name}={value!r}: shells and Docker would read it differently.",
                "Use another format, or set that variable where the file is used.",
            )
    return "".join(f"{name}={value}\n" for name, value in variables.items())
