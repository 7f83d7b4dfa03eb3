"""Options that are passed to the engine unchanged, for settings that gpuimg has no option for."""

import re
from collections.abc import Iterable

from gpuimg.errors import InputError

_CHANGE_GPUS = ("--gpus", "--runtime", "--privileged", "--device-cgroup-rule", "--env-host", "--volumes-from")
# These change the GPUs only with a value that names NVIDIA's devices, WSL's, or all of /dev.
_MAY_CHANGE_GPUS = ("--device", "--mount", "--annotation")
_GPU_DEVICES = re.compile(r"nvidia|/dev/dxg|(^|=)/dev/?([:,]|$)", re.IGNORECASE)
# gpuimg's checks need to know these, so each must be given as its own option instead.
_OWN_OPTIONS = {
    **{flag: flag for flag in ("--env", "--name", "--network", "--shm-size", "--user", "--volume", "--workdir")},
    "--detach": "--detach",
    "--env-file": "--env",
    "--env-merge": "--env",
    "--net": "--network",
    "--pull": "--pull",
}


def parse_engine_args(given: Iterable[str]) -> tuple[str, ...]:
    """Return each option as one word, --FLAG[=VALUE], so that none can be taken for the image or hide another."""
    options: list[str] = []
    for word in given:
        if word.startswith("--") and word != "--":
            options.append(re.sub(r"^([\w-]+)\s+", r"\1=", word))
        elif options and "=" not in options[-1] and not re.match(r"-\D", word):
            options[-1] += f"={word}"
        else:
            fix = "Write the engine's long option with its value, as in --engine-arg=--memory=16g."
            raise InputError(f"{word!r} is not a long option.", fix)
    for option in options:
        _check(option)
    return tuple(options)


def _check(option: str) -> None:
    flag, _, value = option.partition("=")
    if flag in _CHANGE_GPUS or (flag in _MAY_CHANGE_GPUS and _GPU_DEVICES.search(value)):
        raise InputError(f"{option} would change which GPUs the container has.", "Choose them with --gpu alone.")
    if flag in _OWN_OPTIONS:
        raise InputError(f"{flag} cannot be passed to the engine.", f"Use gpuimg's own {_OWN_OPTIONS[flag]}.")
    if flag in ("--rm", "--label-file") or (flag == "--label" and value.startswith("gpuimg.")):
        raise InputError(f"With {option} gpuimg could lose track of the container.", "Leave it out.")
