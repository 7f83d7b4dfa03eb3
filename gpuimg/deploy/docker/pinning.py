"""What `generate compose` does with a user's own Compose project: choose and check the GPUs of its services."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gpuimg.deploy.docker.formats.override import ServicePin, render_override
from gpuimg.deploy.docker.gpu_routes import EngineRoute, EngineSetup
from gpuimg.engine.client import Engine
from gpuimg.engine.compose import PROJECT_LABEL, ComposeProject, ComposeService
from gpuimg.engine.listing import GpuContainers
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding, Notify
from gpuimg.gpus.assignment import Assignment, toolkit_names
from gpuimg.gpus.container_holders import Survey
from gpuimg.gpus.foreign import ForeignContainers
from gpuimg.gpus.inventory import read_gpu_source
from gpuimg.gpus.locks import process_holders
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.picking import BusyError, Needs
from gpuimg.gpus.reach import GpuReach
from gpuimg.gpus.reservations import names_by_gpu, surveyed_holders, with_holders
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve
from gpuimg.gpus.selectors import Selector
from gpuimg.gpus.video import encodes_video, lacks_encoder
from gpuimg.profiles import ANY_IMAGE, BUILT_IN, load_profile
from gpuimg.text.yaml_reader import suggest
from gpuimg.workload.images.facts import ImageFacts, official_image, other_official_tag
from gpuimg.workload.images.sources import ImageSources


def generate_override(
    path: Path, choices: Sequence[str], route: EngineRoute | None, inventories: Sequence[Path] | None, notify: Notify
) -> tuple[str, list[Finding]]:
    """Return the override file for `choices`, each SERVICE=GPUS, with what the user should know before using it."""
    project = ComposeProject.read(path, without_pins=True)
    selectors = _parse_choices(choices, project)
    services = [project.services[name] for name in selectors]
    images = ImageSources.at_hand(notify, is_the_workloads_engine=not inventories)
    facts = {it.name: _image_facts(it, images) for it in services if selectors[it.name].kind != "none"}

    source = read_gpu_source(inventories)
    if any(selector.kind == "auto" for selector in selectors.values()):
        source = _with_other_services(_with_other_work(source, project, images.engine), project, selectors)
    requests = [_request(service, selectors[service.name], facts.get(service.name)) for service in services]
    assignments = resolve(requests, source, lambda name: _blaming(name, selectors[name]))

    pins = [ServicePin(it, given, _route(it, given, route)) for it, given in zip(services, assignments, strict=True)]
    text = render_override(pins)
    _require_effect(project, pins, text)
    findings = [finding for pin in pins for finding in _check(pin, facts.get(pin.service.name))]
    return text, [*findings, *_remarks(project, selectors)]


def _parse_choices(choices: Sequence[str], project: ComposeProject) -> dict[str, Selector]:
    """Parse each SERVICE=GPUS. Several for one service are combined."""
    if not project.services:
        raise InputError(f"{project.files[0]} has no services.", "Name the project's main file.")
    example = next((name for name, it in project.services.items() if it.access.uses_gpus), min(project.services))
    form = f"Write SERVICE=GPUS for each, as in: --gpu {example}=auto"
    if not choices:
        raise InputError(f"{project.files[0]} is a Compose file, and no service of it is given a GPU.", form)
    given = defaultdict(list)
    for choice in choices:
        name, equals, gpus = (part.strip() for part in choice.partition("="))
        if not equals:
            raise InputError(f"--gpu {choice!r} does not say which service it is for.", form)
        if name not in project.services:
            raise InputError(f"{project.files[0]} has no service {name!r}.", suggest(name, project.services))
        given[name].append(gpus)
    return {name: Selector.parse(gpus) for name, gpus in given.items()}


@contextmanager
def _blaming(service: str, selector: Selector) -> Iterator[None]:
    try:
        yield
    except (InputError, BusyError) as error:
        advice = "A card that you name may be shared." if selector.kind == "auto" else ""
        raise type(error)(f"{service}: {error.problem}", f"{error.fix}\n{advice}".strip()) from error


def _image_facts(service: ComposeService, images: ImageSources) -> ImageFacts | None:
    """Read the facts of a service's image from gpuimg's tables or the local engine."""
    if not service.image:
        return None
    profile = next((it for it in map(load_profile, BUILT_IN) if other_official_tag(it, service.image)), ANY_IMAGE)
    return official_image(profile, service.image) or images.read(profile, service.image, {}, None, with_kernels=True)


def _with_other_work(source: GpuSource, project: ComposeProject, engine: Engine | None) -> GpuSource:
    """Add the current holders of this machine's GPUs, except the project's own containers."""
    if not engine:
        return with_holders(source, process_holders()) if source.inventory.live else source
    containers = GpuContainers(engine)
    survey = Survey.take(containers)
    own = {it.id for it in engine.listed_containers({PROJECT_LABEL: project.name}) if it.active}
    reaches = [
        GpuReach.of(access, source.inventory) for access in containers.gpu_access(own).values() if access.uses_gpus
    ]
    inventory = source.inventory.with_idle({gpu.uuid for reach in reaches for gpu in reach.asked})
    foreign = ForeignContainers.among((it for it in survey.listed if it.id not in own), containers, inventory)
    source = replace(source, inventory=inventory, foreign=names_by_gpu(foreign.holders))
    return with_holders(source, [holder for holder in surveyed_holders(survey) if holder.id not in own])


def _with_other_services(source: GpuSource, project: ComposeProject, pinned: Mapping[str, Selector]) -> GpuSource:
    """Add the GPUs that the project's other services ask for."""
    foreign = defaultdict(list, {uuid: list(names) for uuid, names in source.foreign.items()})
    for service in project.services.values():
        if service.name not in pinned and service.access.uses_gpus:
            reach = GpuReach.of(service.access, source.inventory)
            for gpu in () if reach.wants_all else reach.asked:
                foreign[gpu.uuid].append(service.name)
    return replace(source, foreign=foreign)


def _request(service: ComposeService, selector: Selector, facts: ImageFacts | None) -> GpuRequest:
    def is_unsuited(gpu: Gpu) -> str | None:
        if facts and not facts.serves(gpu):
            return f"cannot run {service.image}"
        return "has no video encoder" if _misses_encoder(service, gpu) else None

    if selector.kind == "auto":
        return GpuRequest(selector, Needs().with_objection(is_unsuited), name=service.name)
    return GpuRequest(selector, share=True, name=service.name)


def _misses_encoder(service: ComposeService, gpu: Gpu) -> bool:
    return lacks_encoder(gpu) and encodes_video(service.image, service.command, service.access)


def _route(service: ComposeService, assignment: Assignment, chosen: EngineRoute | None) -> EngineRoute:
    """Keep the route that the service has, since its machine is known to offer that one."""
    access = service.access
    if chosen:
        return chosen
    if access.cdi_names:
        return EngineRoute.CDI
    if access.has_nvidia_runtime and not access.requests:
        return EngineRoute.RUNTIME
    return EngineSetup.assumed("docker", None, assignment.gpus).route


def _require_effect(project: ComposeProject, pins: Sequence[ServicePin], override: str) -> None:
    """Merge the override with Compose, and check that each service then asks for exactly its pinned GPUs."""
    merged = project.services_with(override)
    for pin in pins:
        service = merged.get(pin.service.name)
        if not service or list(service.access.names) != toolkit_names(pin.assignment.gpus):
            problem = f"This Compose does not let an override file replace the GPUs of {pin.service.name}."
            raise GpuimgError(problem, "Upgrade Compose, or name the UUIDs in the service's own `device_ids`.")


def _check(pin: ServicePin, facts: ImageFacts | None) -> Iterator[Finding]:
    service = pin.service
    for finding in facts.check(pin.assignment) if facts else ():
        yield replace(finding, cause=f"{service.name}: {finding.cause}")
    for gpu in (gpu for gpu in pin.assignment.gpus if _misses_encoder(service, gpu)):
        yield Finding("no-encoder", "warning", f"{service.name}: {gpu} has no video encoder.", "Choose another GPU.")
    if service.access.privileged:
        cause = f"{service.name} is privileged, so it can open every GPU. CUDA_VISIBLE_DEVICES keeps CUDA to the pin."
        yield Finding("privileged", "warning", cause, "For a firm pin, list the devices that it needs instead.")


def _remarks(project: ComposeProject, pinned: Mapping[str, Selector]) -> Iterator[Finding]:
    if left := [name for name, it in project.services.items() if it.access.uses_gpus and name not in pinned]:
        yield Finding("not-pinned", "info", f"These keep the GPUs that they ask for: {', '.join(left)}.")
    if not project.has_place_for_pins:
        files = ":".join([*(file.name for file in project.files), "compose.gpus.yaml"])
        fix = f"Save it as compose.gpus.yaml, and put COMPOSE_FILE={files} in the project's .env."
        cause = "`docker compose up` reads these pins only once the project lists their file."
        yield Finding("override-to-add", "warning", cause, fix)
