"""A trial resolution of a project's packages by uv, on this machine and before any build.

It tells the planner which Python the packages have wheels for, and which torch they need, if any. uv takes only wheels
here, so no package's code runs. The image resolves the same files again, and may build from source.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from gpuimg.cuda.releases import releases
from gpuimg.cuda.version import Version
from gpuimg.image.plan import inputs, pins
from gpuimg.image.plan.choices import Choice, every_python, python_for
from gpuimg.image.plan.overrides import with_overrides
from gpuimg.image.plan.packages import lines_to_install
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.requirements import Line, parse_line
from gpuimg.image.plan.resolution import Resolution, Resolver
from gpuimg.image.plan.rules import settle
from gpuimg.registry.offline import is_offline
from gpuimg.text.files import PACKAGE, cache_folder, write_file
from gpuimg.text.secrets import mask_logins

_INSTALL = PACKAGE / "image/dockerfile/helpers/install.py"
_SECONDS = 120
_MOST_WITHOUT_WHEELS = 30  # Each costs one more run of uv.
_OTHER_FRAMEWORKS = re.compile(r"jaxlib|tensorflow(-cpu|-gpu)?|cupy(-cuda.*)?|paddlepaddle(-gpu)?|tinygrad|warp-lang")
_USE_TORCH_IF_PRESENT = ("transformers", "diffusers", "keras")
# These options, or the files that they name, could make uv build a package in spite of --no-build.
_MAY_BUILD = re.compile(r"--no-binary|-r|--requirement|-c|--constraint|-e|--editable")


class Trial(NamedTuple):
    """The result of resolving for one Python."""

    versions: Mapping[str, str] = {}  # by package; "" for one that was left out
    without_wheels: tuple[str, ...] = ()  # the packages left out for lack of a wheel
    failure: str = ""  # uv's reason, if nothing fits
    warnings: tuple[str, ...] = ()

    @property
    def faults(self) -> int:
        """A score for comparing Pythons. Lower is better."""
        return len(self.without_wheels) + _MOST_WITHOUT_WHEELS * bool(self.failure)


class _Answer(NamedTuple):
    """What one run of uv printed."""

    pins: str  # its standard output
    said: str  # its standard error


class _NoAnswerError(Exception):
    """An index cannot be asked from this machine."""


def with_trial(request: Request) -> Request:
    """Resolve the request's project, and return the request with the Python, torch and versions that were found."""
    settled, choice = settle(request)
    if not request.project or not choice or request.versions or not _lines(settled, choice):
        return request
    try:
        tried, trial = _best_trial(request)
        if needed := _torch_needed(tried, trial):
            request = with_overrides(replace(request, requirements=(*request.requirements, needed)))
            if not settle(request)[1]:
                return request
            tried, trial = _best_trial(request)
    except _NoAnswerError as error:
        unchecked = (
            f"Its packages could not be resolved from here, so the plan follows the project's files alone. {error}"
        )
        request = replace(request, warnings=(*request.warnings, unchecked)) if str(error) else request
        locked = {line.name: line.exact_version for line in request.lines_for() if line.is_locked}
        return _with_versions(request, Trial(locked)) if locked else request
    return _with_versions(tried, trial)


def _best_trial(request: Request) -> tuple[Request, Trial]:
    """Find the Python with the fewest missing wheels: the plan's own first, then older ones, then newer ones."""
    settled, choice = settle(request)
    assert choice
    first = python_for(choice, settled)
    assert first
    best = first_trial = _try(settled, choice, _MOST_WITHOUT_WHEELS)
    chosen = request
    others = [] if request.python else [python for python in every_python() if python != first]
    for python in sorted(others, key=lambda python: (python > first, abs(python.minor - first.minor))):
        if not best.faults:
            break
        other, its_choice = settle(replace(request, python=python))
        if its_choice and other.method == settled.method:
            trial = _try(other, its_choice, min(best.faults - 1, _MOST_WITHOUT_WHEELS))
            if trial.faults < best.faults:
                best, chosen = trial, replace(request, python=python)
    if chosen is not request:
        gained = ", ".join(sorted(set(first_trial.without_wheels) - set(best.without_wheels))) or "its packages"
        note = f"Python {chosen.python} has wheels of {gained}, which Python {first} lacks."
        chosen = replace(chosen, notes=(*chosen.notes, note))
    return chosen, best


def _lines(request: Request, choice: Choice) -> list[Line]:
    """The request's lines that uv can resolve without a build: options, and packages from an index."""
    lines = lines_to_install([*request.requirements, *request.pip], request, choice)
    named = (line for line in lines if line.is_option or (line.requirement and not line.requirement.url))
    return [line for line in named if not _MAY_BUILD.match(line.text)]


def _try(request: Request, choice: Choice, most_without_wheels: int) -> Trial:
    """Resolve for one Python. A package that has no wheel is left out, and uv runs again."""
    lines = _lines(request, choice)
    unresolvable = _known_only_after_a_build(request, choice, lines)
    without_wheels: list[str] = []
    while True:
        answer = _resolve(request, choice, lines, sorted([*unresolvable, *without_wheels]))
        lacking = set(re.findall(r"Wheels are required for `([\w.-]+)`", answer.said)) - set(without_wheels)
        without_wheels += sorted(lacking)
        if not lacking or len(without_wheels) > most_without_wheels:
            break
    versions = dict(re.findall(r"(?m)^([\w.-]+)==([^\s;]+)", answer.pins))
    versions |= dict.fromkeys([*unresolvable, *without_wheels], "")
    reason = re.search(r"(?s)No solution found[^\n]*\n\W*(?:cause: )?(.*?)(?:\n\n|$)", answer.said)
    warnings = re.findall(r"gpuimg: warning: (.*)", answer.said)
    failure = " ".join(reason[1].split()) if reason else ""
    return Trial(versions, tuple(without_wheels), failure, tuple(warnings))


def _known_only_after_a_build(request: Request, choice: Choice, resolvable: Sequence[Line]) -> set[str]:
    """The required packages that the trial leaves out, such as those from git and those to compile."""
    required = {line.name for line in request.lines_for() if line.name and not line.is_constraint}
    left_out = required - {line.name for line in resolvable} - set(pins.TORCH_FAMILY)
    return {name for name in left_out if not (choice.release and pins.is_torch_library(name, choice.release))}


def _resolve(request: Request, choice: Choice, lines: Sequence[Line], excluded: Sequence[str]) -> _Answer:
    """Run uv, or read its earlier answer. Answers are cached on disk, so that a project's plan stays the same."""
    assert request.project
    resolver = Resolver(request, choice, ".", str(request.project.files.folder), may_build=False)
    if locked := [line for line in lines if line.is_locked]:
        pinned = [line.asking(f"=={line.exact_version}") for line in locked if not line.index]
        resolution = Resolution({"locked.txt": "\n".join(it.text for it in pinned)}, ["--no-deps", "locked.txt"])
    else:
        has_own_torch = bool(resolver.overrides or request.source or request.wheels or request.torch_index_url)
        limits = [replace(parse_line(limit, "the plan"), is_constraint=True) for limit in resolver.limits]
        resolution = resolver.of_lines([*lines, *limits, *_torch_lines(request, choice, has_own_torch)])
        excluded = [*excluded, "torch"] if has_own_torch else excluded
    glibc = "2_35" if choice.toolkit.ubuntu == "22.04" else "2_39"
    files = resolution.files | {"excluded.txt": "\n".join(excluded)}
    arguments = [
        *("--resolve", "--no-build", "--color=never", "--excludes=excluded.txt"),
        f"--python-version={python_for(choice, request)}.99",
        f"--python-platform={request.platform}-manylinux_{glibc}",
        *(argument for argument in resolution.arguments if "--only-binary" not in argument),
    ]
    links = sorted(str(file) for folder in resolution.links for file in folder.glob("*"))
    question = [files, arguments, links, request.index_url, [str(secret) for secret in request.secrets]]
    kept = cache_folder("resolved") / f"{sha256(json.dumps(question).encode()).hexdigest()}.json"
    if not kept.exists():
        write_file(kept, json.dumps(_ask_uv(files, arguments, request)._asdict()))
    return _Answer(**json.loads(kept.read_text(encoding="utf-8")))


def _torch_lines(request: Request, choice: Choice, has_own_torch: bool) -> Iterator[Line]:
    """The torch packages that the project requires, by name alone, and a constraint to the plan's torch or older."""
    assert choice.release
    for line in request.lines_for(python_for(choice, request)):
        if line.name in pins.TORCH_FAMILY and not line.is_constraint:
            yield parse_line(line.name, line.place)
    if has_own_torch:
        return
    choosing = list(pins.lines_that_choose_torch(request))
    is_free = not (request.torch or any(line.exact_version for line in choosing))
    allowed = [it.version for it in releases() if all(pins.fits(line, it, request) for line in choosing if line.is_pin)]
    oldest = f",>={allowed[0]}" if allowed and allowed[0] > releases()[0].version else ""
    wanted = f"<={choice.release.version}{oldest}" if is_free else f"=={choice.release.version}"
    yield replace(parse_line(f"torch{wanted}", "the plan"), is_constraint=True)


def _ask_uv(files: Mapping[str, str], arguments: Sequence[str], request: Request) -> _Answer:
    if is_offline():
        raise _NoAnswerError
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            write_file(Path(folder, name), text)
        command, environment = [sys.executable, "-I", str(_INSTALL), *arguments], _environment(request, folder)
        try:
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True, timeout=_SECONDS, check=False
            )
        except subprocess.TimeoutExpired as error:
            raise _NoAnswerError(f"uv had no answer after {_SECONDS} s.") from error
    said = mask_logins(done.stderr)
    # An index that refuses our login looks empty to uv. The build may have a login that works.
    if done.returncode and ("No solution found" not in said or re.search(r"\b40[13] (Unauth|Forbid)", said)):
        reasons = re.findall(r"(?m)^(?:error|hint): (.*)", said) or [said.strip()]
        raise _NoAnswerError(f"uv says: {reasons[-1]}")
    return _Answer(done.stdout, said)


def _environment(request: Request, folder: str) -> dict[str, str]:
    """uv's environment, with the build's indexes and secrets in place of this machine's pip and uv settings."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    environment |= {"PIP_CONFIG_FILE": os.devnull, "XDG_CONFIG_DIRS": folder, "XDG_CONFIG_HOME": folder}
    environment |= {"UV_CACHE_DIR": str(cache_folder("uv")), "UV_HTTP_RETRIES": "1", "UV_PYTHON_DOWNLOADS": "never"}
    environment |= {"PIP_INDEX_URL": request.index_url}
    variables = {"netrc": "NETRC", "pip.conf": "PIP_CONFIG_FILE", inputs.CA_BUNDLE: "PIP_CERT"}
    for secret in request.secrets:
        if secret.file and secret.id in variables:
            environment[variables[secret.id]] = str(secret.file)
        elif secret.id.isupper():
            environment[secret.id] = secret.file.read_text().strip() if secret.file else os.environ[secret.variable]
    return environment


def _torch_needed(request: Request, trial: Trial) -> Line | None:
    """A pin of the torch that uv chose, if the other packages forced an older one than the plan's."""
    _, choice = settle(request)
    resolved = re.match(r"\d+\.\d+\.\d+", trial.versions.get("torch", ""))
    if any(line.is_locked for line in request.requirements) or not (resolved and choice and choice.release):
        return None
    if Version.parse(resolved[0]) >= choice.release.version:
        return None
    return parse_line(f"torch=={resolved[0]}", "what the project's other packages need")


def _with_versions(request: Request, trial: Trial) -> Request:
    """Record a trial's versions, notes and warnings in the request."""
    if trial.failure:
        failure = f"With wheels alone its packages cannot be resolved, so the build may stop there. {trial.failure}"
        return replace(request, warnings=(*request.warnings, failure))
    named = {line.name for line in request.lines_for() if not line.is_constraint}
    # torchvision and torchaudio must match the image's torch, even when only another package requires them.
    brought = [parse_line(name, "another package") for name in pins.COMPANIONS if name in trial.versions.keys() - named]
    locked = {line.name: line.exact_version for line in request.lines_for() if line.is_locked}
    versions = {**locked, **trial.versions}
    built = ", ".join(trial.without_wheels)
    notes = [f"These have no wheel for its Python, and are built: {built}."] if built else []
    return replace(
        request,
        requirements=(*request.requirements, *brought),
        versions=versions,
        is_torch_free=not _asks_for_torch(request, versions),
        notes=(*request.notes, *notes),
        warnings=(*request.warnings, *trial.warnings),
    )


def _asks_for_torch(request: Request, versions: Mapping[str, str]) -> bool:
    """Whether the image needs torch.

    An unresolved package may require torch, and some use it without requiring it. Such a project gets torch unless it
    has another framework, such as JAX.
    """
    project, (settled, choice) = request.project, settle(request)
    assert project
    assert choice
    names = {*versions, *(line.name for line in request.lines_for() if not line.is_constraint)}
    options = (request.torch, request.wants_nearest, request.source_only, request.extensions, request.method != "auto")
    is_overridden = bool(Resolver(settled, choice, "", "").overrides)  # uv was not asked about torch then.
    if any(options) or project.has_cuda or names.intersection(pins.FOLLOWING_TORCH):
        return True
    is_unread = is_overridden or "" in versions.values() or any(it.brings_requirements for it in project.packages)
    is_in_doubt = is_unread or not names.isdisjoint(_USE_TORCH_IF_PRESENT)
    return is_in_doubt and not any(map(_OTHER_FRAMEWORKS.fullmatch, names))
