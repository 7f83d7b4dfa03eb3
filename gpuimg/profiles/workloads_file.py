"""gpuimg.yaml: several workloads, each a profile on chosen GPUs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from gpuimg.errors import InputError
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles.catalogue import load_profile
from gpuimg.profiles.model import Profile
from gpuimg.profiles.options import Options
from gpuimg.text.files import read_text
from gpuimg.text.sizes import parse_gpu_memory_mib
from gpuimg.text.values import check_name, parse_address
from gpuimg.text.yaml_reader import About, Document, fields_of

MAX_WORKLOADS = 256


@dataclass(frozen=True, kw_only=True)
class WorkloadEntry(Options):
    profile: Annotated[str | None, About("torch, vllm, ollama, comfyui, or the path of a profile.", needed=True)] = None
    gpus: Annotated[tuple[str, ...] | None, About("Its GPUs, as --gpu takes them.", needed=True)] = None
    min_memory: Annotated[str | None, About("What each GPU must have, such as 24GB.", parse_gpu_memory_mib)] = None


@dataclass(frozen=True)
class WorkloadsDocument:
    workloads: Annotated[Mapping[str, WorkloadEntry], About("The workloads, by name.", check_name)]
    version: Annotated[int, About("The version of this format: 1.")] = 1


@dataclass(frozen=True)
class WorkloadRequest:
    """A workload as it was asked for. `gpus` is None until its selector has been resolved."""

    profile: Profile
    selector: Selector
    options: Options
    needs: Needs = field(default_factory=Needs)
    gpus: tuple[Gpu, ...] | None = None

    @property
    def name(self) -> str:
        return self.options.name or self.profile.name

    def needs_with(self, objection: Callable[[Gpu], str | None]) -> Needs:
        """Its needs, with one more reason for `auto` to pass a GPU over."""
        earlier = self.needs.objection or (lambda _: None)
        return replace(self.needs, objection=lambda gpu: earlier(gpu) or objection(gpu))


Resolver = Callable[[WorkloadRequest], tuple[Gpu, ...] | None]


def read_workloads(path: Path, resolve: Resolver | None = None, *, one_host: bool = True) -> list[WorkloadRequest]:
    """The file's workloads, in its order. All its mistakes are raised together.

    `resolve` gives a workload's GPUs, or None to leave them open. Those for `auto` come last, and their needs
    object to the GPUs that the others took. Ports clash only on `one_host`.
    """
    document = Document(read_text(path, "workloads file"), str(path))
    file = document.read(WorkloadsDocument)
    entries = file.workloads if file else {}
    if len(entries) > MAX_WORKLOADS:
        raise InputError(f"{path} has {len(entries)} workloads; the limit is {MAX_WORKLOADS}.", "Split the file.")
    wanted = [one for name, entry in entries.items() if (one := _wanted(name, entry, path.parent, document))]
    if one_host:
        _check_ports(wanted, document)
    wanted = _resolved(wanted, resolve or (lambda one: None), document)
    document.finish()
    if not wanted:
        raise InputError(f"{path} has no workloads.", "Add one, such as `chat: {profile: vllm, gpus: [GPU-3a23]}`.")
    return wanted


def read_names(path: Path) -> list[str]:
    """The workloads' names. Other mistakes pass, since they must not keep anything from being stopped."""
    document = Document(read_text(path, "workloads file"), str(path))
    file = document.read(WorkloadsDocument)
    if not file or not file.workloads:
        document.finish()
    return list(file.workloads) if file else []


def _wanted(name: str, entry: WorkloadEntry, folder: Path, document: Document) -> WorkloadRequest | None:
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
    return WorkloadRequest(
        profile, selector, options, Needs(parse_gpu_memory_mib(entry.min_memory) if entry.min_memory else None)
    )


def _check_ports(wanted: list[WorkloadRequest], document: Document) -> None:
    taken: dict[int, list[tuple[str, str]]] = {}
    for one in wanted:
        if port := one.options.port or one.profile.port:
            address = parse_address(one.options.bind or "localhost")
            for other_address, other in taken.setdefault(port, []):
                if address == other_address or {address, other_address} & {"0.0.0.0", "::"}:
                    problem = f"Port {port} is {other}'s too."
                    document.complain(("workloads", one.name, "port"), problem, "Give one of them another `port`.")
            taken[port].append((address, one.name))


def _resolved(wanted: list[WorkloadRequest], resolve: Resolver, document: Document) -> list[WorkloadRequest]:
    users: dict[str, str] = {}
    sole_users: dict[str, str] = {}
    done = {one.name: one for one in wanted}

    def objection(gpu: Gpu) -> str | None:
        return f"is for {users[gpu.uuid]}" if gpu.uuid in users else None

    for one in sorted(wanted, key=lambda one: one.selector.kind == "auto"):
        picky = one.selector.kind == "auto" and not one.options.share
        with document.blaming("workloads", one.name, "gpus"):
            gpus = resolve(replace(one, needs=one.needs_with(objection)) if picky else one)
            done[one.name] = replace(one, gpus=gpus)
            for gpu in gpus or ():
                users.setdefault(gpu.uuid, one.name)
                if not one.options.share and (other := sole_users.setdefault(gpu.uuid, one.name)) != one.name:
                    raise InputError(f"{gpu} is {other}'s too.", "Choose another, or add `share: true` to one of them.")
    return list(done.values())
