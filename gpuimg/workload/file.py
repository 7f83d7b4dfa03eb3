"""gpuimg.yaml: several workloads, each a profile or an image on chosen GPUs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError
from pathlib import Path
from typing import Annotated

from gpuimg.errors import InputError
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.resolving import GpuSource, resolve
from gpuimg.gpus.selectors import Selector
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.profiles import ANY_IMAGE, BUILT_IN, Profile, load_profile
from gpuimg.text.files import read_text
from gpuimg.text.sizes import parse_gpu_memory_mib
from gpuimg.text.values import check_name
from gpuimg.text.yaml_reader import About, Document, fields_of, suggest
from gpuimg.workload.options import Options
from gpuimg.workload.placement import Placement
from gpuimg.workload.request import WorkloadRequest, request_workload, start_order
from gpuimg.workload.variables import fill_variable

MAX_WORKLOADS = 256


@dataclass(frozen=True, kw_only=True)
class WorkloadEntry(Options):
    profile: Annotated[str | None, About(f"{', '.join(BUILT_IN)}, or the path of a profile.")] = None
    gpus: Annotated[tuple[str, ...] | None, About("Its GPUs, as --gpu takes them. A bare image needs none.")] = None
    build: Annotated[ImageSettings | None, About("How to build its image. `run` builds what has changed.")] = None
    depends_on: Annotated[tuple[str, ...], About("The workloads to start before it.")] = ()
    min_memory: Annotated[str | None, About("What each GPU must have, such as 24GB.", parse_gpu_memory_mib)] = None
    cluster: Annotated[Placement | None, About("Its settings on a cluster, which other targets ignore.")] = None


@dataclass(frozen=True)
class WorkloadsDocument:
    workloads: Annotated[Mapping[str, WorkloadEntry], About("The workloads, by name.", check_name)]
    version: Annotated[int, About("The version of this format: 1.")] = 1


class WorkloadsFile:
    """A gpuimg.yaml, read once. `requests` raises all its mistakes together, each with its line."""

    def __init__(self, path: Path, *, fills_env: bool = True) -> None:
        """Without `fills_env`, the user need not have set the variables that it names."""
        self.path, self._fills_env = path, fills_env
        self._document = Document(read_text(path, "workloads file"), str(path))
        file = self._document.read(WorkloadsDocument)
        entries = file.workloads if file else {}
        if len(entries) > MAX_WORKLOADS:
            raise InputError(f"{path} has {len(entries)} workloads; the limit is {MAX_WORKLOADS}.", "Split the file.")
        requests = [it for name, entry in entries.items() if (it := self._request(name, entry, tuple(entries)))]
        needed = {name for request in requests for name in request.options.after}
        awaited_jobs = tuple(request.name for request in requests if request.name in needed and not request.is_service)
        self._requests = [request.with_options(awaited_jobs=awaited_jobs) for request in requests]
        _check_dependencies(self._requests, self._document)

    def requests(
        self, read_gpus: Callable[[], GpuSource] | None = None, *, one_host: bool = True
    ) -> list[WorkloadRequest]:
        """List the workloads. `read_gpus` checks that each GPU exists and is named once; `one_host` checks ports."""
        document = self._document
        if one_host:
            _check_ports(self._requests, document)
        if read_gpus:
            # This checks only the names. Whether the GPUs can be pinned is for the command to say.
            named = [replace(it.gpu_request(), pinned=False) for it in self._requests if it.selector.kind != "auto"]
            resolve(named, read_gpus(), blame=lambda name: document.blaming("workloads", name, "gpus"))
        document.finish()
        if not self._requests:
            fix = "Add one, such as `chat: {profile: torch, gpus: [GPU-3a23]}`."
            raise InputError(f"{self.path} has no workloads.", fix)
        return self._requests

    def _request(self, name: str, entry: WorkloadEntry, neighbours: tuple[str, ...]) -> WorkloadRequest | None:
        document, folder = self._document, self.path.parent
        profile = selector = None
        with document.blaming("workloads", name, "profile"):
            profile = _profile(entry, folder)
        with document.blaming("workloads", name, "gpus"):
            selector = _selector(entry)
        if not profile or not selector:
            return None
        options = Options(
            **{key: getattr(entry, key) for key in fields_of(Options)},
            name=name,
            folder=folder,
            file=self.path.resolve(),
            file_network=_network_of(self.path),
            neighbours=neighbours,
            after=entry.depends_on,
        )
        return request_workload(
            profile,
            selector,
            _with_env_filled(name, options, profile, document) if self._fills_env else options,
            lambda key, clash: document.complain(("workloads", name, key), clash.problem, clash.fix),
            needs=Needs(parse_gpu_memory_mib(entry.min_memory) if entry.min_memory else None),
            placement=entry.cluster or Placement(),
            build=entry.build and entry.build.below(folder),
        )


WorkloadSource = WorkloadRequest | WorkloadsFile  # the one workload of a command line, or a gpuimg.yaml


def read_names(path: Path) -> list[str]:
    """List a file's workload names. Other mistakes are ignored, so that they never prevent a `stop`."""
    document = Document(read_text(path, "workloads file"), str(path))
    file = document.read(WorkloadsDocument)
    if not file or not file.workloads:
        document.finish()
    return list(file.workloads) if file else []


def _with_env_filled(name: str, options: Options, profile: Profile, document: Document) -> Options:
    env, secret_env = {}, []
    for variable, template in options.env.items():
        with document.blaming("workloads", name, "env", variable):
            env[variable], holds_secret = fill_variable(variable, template, {*profile.secrets, *options.secrets})
            if holds_secret:
                secret_env.append(variable)
    return replace(options, env=env, secret_env=tuple(secret_env))


def _profile(entry: WorkloadEntry, folder: Path) -> Profile:
    if entry.profile is not None:
        return load_profile(entry.profile, folder)
    if entry.build:
        return load_profile("torch")
    if not entry.image:
        raise InputError("This key is missing.", f"Name one of {', '.join(BUILT_IN)}, or give `image` or `build`.")
    return ANY_IMAGE


def _selector(entry: WorkloadEntry) -> Selector:
    if entry.gpus is None and entry.profile is None and entry.build is None:
        return Selector("none")
    if not entry.gpus:
        problem = "This key is missing." if entry.gpus is None else "The list is empty."
        raise InputError(problem, "Name a GPU, or write `gpus: none` for the CPU.")
    return Selector.parse(entry.gpus)


def _network_of(file: Path) -> str:
    """Name a file's network after its folder, as Compose does, and after the file unless that is gpuimg.yaml."""
    name = f"gpuimg-{file.resolve().parent.name}-{file.stem.lower().removeprefix('gpuimg')}"
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))


def _check_dependencies(requests: list[WorkloadRequest], document: Document) -> None:
    for request in requests:
        for name in request.options.after:
            if name not in request.options.neighbours:
                fix = suggest(name, request.options.neighbours)
                document.complain(("workloads", request.name, "depends_on"), f"There is no workload {name!r}.", fix)
    try:
        start_order(requests)
    except CycleError as error:
        circle = error.args[1][::-1]
        problem = f"None of these could start first: {' needs '.join(circle)}."
        document.complain(("workloads", circle[0], "depends_on"), problem, "Remove one of the dependencies.")


def _check_ports(requests: list[WorkloadRequest], document: Document) -> None:
    taken: dict[int, list[tuple[str, str]]] = {}
    for request in requests:
        address = request.options.address(request.profile)
        for port in (port.host for port in request.ports):
            for other_address, other in taken.setdefault(port, []):
                if address == other_address or {address, other_address} & {"0.0.0.0", "::"}:
                    problem = f"Port {port} is {other}'s too."
                    document.complain(("workloads", request.name, "port"), problem, "Give one of them another `port`.")
            taken[port].append((address, request.name))
