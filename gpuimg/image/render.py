"""A plan as a Dockerfile, and the local files that its build reads."""

import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from gpuimg import labels
from gpuimg.cuda.version import Version
from gpuimg.files import cache_folder
from gpuimg.image import inputs, parts
from gpuimg.image.features import features
from gpuimg.image.inputs import CA_BUNDLE
from gpuimg.image.plan import FullPlan
from gpuimg.image.request import Secret

_HERE = Path(__file__).parent
_SECRET_TARGETS = {"netrc": "/root/.netrc", "pip.conf": "/etc/pip.conf"}
_CA_FILE = f"/run/secrets/{CA_BUNDLE}"


@dataclass(frozen=True)
class Context:
    dockerfile: str
    folders: Mapping[str, Path]  # by the name of the stage that holds each
    has_wheels: bool  # whether there is a stage that exports them


def render(plan: FullPlan) -> Context:
    values = _torch_values(plan) if plan.release else _ollama_values(plan)
    dockerfile = _templates().get_template(f"{plan.request.profile.build.recipe}.j2").render(values)
    built = [part for part in (values.get("torch"), *values.get("extensions", ())) if part]
    folders = {part.source.stage: part.source.folder for part in built if part.source and part.source.folder}
    if plan.request.wheels:
        folders["prebuilt"] = next(iter(plan.request.wheels.values())).parent
    return Context(dockerfile, folders, has_wheels=bool(built))


def _common_values(plan: FullPlan) -> dict[str, Any]:
    request, build = plan.request, plan.request.profile.build
    arguments = {"DEBIAN_FRONTEND": "noninteractive"}
    apt_get = "apt-get"
    if any(secret.id == CA_BUNDLE for secret in request.secrets):
        arguments |= dict.fromkeys(("GIT_SSL_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"), _CA_FILE)
        apt_get += f" -o Acquire::https::CaInfo={_CA_FILE}"
    if request.index_url:
        arguments["PIP_INDEX_URL"] = request.index_url
    own_python = request.python is None and plan.python in (None, str(plan.toolkit.python))
    python = "python3" if own_python else f"python{plan.python}"
    title = f"torch {plan.torch}" if build.recipe == "torch" else f"{build.recipe} {parts.app_version(plan)}"
    repository = request.recipe.repository
    return {
        "plan": plan,
        "request": request,
        "title": title,
        "app": repository and parts.Source(build.recipe, repository, f"v{parts.app_version(plan)}"),
        "build_arguments": arguments,
        "secret_mounts": [_secret_mount(secret) for secret in request.secrets],
        "apt_get": apt_get,
        "apt_packages": [*request.recipe.apt, *inputs.apt_packages(build.apt), *request.apt],
        "python_package": python,
        "deadsnakes": (
            f"(apt-cache show {python}-venv >/dev/null 2>&1 \\\n"
            f"        || ({apt_get} install -y --no-install-recommends gpg-agent software-properties-common \\\n"
            "        && add-apt-repository -y ppa:deadsnakes/ppa))"
        ),
        "jobs": f"={request.jobs}" if request.jobs else "",
        "workdir": "/data" if build.recipe == "comfyui" else "/workspace",
        "labels": _labels(plan),
        "environment": {
            "HOME": "/home/app",
            "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
            "NVIDIA_VISIBLE_DEVICES": "void",
        },
    }


def _torch_values(plan: FullPlan) -> dict[str, Any]:
    request, release, toolkit = plan.request, plan.release, plan.toolkit
    assert release
    torch, wanted = parts.torch_part(plan), parts.wanted_extensions(plan)
    extensions = [parts.extension_part(it, plan) for it in wanted if not parts.is_official(it, plan)]
    # An official wheel is the same whatever the archs, and so is its layer.
    kept = request.features if torch else frozenset(features())
    compiled_here = kept if torch and not torch.wheel else frozenset()
    keeps_compiler = request.profile.build.compiler
    devel = request.devel_image or toolkit.image("devel", cudnn=bool(torch) and "cudnn" in kept)
    values = _common_values(plan)
    values["environment"]["TORCH_CUDA_ARCH_LIST"] = str(release.for_extensions(request.archs))
    if request.debug:
        values["environment"]["PYTORCH_USE_CUDA_DSA"] = "1"
        values["apt_packages"].append(f"cuda-sanitizer-{toolkit.version.major}-{toolkit.version.minor}")
    return values | {
        "base_image": request.base_image or (devel if keeps_compiler else toolkit.image("base")),
        "devel_image": devel,
        "keeps_compiler": keeps_compiler,
        "compiles": bool(torch or extensions),
        "toolchain_packages": ["libopenblas-dev"] if torch else [],
        "features": kept if torch else kept - {"nccl"},
        "feature_checks": {name: it.check for name, it in features().items() if it.check and name in compiled_here},
        "torch": torch,
        "backend": _backend(release.version),
        "triton": _triton(plan) if "compile" in kept else "",
        "extensions": extensions,
        "extension_variables": parts.extension_variables(plan),
        "prebuilt": bool(request.wheels),
        "official_companions": [it.name for it in wanted if parts.is_official(it, plan)],
        "install_official": lambda names: _install_official(names, plan),
        "held": "|".join(name.replace("-", "[-_.]") for name in ["torch", *(it.name for it in wanted)]),
        "pip_packages": [*map(inputs.pip_package, request.profile.build.pip), *request.pip],
        "checked_modules": [it.name for it in wanted if it.name in parts.COMPANIONS],
        "arch_flags": _arch_flags(plan),
        "downloads_kernels": max(request.archs).major >= 9,
    }


def _ollama_values(plan: FullPlan) -> dict[str, Any]:
    request, archs = plan.request, plan.request.archs
    values = _common_values(plan)
    values["environment"]["OLLAMA_HOST"] = "0.0.0.0:11434"
    return values | {
        "base_image": request.base_image or plan.toolkit.image("base"),
        "devel_image": request.devel_image or plan.toolkit.image("devel"),
        "compiles": True,
        "toolchain_packages": [],
        "features": (),
        # To CMake, a bare number means machine code and PTX.
        "cmake_archs": ";".join(arch.code + ("" if arch in archs.ptx else "-real") for arch in archs),
    }


def _labels(plan: FullPlan) -> dict[str, str]:
    found = {
        labels.FORMAT: labels.FORMAT_VERSION,
        labels.PROFILE: plan.request.profile.name,
        labels.ARCHS: plan.archs,
        labels.METHOD: plan.method,
        labels.TORCH: plan.torch,
        labels.CUDA: plan.cuda,
    }
    return {name: value for name, value in found.items() if value}


def _arch_flags(plan: FullPlan) -> list[str]:
    """What torch must say that it was compiled for."""
    archs = plan.request.archs
    if plan.method == "wheel" and (wheel := plan.choice.wheel):
        used = {max(held for held in wheel.archs if held.runs_on(arch.plain, unified_arm=True)) for arch in archs}
        return [f"sm_{arch.code}" for arch in sorted(used)]
    return [f"sm_{arch.code}" for arch in archs] + [f"compute_{arch.code}" for arch in sorted(archs.ptx)]


def _backend(torch: Version) -> str:
    if torch >= Version.parse("2.14"):
        return "scikit-build-core>=1"
    return "setuptools<82" if torch >= Version.parse("2.10") else "setuptools<80"


def _triton(plan: FullPlan) -> str:
    assert plan.release
    published = plan.request.platform == "x86_64" or plan.release.version >= Version.parse("2.9")
    return f"triton{plan.release.triton}" if published else ""


def _install_official(names: Iterable[str], plan: FullPlan) -> str:
    wheel = plan.choice.wheel
    assert wheel
    index = plan.request.torch_index_url or ("" if wheel.on_pypi else wheel.index)
    pins = [f"{name}=={parts.version_of(name, plan)}" for name in names]
    return shlex.join(["pip", "install", *(["--index-url", index] if index else []), *pins])


def _secret_mount(secret: Secret) -> str:
    if secret.id in _SECRET_TARGETS:
        return f"type=secret,id={secret.id},target={_SECRET_TARGETS[secret.id]}"
    if secret.id == CA_BUNDLE:
        return f"type=secret,id={secret.id},mode=0444"  # apt fetches as another user.
    return f"type=secret,id={secret.id}" + (f",env={secret.id}" if secret.id.isupper() else "")


def _quoted(value: str) -> str:
    """A value of ENV, ARG or LABEL, which stays text."""
    return value if re.fullmatch(r"[\w.,:/+=@-]+", value, re.ASCII) else '"' + re.sub(r'([\\"$])', r"\\\1", value) + '"'


def _delimiter(content: str) -> str:
    end = "EOF"
    while end in content:
        end += "_"
    return end


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        # Compiling the templates would take longer than all the rest of `render`.
        bytecode_cache=_ForgivingCache(str(cache_folder("templates"))),
    )
    environment.filters |= {"quoted": _quoted, "shell": shlex.quote}
    environment.globals |= {"delimiter": _delimiter, "script": lambda name: (_HERE / f"inside/{name}.py").read_text()}
    return environment


class _ForgivingCache(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        with suppress(OSError):  # A full disk only costs time.
            super().dump_bytecode(bucket)
