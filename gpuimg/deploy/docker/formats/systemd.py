"""A systemd unit that keeps a container running, or a drop-in that gives GPUs to an installed service."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from gpuimg import labels
from gpuimg.deploy.docker import arguments
from gpuimg.deploy.docker.formats.env import host_variables
from gpuimg.deploy.docker.gpu_routes import EngineSetup
from gpuimg.errors import InputError
from gpuimg.workload.model import BUILT_IN_NETWORKS, Workload

_UNITS = "/etc/systemd/system"
_CONTINUED = " \\\n  "
_RESTARTS = {"always": "always", "unless-stopped": "always", "on-failure": "on-failure"}


def render_unit(workload: Workload, setup: EngineSetup) -> str:
    unit = _unit_name(workload.name)
    docker = setup.program == "docker"
    needed = [_unit_name(name) for name in workload.after]
    policy, _, retries = arguments.restart_policy(workload).partition(":")
    lines = [
        f"# {_UNITS}/{unit}",
        f"# Start it with: systemctl daemon-reload && systemctl enable --now {unit}",
        "[Unit]",
        f"Description={workload.name} ({workload.profile.name}), from gpuimg",
        *(["Requires=docker.service"] if docker else []),
        " ".join(["Wants=network-online.target", *needed]),
        " ".join(["After=network-online.target", *(["docker.service"] if docker else []), *needed]),
        *(f"Requires={_unit_name(job)}" for job in workload.needed_jobs),
        *(["StartLimitIntervalSec=infinity", f"StartLimitBurst={int(retries) + 1}"] if retries else []),
        "",
        "[Service]",
        # A oneshot unit counts as started once it has succeeded, so dependent units wait for that.
        *(["Type=oneshot", "RemainAfterExit=yes"] if workload.name in workload.awaited_jobs else []),
        *_secrets(workload),
        *_commands(workload, setup, unit),
        *([f"Restart={_RESTARTS[policy]}", "RestartSec=10"] if policy in _RESTARTS else []),
        *([] if docker else ["Delegate=yes"]),
        "TimeoutStartSec=infinity",
        f"TimeoutStopSec={workload.profile.stop.seconds + 20}",
        "SuccessExitStatus=130 143",
        "",
        "[Install]",
        "WantedBy=multi-user.target",
    ]
    return "\n".join(lines) + "\n"


def render_drop_in(workload: Workload, service: str) -> str:
    if not re.fullmatch(r"\w[\w:.@-]{0,200}", service, re.ASCII):
        raise InputError(f"{service!r} is not the name of a service.", "Write it like app or app.service.")
    unit = f"{service.removesuffix('.service')}.service"
    variables = host_variables(workload)
    if odd := [name for name in variables if not name.isidentifier()]:
        raise InputError(f"systemd cannot set a variable named {odd[0]}.", "Use only letters, digits and `_`.")
    lines = [
        f"# {_UNITS}/{unit}.d/gpuimg.conf",
        f"# Apply it with: systemctl daemon-reload && systemctl restart {unit}",
        f"# An EnvironmentFile that sets the same variables wins over it. Look for one with: systemctl cat {unit}",
        "[Service]",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items()),
    ]
    return "\n".join(lines) + "\n"


def _unit_name(workload: str) -> str:
    return f"gpuimg-{workload}.service"


def _secrets(workload: Workload) -> Iterator[str]:
    if workload.secrets:
        yield f"# Put {', '.join(workload.secrets)} in this file, readable only by root."
        yield f"EnvironmentFile=-{_secrets_file(workload)}"


def _secrets_file(workload: Workload) -> str:
    return f"/etc/gpuimg/{workload.name}.env"


def _commands(workload: Workload, setup: EngineSetup, unit: str) -> Iterator[str]:
    # Containers are found by this label, so that another of the same name is never touched.
    program = setup.program
    unit_label = f"{labels.UNIT}={unit}"
    running = f"{program} ps --quiet --filter label={unit_label}"
    if workload.file_network:  # The dash ignores the error if the network exists.
        yield f"ExecStartPre=-{_line(['/usr/bin/env', program, *arguments.network_creation(workload.file_network)])}"
    if workload.mount_points_in_data and (preparation := arguments.volume_preparation(workload, setup)):
        yield f"ExecStartPre={_line(['/usr/bin/env', program, 'run', '--rm', *preparation])}"
    for folder in arguments.data_folders(workload):
        owned = f'[ -e "$0" ] || {{ mkdir -p "$0" && chown {workload.user or "0:0"} "$0"; }}'
        yield f"ExecStartPre={_line(['/bin/sh', '-c', owned, folder])}"
    stop = _line(["/bin/sh", "-c", f"{running} | xargs -r {program} stop"])

    # systemd restarts it, so the engine must not.
    options = [option for option in arguments.options(workload, setup) if option[0] != "--restart"]
    container = [*options, ("--label", unit_label), arguments.command(workload, setup)]
    if arguments.is_disposable(workload):
        yield f"ExecStartPre={_line(['/bin/sh', '-c', f'{running} --all | xargs -r {program} rm --force'])}"
        yield f"ExecStart={_lines([['/usr/bin/env', program, 'run', '--rm', '--name', workload.name], *container])}"
    else:
        script = _script(_creation(workload, setup, running, container))
        yield f"ExecStartPre={stop}"
        yield "# Like Compose, this makes a new container only after a change. The old one stays, with its files."
        yield f"ExecStartPre=/bin/sh -ec {script} {_lines([['sh'], ['--name', workload.name], *container])}"
        yield f"ExecStart={_line(['/usr/bin/env', program, 'start', '--attach', workload.name])}"
    if workload.fetch_command:
        once_up = f'until id=$({running}) && [ "$id" ]; do kill -0 "$MAINPID" || exit; sleep 1; done'
        script = f'{once_up}; exec {program} exec "$id" "$@"'
        yield f"ExecStartPost={_line(['/bin/sh', '-c', script, 'sh', *workload.fetch_command])}"
    yield f"ExecStop={stop}"


def _creation(workload: Workload, setup: EngineSetup, running: str, container: Sequence[Sequence[str]]) -> list[str]:
    """List the shell commands that create a container from "$@", unless the unit has one with the same settings."""
    program, name = setup.program, workload.name
    image = shlex.quote(arguments.image_name(workload, setup))
    network = workload.network or workload.file_network
    settings = [
        hashlib.sha256(json.dumps(container).encode()).hexdigest()[:16],
        f"$({program} image inspect --format {{{{.Id}}}} {image})",
    ]
    if network and network not in BUILT_IN_NETWORKS:  # A stopped container does not outlast its network.
        settings.append(f"$({program} network inspect --format {{{{.ID}}}} {network})")
    if workload.secrets:
        settings.append(f"$(stat -c %Y {_secrets_file(workload)} 2>/dev/null || :)")
    current = f"{running} --all --filter 'name=^{re.escape(name)}$'"
    return [
        f"{program} image inspect {image} >/dev/null 2>&1 || {program} pull {image}",
        f"label={labels.SETTINGS}={'-'.join(settings)}",
        f'[ -z "$({current} --filter label=$label)" ] || exit 0',
        f"for id in $({current}); do {program} rename $id {name[:48]}-$id; done",
        f"last=$({running} --last 1)",
        f'volumes=$([ -z "$last" ] || {program} inspect --format {shlex.quote(_unnamed_volumes(workload))} $last)',
        f'exec {program} create --label $label $volumes "$@"',
    ]


def _unnamed_volumes(workload: Workload) -> str:
    """Write a Go template that prints a --volume for each unnamed volume of a container, unless a mount replaces it."""
    targets = (json.dumps(mount.target, ensure_ascii=False) for mount in workload.all_mounts)
    conditions = " ".join(["(eq (len .Name) 64)", *(f"(ne .Destination {target})" for target in targets)])
    return "{{range .Mounts}}{{if and " + conditions + "}}--volume={{.Name}}:{{.Destination}} {{end}}{{end}}"


def _script(commands: Iterable[str]) -> str:
    """Quote shell commands as one word, with each on a line of its own."""
    return '"' + f";{_CONTINUED}".join(_escaped(command.replace("$", "$$")) for command in commands) + '"'


def _lines(parts: Iterable[Iterable[str]]) -> str:
    return _CONTINUED.join(map(_line, parts))


def _line(words: Iterable[str]) -> str:
    return " ".join(_quoted(word.replace("$", "$$")) for word in words)


def _quoted(word: str) -> str:
    """Quote one word as systemd.syntax(7) says."""
    return word if re.fullmatch(r"[\w@+=:,./-]+", word, re.ASCII) else f'"{_escaped(word)}"'


def _escaped(text: str) -> str:
    escaped = re.sub(r'[\\"]', r"\\\g<0>", text).replace("%", "%%")
    return re.sub(r"[\x00-\x1f\x7f]", lambda match: f"\\x{ord(match[0]):02x}", escaped)
