"""A workload as a batch script."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from gpuimg.deploy.slurm.container import PREFIX, UserContainer
from gpuimg.deploy.slurm.images import source_of
from gpuimg.deploy.slurm.shell import ShellLines, pyxis_image, quote_in_array
from gpuimg.deploy.slurm.site import GpuChoice
from gpuimg.errors import InputError
from gpuimg.slurm.options import JobOptions
from gpuimg.text.sizes import parse_size_mib
from gpuimg.workload.request import WorkloadRequest

JobRoute = Literal["apptainer", "pyxis"]


def parse_route(via: str | None) -> JobRoute:
    if (via or "apptainer").lower() not in ("apptainer", "pyxis"):
        raise InputError(f"On Slurm, --via cannot be {via!r}.", "Choose apptainer or pyxis.")
    return "pyxis" if (via or "").lower() == "pyxis" else "apptainer"


@dataclass(frozen=True)
class BatchScript:
    request: WorkloadRequest
    container: UserContainer
    choice: GpuChoice
    options: JobOptions
    route: JobRoute
    image: str
    excluded: str = ""  # the choice's nodes, in Slurm's short form

    @property
    def name(self) -> str:
        return self.request.name

    @property
    def tasks(self) -> int | None:
        """The number of tasks, if it is a job array."""
        return self.request.selector.count if self.request.placement.each else None

    @property
    def outputs(self) -> list[str]:
        """The patterns of the files that Slurm writes its output to."""
        own = f"{self.name}-{'%A_%a' if self.tasks else '%j'}.out"
        folder = str(Path.cwd())
        if "\\" in folder and not self.options.value_of("--output"):
            raise InputError(f"Slurm cannot write a log in {folder}, for its backslash.", "Add --sbatch=--output=FILE.")
        if "%" in folder:  # Slurm would fill in the folder's name too.
            own = f"{folder.replace('%', '%%')}/{own}"
        return list(filter(None, [self.options.value_of("--output") or own, self.options.value_of("--error")]))

    @property
    def directives(self) -> list[str]:
        placement, choice, options = self.request.placement, self.choice, self.options
        own = {
            "--job-name": self.name,
            "--partition": choice.partition,
            "--nodes": placement.nodes or 1,
            "--ntasks-per-node": placement.nodes and 1,
            "--array": self.tasks and f"0-{self.tasks - 1}",
            "--gres": ",".join(filter(None, [choice.gres, options.value_of("--gres")])),
            "--nodelist": placement.node,
            "--exclude": ""
            if placement.node
            else ",".join(filter(None, [self.excluded, options.value_of("--exclude")])),
            "--cpus-per-task": placement.cpus,
            "--mem": placement.memory and f"{parse_size_mib(placement.memory)}M",
            "--output": self.outputs[0],
            "--export": options.value_of("--export") or "ALL",
        }
        words = {flag: f"{flag}={value}" for flag, value in own.items() if value}
        merged = ("--gres", "--exclude", "--output", "--export")
        passed_on = (option for option in options.passed_on if option.partition("=")[0] not in words.keys() & merged)
        return [*words.values(), *passed_on]

    @property
    def text(self) -> str:
        quote = quote_in_array(self.tasks) if self.tasks else shlex.quote
        image = pyxis_image(self.image) if self.route == "pyxis" else source_of(self.image)
        shell = ShellLines(self.container, image, quote)
        blocks = [
            ["#!/bin/bash", *self._about(), *(f"#SBATCH {_directive(option)}" for option in self.directives)],
            ["set -euo pipefail", *shell.required_key(), *shell.folders()],
            *(self._with_pyxis(shell) if self.route == "pyxis" else self._with_apptainer(shell)),
        ]
        return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"

    def _about(self) -> Iterator[str]:
        if len(self.choice.types) > 1:
            yield f"# Any of these GPUs will do: {', '.join(self.choice.types)}."
        if secrets := self.container.workload.secrets:
            yield f"# It takes these from the shell that submits it: {', '.join(secrets)}."

    def _with_apptainer(self, shell: ShellLines) -> Iterator[Sequence[str]]:
        variables = [*shell.apptainer_variables(None)]
        if not self.request.placement.nodes:
            yield from (variables, [*shell.apptainer()])
            return
        yield [*self._rendezvous(PREFIX)]
        body = [f"export {PREFIX}PET_NODE_RANK=$SLURM_NODEID", *variables, *replace(shell, indent="    ").apptainer()]
        yield ["# Each node has its own GPUs and rank.", "on_each_node() {", *(f"  {line}" for line in body), "}"]
        yield ["export -f on_each_node", f"srun {shlex.join(self._srun_options)} bash -c on_each_node"]

    def _with_pyxis(self, shell: ShellLines) -> Iterator[Sequence[str]]:
        if self.request.placement.nodes:
            yield [*self._rendezvous("")]
        yield [*shell.pyxis(self._srun_options, sets_rank=bool(self.request.placement.nodes))]

    def _rendezvous(self, prefix: str) -> Iterator[str]:
        yield "# torchrun takes its options from these. Jobs that share a node get different ports."
        yield 'nodes=($(scontrol show hostnames "$SLURM_JOB_NODELIST"))'
        yield f"export {prefix}PET_MASTER_ADDR=${{nodes[0]}}"
        yield f"export {prefix}PET_MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))"
        yield f"export {prefix}PET_NNODES=$SLURM_JOB_NUM_NODES"
        yield f"export {prefix}PET_NPROC_PER_NODE={self.container.workload.gpu_count or 1}"

    @property
    def _srun_options(self) -> list[str]:
        """srun's options. The CPUs are repeated, since some releases do not inherit them from sbatch."""
        cpus = self.options.value_of("--cpus-per-task") or self.request.placement.cpus
        return ["--export=ALL", "--kill-on-bad-exit", *([f"--cpus-per-task={cpus}"] if cpus else [])]


def _directive(option: str) -> str:
    """Quote an option for sbatch's own reader, which knows quotes, backslashes and comments."""
    flag, equals, value = option.partition("=")
    if not value.isprintable():
        raise InputError(f"{option!r} cannot stand on one line of a script.", "Take out the control character.")
    is_plain = re.fullmatch(r"[\w%+,./:=@\[\]-]*", value)
    return option if is_plain else flag + equals + '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
