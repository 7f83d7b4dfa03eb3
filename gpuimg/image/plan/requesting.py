"""From a user's settings to a request: each value is parsed, and each file is read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from gpuimg.cuda.arch import ArchList
from gpuimg.errors import InputError
from gpuimg.image.plan import inputs, sources
from gpuimg.image.plan.pins import FOLLOWING_TORCH
from gpuimg.image.plan.planner import FullPlan
from gpuimg.image.plan.project.model import Project
from gpuimg.image.plan.project.reading import read_project
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.requirements import Line, parse_line, read_requirements
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.image.plan.targets import TargetGpus, choose_archs, plan_image
from gpuimg.profiles import Profile
from gpuimg.text.image_names import check_image

_OLD = timedelta(days=183)


def plan_with(settings: ImageSettings, profile: Profile, gpus: TargetGpus, cpu: str) -> FullPlan:
    """Plan an image for the archs of the settings, else for the GPUs at hand."""
    cuda = inputs.version(settings.cuda or None, "cuda")
    archs = choose_archs(settings.archs, gpus, cuda, may_ask=gpus.give_default_archs)
    return plan_image(make_request(settings, profile, cpu, archs), gpus, driver_given=bool(settings.driver))


def make_request(settings: ImageSettings, profile: Profile, cpu: str, archs: ArchList) -> Request:
    for image in filter(None, (settings.base_image, settings.devel_image)):
        check_image(image)
    secrets = [inputs.secret(secret) for secret in settings.secrets]
    if settings.ca_bundle:
        secrets.append(inputs.secret_file(inputs.CA_BUNDLE, Path(settings.ca_bundle)))
    platform = inputs.platform(settings.platform or cpu)
    project, lines = _read_packages(settings, profile, platform)
    wants_nearest = settings.torch.strip().lower() == "nearest"
    request = Request(
        _with_version(profile, settings.version),
        archs,
        inputs.method(settings.method or ("auto" if project else "source")),
        platform,
        card_names=" ".join(settings.archs),
        torch=None if wants_nearest else inputs.version(settings.torch or None, "torch"),
        cuda=inputs.version(settings.cuda or None, "cuda"),
        python=inputs.version(settings.python or None, "python"),
        driver=inputs.version(settings.driver or None, "driver"),
        python_ranges=project.dependencies.pythons if project else (),
        cuda_range=project.dependencies.cuda if project and not settings.cuda else None,
        as_of=inputs.day(settings.as_of) if settings.as_of else _own_day(project),
        wants_nearest=wants_nearest,
        lean=settings.lean,
        keep=settings.keep,
        drop=settings.drop,
        debug=settings.debug,
        jobs=settings.jobs or None,
        variables=inputs.variables(settings.build_vars),
        source=sources.source_tree(Path(settings.source), "--source") if settings.source else None,
        wheels=sources.wheels(Path(settings.wheels)) if settings.wheels else {},
        project=project,
        extensions=tuple(map(sources.extension, settings.extensions)),
        requirements=tuple(line for line in lines if line.place != "--pip"),
        pip=tuple(line for line in lines if line.place == "--pip"),
        apt=inputs.apt_packages(settings.apt),
        base_image=settings.base_image,
        devel_image=settings.devel_image,
        index_url=inputs.url(settings.index_url, "--index-url"),
        torch_index_url=inputs.url(settings.torch_index_url, "--torch-index-url"),
        secrets=tuple(secrets),
        settings=replace(settings, profile=profile.source),
    )
    return sources.with_local_versions(request)


def _with_version(profile: Profile, version: str) -> Profile:
    if not version:
        return profile
    if profile.build.recipe == "torch":
        raise InputError(f"{profile.name} is built from no app that has a version.", "For torch's own, use --torch.")
    return replace(profile, build=replace(profile.build, version=inputs.release_name(version.removeprefix("v"))))


def _own_day(project: Project | None) -> date | None:
    """The default --as-of: the project's `exclude-newer`, else its last commit if that is old and it has no lock."""
    if not project or any(line.is_locked for line in project.dependencies.lines):
        return None
    with suppress(KeyError, ValueError):
        return date.fromisoformat(str(project.dependencies.uv["exclude-newer"])[:10])
    if project.dependencies.are_locked:
        return None
    return project.last_commit if project.last_commit and date.today() - project.last_commit > _OLD else None


def _read_packages(settings: ImageSettings, profile: Profile, platform: str) -> tuple[Project | None, list[Line]]:
    """Read the project, if there is one, and list all that it and the settings ask of an index."""
    folder = sources.folder(Path(settings.project), "The project") if settings.project else None
    lines = [line for file in settings.requirements for line in read_requirements(Path(file).expanduser(), folder)]
    lines += [_pip_line(text, folder) for text in settings.pip]
    local = [line for line in lines if line.path]
    if folder is None:
        for line in (line for line in lines if line.path or line.index.startswith("/")):
            fix = "To install your own code, build its folder: gpuimg build . Or compile a folder with --extension."
            raise InputError(f"{line} names a local path, which this build cannot see.", fix)
        return None, lines
    if profile.build.recipe != "torch":
        raise InputError(f"{profile.name} is an app, and takes no project.", "Add packages with --requirements.")
    overridden = {line.name for line in lines if line.place == "--pip" and line.exact_version}
    overridden |= set(FOLLOWING_TORCH if settings.torch else ())
    overridden |= {"python"} if settings.python else set()
    project = read_project(folder, local, platform, overridden)
    lines = [line for line in (*project.dependencies.lines, *lines) if not line.path]
    _check_links(project, lines)
    return project, lines


def _check_links(project: Project, lines: Sequence[Line]) -> None:
    """Refuse a folder of wheels that is not among the project's files, since the build could not see it."""
    settings, files = project.dependencies.uv, project.files
    addresses = {*(line.index for line in lines), *settings.get("find-links", ())}
    addresses |= {index["url"] for index in settings.get("index", ())}
    for path in sorted(Path(address) for address in addresses if address.startswith("/")):
        if not any((files.folder / name).is_relative_to(path) for name in files.names):
            fix = "Put them in the project. If git ignores them, name their folder with ! in .dockerignore."
            raise InputError(f"Packages are to come from {path}, of which no file goes into the build.", fix)


def _pip_line(text: str, folder: Path | None) -> Line:
    is_path = text.strip().startswith((".", "/"))
    return parse_line(text if is_path else inputs.pip_package(text), "--pip", folder or Path())
