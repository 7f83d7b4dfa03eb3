"""The options that say that Slurm is meant, and what a job asks of it."""

from dataclasses import dataclass
from typing import Annotated

from gpuimg.cli.options import Repeated
from gpuimg.cli.options.groups import option_in
from gpuimg.errors import InputError
from gpuimg.slurm.options import JobOptions, as_one_word

slurm_option = option_in("Slurm")

OnSlurm = Annotated[bool, slurm_option("--slurm", None, "Use the Slurm cluster that you are logged in to.")]


@dataclass(frozen=True)
class SlurmOptions:
    partition: Annotated[str | None, slurm_option("--partition", "NAME", "The partition to use.")] = None
    account: Annotated[str | None, slurm_option("--account", "NAME", "The account to charge.")] = None
    time: Annotated[str | None, slurm_option("--time", "TIME", "The job's time limit, such as 4:00:00.")] = None
    gpu_type: Annotated[
        str | None, slurm_option("--gpu-type", "TYPE", "Only GPUs of this Slurm type, such as a100.")
    ] = None
    sbatch: Annotated[
        Repeated, slurm_option("--sbatch", "OPTION", "Pass an option to sbatch: --sbatch=--qos=high.")
    ] = None

    def parsed(self) -> JobOptions:
        others = tuple(map(as_one_word, self.sbatch or ()))
        return JobOptions(self.partition, self.account, self.time, self.gpu_type, others)

    def refuse(self, fix: str) -> None:
        """Raise if any of them is given. Call it when the target is not Slurm."""
        if given := next((name for name, value in vars(self).items() if value is not None), None):
            raise InputError(f"--{given.replace('_', '-')} is for Slurm.", fix)


def refuse_kubernetes(is_chosen: bool) -> None:
    if is_chosen:
        raise InputError("--cluster, --context and --namespace are for Kubernetes, not Slurm.", "Leave them out.")


def refuse_inventory(is_given: bool) -> None:
    if is_given:
        fix = "Leave it out. Away from the cluster, name the GPUs with --gpu-type."
        raise InputError("A job's GPUs come from Slurm itself, not from --inventory.", fix)
