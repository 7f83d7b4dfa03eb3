"""A container as lines of bash, for Apptainer or for Pyxis."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpuimg.deploy.slurm.container import INHERITED_PREFIXES, PREFIX, UserContainer
from gpuimg.errors import InputError
from gpuimg.gpus.assignment import fill_placeholders
from gpuimg.gpus.visibility import ORDER, PCI_ORDER, VARIABLE
from gpuimg.text.image_names import Repository, is_image_file, names_its_registry

_RANK = "\0"  # A placeholder, which no argument or variable can contain.
# Enroot hands a container all of the host's variables that its image does not set.
_SHADOWING = "PYTHONPATH PYTHONHOME PYTHONUSERBASE VIRTUAL_ENV CONDA_PREFIX CUDA_HOME CC CXX HF_HOME"

Quote = Callable[[str], str]


def quote_in_array(count: int) -> Quote:
    """Return a way to quote words in which {rank} becomes the task's index."""

    def quote(word: str) -> str:
        parts = fill_placeholders(word, {"rank": _RANK, "count": str(count)}).split(_RANK)
        return '"$SLURM_ARRAY_TASK_ID"'.join(part and shlex.quote(part) for part in parts) or "''"

    return quote


@dataclass(frozen=True)
class ShellLines:
    container: UserContainer
    image: str  # as the program takes it
    quote: Quote = shlex.quote
    indent: str = "  "  # of a command's later lines

    def folders(self) -> list[str]:
        return [self._command([("mkdir", "-p"), *((folder,) for folder in self.container.folders_to_make)])]

    def required_key(self) -> list[str]:
        """Write a line that fails if the app's key is unset, since the node's other users could then use the app."""
        variable = self.container.workload.profile.key_variable
        return [f': "${{{variable}:?Export it first.}}"'] if variable else []

    def apptainer_variables(self, of_gpus: Mapping[str, str] | None) -> Iterator[str]:
        """Export the container's variables past --cleanenv. Without `of_gpus`, it gets the GPUs that Slurm granted."""
        if of_gpus is None:
            yield "# Apptainer shows every GPU, so this keeps the job to its own."
            yield f'export {PREFIX}{VARIABLE}="${{{VARIABLE}-}}"'
            of_gpus = {ORDER: PCI_ORDER}
        yield from self._exports({**of_gpus, **self.container.apptainer_variables}, PREFIX)
        families = " ".join(f'"${{!{prefix}@}}"' for prefix in INHERITED_PREFIXES)
        yield f"for name in {' '.join([families, *self.container.workload.secrets])}; do"
        yield f'  [ -z "${{!name+set}}" ] || export "{PREFIX}$name=${{!name}}"'
        yield "done"

    def apptainer(self) -> Iterator[str]:
        if self.container.workload.fetch_command:
            yield f"{self._command(self.container.apptainer_command(self.image, fetching=True))} &"
        yield f"exec {self._command(self.container.apptainer_command(self.image))}"

    def pyxis(self, srun: Sequence[str], *, sets_rank: bool) -> Iterator[str]:
        container, workload = self.container, self.container.workload
        if not workload.replaces_entrypoint:
            raise InputError("Under Pyxis, gpuimg runs only a command.", "Give one after --, or use --via apptainer.")
        variables = {"NVIDIA_VISIBLE_DEVICES": "all" if workload.gpu_count else "void", ORDER: PCI_ORDER}
        variables |= container.variables
        yield f"unset {_SHADOWING}"
        yield "# With the image's `void`, Enroot would add no driver. Slurm keeps the job to its own GPUs."
        yield from self._exports(variables, "")
        rank = ["sh", "-c", 'PET_NODE_RANK=$SLURM_NODEID exec "$@"', "sh"] if sets_rank else []
        mounts = [_pyxis_mount(mount.source, mount.target, mount.read_only) for mount in container.mounts]
        yield "exec " + self._command(
            [
                ("srun", *srun, f"--container-image={self.image}"),
                (f"--container-mounts={','.join(mounts)}",),
                (f"--container-workdir={container.workdir}", "--no-container-mount-home", "--no-container-entrypoint"),
                (f"--container-env={','.join([*variables, *workload.secrets])}",),
                *((option,) for option in workload.engine_args),
                ("env", f"HOME={container.home}", *rank, *workload.args),  # Enroot itself needs the real home.
            ]
        )

    def _exports(self, variables: Mapping[str, str], prefix: str) -> Iterator[str]:
        return (f"export {prefix}{name}={self.quote(value)}" for name, value in variables.items())

    def _command(self, parts: Iterable[Sequence[str]]) -> str:
        return f" \\\n{self.indent}".join(" ".join(map(self.quote, part)) for part in parts)


def pyxis_image(name: str) -> str:
    """Name an image as Enroot does, with `#` after its registry."""
    if is_image_file(name):
        raise InputError(f"Pyxis cannot run the file {name}.", "Push the image to a registry, or use --via apptainer.")
    registry = Repository.of(name)
    path = name.partition("/")[2] if names_its_registry(name) else name
    return path if registry.registry == "docker.io" else f"{registry.registry}#{path}"


def _pyxis_mount(source: str, target: str, read_only: bool) -> str:
    if any(mark in source + target for mark in ",: \t\n\\"):
        raise InputError(f"Pyxis cannot mount {source!r}.", "Use a path without commas, colons and spaces.")
    return f"{source}:{target}{':ro' * read_only}"
