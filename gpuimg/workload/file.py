"""gpuimg.yaml: several workloads, each a profile on chosen GPUs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from gpuimg.errors import InputError
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.resolving import GpuSource, resolve
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles.catalogue import BUILT_IN, load_profile
from gpuimg.text.files import read_text
from gpuimg.text.sizes import parse_gpu_memory_mib
from gpuimg.text.values import check_name, parse_address
from gpuimg.text.yaml_reader import About, Document, fields_of
from gpuimg.workload.options import Options
from gpuimg.workload.request import Asked, WorkloadRequest

MAX_WORKLOADS = 256


@dataclass(frozen=True, kw_only=True)
class WorkloadEntry(Options):
    profile: Annotated[str | None, About(f"{', '.join(BUILT_IN)}, or the path of a profile.", needed=True)] = None
    gpus: Annotated[tuple[str, ...] | None, About("Its GPUs, as --gpu takes them.", needed=True)] = None
    min_memory: Annotated[str | None, About("What each GPU must have, such as 24GB.", parse_gpu_memory_mib)] = None


@dataclass(frozen=True)
class WorkloadsDocument:
    workloads: Annotated[Mapping[str, WorkloadEntry], About("The workloads, by name.", check_name)]
    version: Annotated[int, About("The version of this format: 1.")] = 1


def read_requests(asked: Asked, source: GpuSource | None = None, *, one_host: bool = True) -> list[WorkloadRequest]:
    """List the workloads that a command is about. All the mistakes of a file are raised together, each at its line.

    With `source`, those include GPUs that do not exist or are given twice. Ports clash only on `one_host`.
    """
    if not isinstance(asked, Path):
        return [asked]
    document = Document(read_text(asked, "workloads file"), str(asked))
    file = document.read(WorkloadsDocument)
    entries = file.workloads if file else {}
    if len(entries) > MAX_WORKLOADS:
        raise InputError(f"{asked} has {len(entries)} workloads; the limit is {MAX_WORKLOADS}.", "Split the file.")
    requests = [
        request for name, entry in entries.items() if (request := _request(name, entry, asked.parent, document))
    ]
    if one_host:
        _check_ports(requests, document)
    if source:
        named = [request.gpu_request() for request in requests if request.selector.kind != "auto"]
        resolve(named, source, blame=lambda name: document.blaming("workloads", name, "gpus"))
    document.finish()
    if not requests:
        raise InputError(f"{asked} has no workloads.", "Add one, such as `chat: {profile: torch, gpus: [GPU-3a23]}`.")
    return requests


def read_names(path: Path) -> list[str]:
    """List the workloads' names. Other mistakes pass, since they must not keep anything from being stopped."""
    document = Document(read_text(path, "workloads file"), str(path))
    file = document.read(WorkloadsDocument)
    if not file or not file.workloads:
        document.finish()
    return list(file.workloads) if file else []


def _request(name: str, entry: WorkloadEntry, folder: Path, document: Document) -> WorkloadRequest | None:
    profile = selector = None
    with document.blaming("workloads", name, "profile"):
        profile = None if entry.profile is None else load_profile(entry.profile, folder)
    with document.blaming("workloads", name, "gpus"):
        if entry.gpus == ():
            raise InputError("The list is empty.", "Name a GPU, or write `gpus: none` for the CPU.")
        selector = None if entry.gpus is None else Selector.parse(entry.gpus)
    if not profile or not selector:
        return None
    options = replace(Options(**{key: getattr(entry, key) for key in fields_of(Options)}), name=name, folder=folder)
    for variable, value in options.env.items():
        if value in (f"${variable}", f"${{{variable}}}"):
            fix = f"To pass yours on, write `secrets: [{variable}]`."
            document.complain(("workloads", name, "env", variable), "Variables are not filled in.", fix)
    for key, problem in options.clashes(profile, on_gpu=selector.kind != "none"):
        document.complain(("workloads", name, key), problem.problem, problem.fix)
    min_memory_mib = parse_gpu_memory_mib(entry.min_memory) if entry.min_memory else None
    return WorkloadRequest(profile, selector, options, Needs(min_memory_mib))


def _check_ports(requests: list[WorkloadRequest], document: Document) -> None:
    taken: dict[int, list[tuple[str, str]]] = {}
    for request in requests:
        if port := request.options.port or request.profile.port:
            address = parse_address(request.options.bind or "localhost")
            for other_address, other in taken.setdefault(port, []):
                if address == other_address or {address, other_address} & {"0.0.0.0", "::"}:
                    problem = f"Port {port} is {other}'s too."
                    document.complain(("workloads", request.name, "port"), problem, "Give one of them another `port`.")
            taken[port].append((address, request.name))
