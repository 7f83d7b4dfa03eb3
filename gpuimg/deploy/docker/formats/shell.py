"""A `docker run` or `podman run` line, for a POSIX shell."""

import re
import shlex
from collections.abc import Sequence

from gpuimg.deploy.docker import arguments
from gpuimg.deploy.docker.gpu_routes import EngineSetup
from gpuimg.workload.model import Workload


def render_shell(workloads: Sequence[Workload], setup: EngineSetup, *, detach: bool = False) -> str:
    networks = dict.fromkeys(workload.file_network for workload in workloads if workload.file_network)
    blocks = [_network(name, setup) for name in networks]
    blocks += [_lines(workload, setup, detach or workload.is_service) for workload in workloads]
    return "\n".join(blocks)


def _network(name: str, setup: EngineSetup) -> str:
    exists = _line([setup.program, "network", "inspect", name])
    return f"{exists} >/dev/null 2>&1 ||\n  {_line([setup.program, *arguments.network_creation(name)])}\n"


def _lines(workload: Workload, setup: EngineSetup, detach: bool) -> str:
    # Without --rm, what it wrote stays in the container until `gpuimg stop` saves it.
    start = [setup.program, "run", "--detach" if detach else "--interactive"]
    if detach or workload.name != workload.profile.name:
        start += ["--name", workload.name]
    if workload.is_service and not workload.restart:
        start += ["--restart", arguments.RESTART]
    parts = [start, *arguments.options(workload, setup), arguments.command(workload, setup)]
    commands = [" \\\n  ".join(map(_line, parts))]
    if workload.data and workload.data.from_host:
        commands.insert(0, _line(["mkdir", "-p", *arguments.data_folders(workload)]))
    if workload.mount_points_in_data and (preparation := arguments.volume_preparation(workload, setup)):
        commands.insert(0, _line([setup.program, "run", "--rm", *preparation]))
    if workload.fetch_command:
        commands.append(_line([setup.program, "exec", workload.name, *workload.fetch_command]))
    waits = [f'[ "$({_line([setup.program, "wait", job])})" = 0 ]' for job in workload.needed_jobs]
    return " &&\n".join([*waits, *commands]) + "\n"


def _line(words: Sequence[str]) -> str:
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """Quote as shlex does, but with double quotes where those are safe and easier to read."""
    return f'"{word}"' if "'" in word and not re.search(r'["$`\\!]', word) else shlex.quote(word)
