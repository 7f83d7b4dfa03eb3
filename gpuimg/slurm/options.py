"""The sbatch options that a user may set for a job."""

import re
from dataclasses import dataclass

from gpuimg.errors import InputError

_CHOOSE_GPUS = "Choose GPUs with --gpu auto:N and --gpu-type."
_LEAVE_OUT = "Leave it out: gpuimg could not follow the job."
# These would override gpuimg's choice of GPUs, or stop it from tracking the job.
_REFUSED = {
    **dict.fromkeys(("--gres", "--gpus", "--gpus-per-node", "--gpus-per-socket", "--gpus-per-task"), _CHOOSE_GPUS),
    "--tres-per-task": _CHOOSE_GPUS,
    **dict.fromkeys(("--clusters", "--parsable", "--test-only", "--wait", "--wrap"), _LEAVE_OUT),
    "--array": "Use --each with --gpu auto:N.",
    "--chdir": "Run gpuimg in that folder.",
    "--job-name": "Use gpuimg's own --name.",
    "--nodes": "Use gpuimg's own --nodes.",
    "--partition": "Use gpuimg's own --partition.",
}


@dataclass(frozen=True)
class JobOptions:
    partition: str | None = None  # one, or several with commas
    account: str | None = None
    time: str | None = None
    gpu_type: str | None = None
    sbatch: tuple[str, ...] = ()  # any others, each --FLAG[=VALUE]

    def __post_init__(self) -> None:
        for option in [f"--partition={self.partition}", f"--gpu-type={self.gpu_type}", *self.passed_on]:
            if not option.isprintable():
                raise InputError(f"{option!r} holds a line break or a control character.", "Take it out.")
        for option in self.sbatch:
            _check(option)

    @property
    def passed_on(self) -> list[str]:
        """The options that reach Slurm as they are."""
        named = {"--account": self.account, "--time": self.time}
        return [*(f"{flag}={value}" for flag, value in named.items() if value is not None), *self.sbatch]

    def value_of(self, flag: str) -> str | None:
        """The last value of a flag among the `sbatch` options, or None if the flag is absent."""
        given = (option.partition("=") for option in reversed(self.sbatch))
        return next((value for name, _, value in given if name == flag), None)


def as_one_word(option: str) -> str:
    """Turn `--qos high` into `--qos=high`."""
    return re.sub(r"^(--[\w-]+)\s+", r"\1=", option.strip())


def _check(option: str) -> None:
    flag = option.partition("=")[0]
    if not re.fullmatch(r"--[a-z][\w-]*", flag):
        fix = "Write sbatch's long option with its value, as in --sbatch=--qos=high."
        raise InputError(f"{option!r} is not a long option.", fix)
    if flag == "--gres" and not re.search(r"[=,](gres[:/])?(gpu|shard|mps)\b", option):
        return  # Such as local scratch space.
    # sbatch accepts abbreviated flags.
    if refused := next((known for known in sorted(_REFUSED) if known.startswith(flag)), None):
        raise InputError(f"{refused} cannot be passed to sbatch.", _REFUSED[refused])
