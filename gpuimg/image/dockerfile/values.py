"""What the templates are told about a plan."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from gpuimg import labels
from gpuimg.cuda.arch import Arch
from gpuimg.cuda.toolkits import Toolkit, newest_cuda_for
from gpuimg.cuda.version import Version
from gpuimg.image.dockerfile.packages import package_values
from gpuimg.image.dockerfile.parts import Part, Source, extension_parts, extension_variables, torch_part
from gpuimg.image.plan import inputs
from gpuimg.image.plan.extensions import is_official, version_of, wanted_extensions
from gpuimg.image.plan.features import features
from gpuimg.image.plan.libraries import OLDEST_FOR_NEW_CUDNN
from gpuimg.image.plan.pins import COMPANIONS
from gpuimg.image.plan.planner import FullPlan
from gpuimg.image.plan.request import Request

# A step that prints this goes on, and `gpuimg build` repeats the rest of the line.
WARNING_MARK = "gpuimg: warning: "
# A step that fails may print this, and `gpuimg build` gives the rest of the line as the cause.
CAUSE_MARK = "gpuimg: cause: "

_SECRET_TARGETS = {"netrc": "/root/.netrc", "pip.conf": "/etc/pip.conf"}
_CA_FILE = f"/run/secrets/{inputs.CA_BUNDLE}"
_WITH_EXTRA_KERNELS = {Arch(9, 0), Arch(10, 0), Arch(10, 3)}


def template_values(plan: FullPlan) -> dict[str, Any]:
    return _ollama_values(plan) if plan.request.recipe.without_torch else _torch_values(plan)


def _common_values(plan: FullPlan) -> dict[str, Any]:
    request, recipe, toolkit = plan.request, plan.request.profile.build.recipe, plan.toolkit
    driver = Version.parse(plan.min_driver)
    base_toolkit = plan.compiler if request.profile.build.compiler else toolkit
    is_named = request.python or (request.base_image and plan.python)
    own_python = not is_named and plan.python in (None, str(toolkit.python))
    python = "python3" if own_python else f"python{plan.python}"
    apt_get = f"apt-get -o Acquire::https::CaInfo={_CA_FILE}" if _has_ca_bundle(request) else "apt-get"
    repository = request.recipe.repository
    return {
        "plan": plan,
        "request": request,
        "title": _title(plan),
        "app": repository and Source(recipe, repository, f"v{request.app_version}"),
        "fetch_settings": _fetch_settings(request),
        "secret_mounts": [_secret_mount(secret) for secret in request.secrets],
        "apt_get": apt_get,
        "apt_packages": [*request.recipe.apt, *inputs.apt_packages(request.profile.build.apt), *request.apt],
        "python_package": python,
        # Ubuntu also packages a release candidate of the next Python, so its having the name proves nothing.
        "deadsnakes": (
            f"(command -v {python} || apt-cache depends python3 | grep -q ' {python}$' \\\n"
            f"        || ({apt_get} install -y --no-install-recommends gpg-agent software-properties-common \\\n"
            "        && add-apt-repository -y ppa:deadsnakes/ppa))"
        ),
        "compiler": plan.compiler,
        "compiler_suffix": _apt_suffix(plan.compiler),
        "cuda_of_older_driver": newest_cuda_for(driver) if driver < base_toolkit.driver else None,
        "cause": CAUSE_MARK,
        "jobs": f"={request.jobs}" if request.jobs else "",
        "warning": WARNING_MARK,
        "workdir": "/data" if recipe == "comfyui" else "/workspace",
        "labels": _labels(plan),
        "archs_label": labels.ARCHS,
        "environment": {
            "HOME": "/home/app",
            "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
            "NVIDIA_VISIBLE_DEVICES": "void",
            **request.recipe.environment,
        },
    }


def _title(plan: FullPlan) -> str:
    recipe = plan.request.profile.build.recipe
    if recipe != "torch":
        return f"{recipe} {plan.request.app_version}"
    return f"torch {plan.torch}" if plan.torch else "A project without torch"


def _ollama_values(plan: FullPlan) -> dict[str, Any]:
    return _common_values(plan) | {
        "base_image": plan.request.base_image or plan.toolkit.image("base"),
        "devel_image": plan.request.devel_image or plan.compiler.image("devel"),
        "has_toolchain": True,
        "compiler_packages": [],
        "library_requirements": [],
        "parts": [],
        "has_preflight": True,
    }


def _torch_values(plan: FullPlan) -> dict[str, Any]:
    request, release, toolkit = plan.request, plan.release, plan.toolkit
    torch, extensions = torch_part(plan), extension_parts(plan)
    parts = [torch, *extensions] if torch else extensions
    compiled = [part for part in parts if part.source]
    compiles_torch = torch in compiled
    # An official wheel is the same whatever the archs, and so are its layers.
    kept = request.features if torch else frozenset(features())
    keeps_compiler = request.profile.build.compiler
    takes_images_cudnn = bool(torch) and "cudnn" in kept and all(it.name != "cudnn" for it in plan.libraries)
    devel = request.devel_image or plan.compiler.image("devel", cudnn=takes_images_cudnn)
    values = _common_values(plan)
    values |= package_values(plan)
    values["apt_packages"] += ["git"] * values["needs_git"]
    compiles_project = bool(request.project and request.project.has_cuda)
    has_preflight = bool(compiled) or compiles_project
    unread_extensions = [part for part in extensions if part.has_unread_requirements]
    has_unread_packages = bool(values["wheels_with_requirements"]) and has_preflight
    if request.debug:
        values["environment"]["PYTORCH_USE_CUDA_DSA"] = "1"
        values["apt_packages"].append(f"cuda-sanitizer-{_apt_suffix(toolkit)}")
    if not _can_run_triton(plan, kept):
        # With Triton installed, torch would send plain calls such as bmm to it.
        values["environment"]["TORCH_DISABLE_NATIVE_JIT"] = "1"
    return (
        values
        | _official_values(plan)
        | {
            "base_image": request.base_image or (devel if keeps_compiler else toolkit.image("base")),
            "devel_image": devel,
            "keeps_compiler": keeps_compiler,
            "has_toolchain": bool(parts) or compiles_project,
            "has_preflight": has_preflight,
            "compiles_against_torch": bool(extensions) or compiles_project,
            "compiler_packages": list(torch.package.apt) if torch else [],
            "library_requirements": [it for library in plan.libraries for it in library.requirements],
            "features": kept,
            "feature_packages": _feature_packages(kept, values["python_package"]),
            "torch": torch,
            "backend": release and _backend(release.version),
            "kernel_compilers": _kernel_compilers(plan) if compiles_torch else [],
            "torch_extras": list(_torch_extras(plan)) if torch else [],
            "constraints": list(_library_constraints(plan)) if torch else [],
            "extensions": extensions,
            "unread_extensions": unread_extensions,
            "has_unread_packages": has_unread_packages,
            "has_metadata_preflight": bool(unread_extensions) or has_unread_packages,
            "extension_variables": extension_variables(plan),
            "extension_arch_swaps": _extension_arch_swaps(plan),
            "extension_apt": [package for part in extensions for package in part.package.apt],
            "parts": parts,
            "compiled": compiled,
            "pretended": [f"{part.name}=={part.version}" if part.version else part.name for part in parts],
            "likely_libraries": _likely_libraries(torch, kept),
            "check_options": list(_check_options(plan, compiles_torch)),
            "downloads_kernels": max(request.archs).major >= 9,
        }
    )


def _official_values(plan: FullPlan) -> dict[str, Any]:
    request, wheel = plan.request, plan.choice.wheel
    index = request.torch_index_url or (wheel.index if wheel and not wheel.on_pypi else "")
    names = [it.name for it in wanted_extensions(request, plan.choice) if is_official(it, request, plan.choice)]
    pins = {name: f"{name}=={version_of(name, request, plan.choice)}" for name in names}
    return {
        "torch_index": index and f" --index-url {shlex.quote(index)}",
        "official_companions": [pin for name, pin in pins.items() if name in COMPANIONS],
        "official_app": pins.get(request.profile.build.recipe),
    }


def _apt_suffix(toolkit: Toolkit) -> str:
    return f"{toolkit.version.major}-{toolkit.version.minor}"


def _can_run_triton(plan: FullPlan, kept: frozenset[str]) -> bool:
    """Whether the image has the C compiler that Triton calls, and Triton can compile for each of its archs."""
    return "compile" in kept and min(plan.request.archs) >= Arch.parse(features()["compile"].min_arch)


def _kernel_compilers(plan: FullPlan) -> list[str]:
    """What torch's extra kernels are compiled with. Upstream makes none before CUDA 13, or after Python 3.14."""
    release, request = plan.release, plan.request
    assert release
    is_wanted = "extra-kernels" in request.features and "TORCH_NATIVE_AOT" not in request.variables
    has_python = not plan.python or Version.parse(plan.python) < Version.parse("3.15")
    has_arch = any(arch.plain in _WITH_EXTRA_KERNELS for arch in request.archs)
    if not (release.kernel_compiler and is_wanted and has_python and has_arch and plan.toolkit.version.major >= 13):
        return []
    return [release.kernel_compiler, "apache-tvm-ffi", f"triton{release.triton}"]


def _feature_packages(kept: frozenset[str], python: str) -> list[str]:
    for_compile = ["g++", f"{python}-dev"] if "compile" in kept else []
    return [package for name in kept for package in features()[name].apt] + for_compile


def _has_ca_bundle(request: Request) -> bool:
    return any(secret.id == inputs.CA_BUNDLE for secret in request.secrets)


def _fetch_settings(request: Request) -> dict[str, str]:
    settings = {"PIP_INDEX_URL": request.index_url} if request.index_url else {}
    if _has_ca_bundle(request):
        settings |= dict.fromkeys(("GIT_SSL_CAINFO", "PIP_CERT", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"), _CA_FILE)
    return settings


def _secret_mount(secret: inputs.Secret) -> str:
    if secret.id in _SECRET_TARGETS:
        return f"type=secret,id={secret.id},target={_SECRET_TARGETS[secret.id]}"
    if secret.id == inputs.CA_BUNDLE:
        return f"type=secret,id={secret.id},mode=0444"  # apt fetches as another user.
    return f"type=secret,id={secret.id}" + (f",env={secret.id}" if secret.id.isupper() else "")


def _labels(plan: FullPlan) -> dict[str, str]:
    values = {
        labels.FORMAT: labels.FORMAT_VERSION,
        labels.PROFILE: plan.request.profile.name,
        labels.METHOD: plan.method,
        labels.TORCH: plan.torch,
        labels.CUDA: plan.cuda,
        labels.DRIVER: plan.min_driver if Version.parse(plan.min_driver) < plan.toolkit.driver else "",
    }
    return {name: value for name, value in values.items() if value}


def _backend(torch: Version) -> str:
    if torch >= Version.parse("2.14"):
        return "scikit-build-core>=1"
    return "setuptools<82" if torch >= Version.parse("2.10") else "setuptools<80"


def _has_triton(plan: FullPlan) -> bool:
    if not plan.release or plan.release.is_wheel_only:  # Old releases have Triton only for some Pythons.
        return False
    published = plan.request.platform == "x86_64" or plan.release.version >= Version.parse("2.9")
    return published and (plan.method == "wheel" or "compile" in plan.request.features)


def _torch_extras(plan: FullPlan) -> Iterator[str]:
    """The packages that official wheels require or assume, and that a wheel built from source does not list."""
    assert plan.release
    yield "numpy"
    if _has_triton(plan):
        yield f"triton{plan.release.triton}"
    has_bindings = not plan.python or Version.parse(plan.python) < Version.parse("3.15")
    if has_bindings and plan.release.has_cuda_bindings and not plan.request.lean:
        yield f"cuda-bindings=={plan.toolkit.version.major}.*"


def _library_constraints(plan: FullPlan) -> Iterator[str]:
    cuda = plan.toolkit.version
    suffix = f"-cu{cuda.major}" if cuda.major < 13 else ""
    yield from (f"{name}=={cuda}.*" for name in ("cuda-toolkit", f"nvidia-cuda-nvrtc{suffix}"))
    if min(plan.request.archs) < OLDEST_FOR_NEW_CUDNN:
        yield f"nvidia-cudnn{suffix}<9.11"
    if plan.release and _has_triton(plan):
        yield f"triton{plan.release.triton}"


def _extension_arch_swaps(plan: FullPlan) -> dict[str, str]:
    """Each arch that extensions cannot be given, with the one in its place. Longer names come first: 10.3a, 10.3."""
    if not plan.release:
        return {}
    swaps = {arch: plan.release.extension_arch(arch, plan.toolkit) for arch in reversed(plan.request.archs.archs)}
    return {str(arch): str(other) for arch, other in swaps.items() if other and other != arch}


def _likely_libraries(torch: Part | None, kept: frozenset[str]) -> Sequence[str]:
    """What a compile of torch will link, so that the final stage's archive can be asked for it beforehand."""
    if not (torch and torch.source):
        return []
    return sorted({*torch.package.links, *(library for name in kept for library in features()[name].links)})


def _check_options(plan: FullPlan, compiles_torch: bool) -> Iterator[str]:
    if plan.method == "source":
        yield "--exact"
    yield f"--cuda {plan.cuda}"
    insisted = [name for name in sorted(plan.request.features) if features()[name].insist]
    if compiles_torch and insisted:
        yield f"--features {' '.join(insisted)}"
    if compiles_torch and plan.libraries:
        yield "--official " + " ".join(f"{library.name}={library.version}" for library in plan.libraries)
    if compiles_torch and _kernel_compilers(plan):
        yield "--extra-kernels"
    if _has_triton(plan):
        yield "--packages triton"
    if plan.request.project and plan.request.project.packages:
        yield "--libraries /wheels/in-place.txt"
