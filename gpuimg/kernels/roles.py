"""What each library is for, and so how much its gaps matter."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from gpuimg.cuda.arch import Arch

Role = Literal[
    "main",  # does an app's work: without it nothing runs
    "backend",  # one of several builds of a main library, of which the app picks one that runs
    "support",  # NVIDIA's, and known to drop GPUs that its callers still serve
    "vendor",  # NVIDIA's others: they spread their code unevenly, and some compile more at run time
    "optional",  # used only on the GPUs that it was built for, or not at all
    "extension",  # anything else
]


class RoleRule(NamedTuple):
    role: Role
    pattern: str
    profile: str = ""  # the one whose build makes this library


# A cache's root can have any name, so conda's is also recognised by NAME-VERSION-BUILD, and uv's by archive-vN.
_PACKAGE_CACHE = re.compile(
    r"(^|/)(\.cache/(uv|pip)|archive-v[0-9]+|(mini|ana)?(conda|forge|mamba)[0-9]?/pkgs"
    r"|pkgs/(https?/.+/)?[^/]+-[0-9][^/-]*-[^/-]+)/"
)
# The first match wins. Folders are matched tightly: a home may be called nvidia, and a venv vllm.
_PACKAGE = r"(^|-packages/|\.whl/)"
_RULES = (
    RoleRule("optional", _PACKAGE_CACHE.pattern),
    RoleRule("main", r"(^|/)libtorch_cuda(_cu)?\.so[.0-9]*$", "torch"),
    RoleRule("main", r"(^|/)vllm/_(moe_)?C[._][^/]*so$", "vllm"),
    RoleRule("backend", r"(^|/)ollama/([^/]+/)*libggml[-_]cuda[^/]*\.so[.0-9]*$", "ollama"),
    RoleRule("backend", r"(^|/)libggml-cuda\.so[.0-9]*$"),
    RoleRule("extension", r"(^|/)libtorch_[^/]*$", "torch"),
    RoleRule("optional", r"(^|/)vllm/(vllm_flash_attn/|third_party/.*|_)[^/]*$"),  # attention back ends, chosen by GPU
    RoleRule("optional", r"(^|/)lib/ollama/.*mlx[^/]*(/|$)"),
    RoleRule("optional", _PACKAGE + r"(flashinfer\w*|deep_gemm|deep_ep|flash_attn_3|torch/(bin|test))/"),
    RoleRule("optional", _PACKAGE + r"PyNvVideoCodec/"),  # vLLM loads it only for video
    RoleRule("support", r"(^|/)libcudnn_ops[^/]*$", "torch"),
    RoleRule("vendor", r"(^|/)lib(cu(blas|dnn|dss|fft|file|pti|rand|solver|sparse|tensor|dadevrt)|nccl|npp)[^/]*$"),
    RoleRule("vendor", r"(^|/)libnv(idia|infer|jpeg|shmem|blas|comp|cuvid|optix)[^/]*$"),
    RoleRule("vendor", _PACKAGE + r"nvidia/|^(usr/local/cuda[-.0-9]*/(?!samples)|opt/(nvidia/nsight|hpcx/))"),
)
_MAIN_FOLDER = re.compile(
    _PACKAGE + r"(torch(/lib)?|vllm)/?$|(^|/)((site|dist)-packages|lib/python[0-9.]+t?|lib/ollama(/cuda[^/]*)?)/?$"
)
_BUILD_FOR_ONE_CUDA = re.compile(r"(^|/)libbitsandbytes_cuda[^/]*$")
_SYSTEM_LIBRARY = re.compile(r"/?(usr/lib(64)?|(usr/)?lib/\w+-linux-gnu)/[^/]+")
_OTHERWISE = RoleRule("extension", "")
BUILDS_ITS_TORCH = {"vllm"}  # Building these profiles mends torch's libraries too.
# How the packages that do not build with torch are told their archs.
ARCH_SETTINGS = {
    "bitsandbytes": "-DCOMPUTE_CAPABILITY={code}",
    "cumm": "CUMM_CUDA_ARCH_LIST={arch}",
    "faiss": "-DCMAKE_CUDA_ARCHITECTURES={code}",
    "onnxruntime": "--cmake_extra_defines CMAKE_CUDA_ARCHITECTURES={code}",
    "spconv": "CUMM_CUDA_ARCH_LIST={arch}",
}
# No build helps below this arch, so there is other advice.
OLDEST_ARCH = {"vllm": (Arch(7, 5), "vLLM needs 7.5 or newer. Use another GPU, or the profile llama.cpp or ollama.")}


def rule_for(path: str) -> RoleRule:
    return next((rule for rule in _RULES if re.search(rule.pattern, path)), _OTHERWISE)


def is_main(path: str) -> bool:
    return ".so" in path and rule_for(path).role in ("main", "backend")


def is_optional(path: str) -> bool:
    return rule_for(path).role == "optional"


def may_hide_main(path: str) -> bool:
    """Whether a path is a main library, or a folder that would hold one. If unreadable, the verdict is unknown."""
    return is_main(path) or (bool(_MAIN_FOLDER.search(path)) and not is_in_package_cache(path))


def is_build_for_one_cuda(path: str) -> bool:
    """Whether it is one of an extension's several builds, of which it loads the one for torch's CUDA."""
    return bool(_BUILD_FOR_ONE_CUDA.search(path))


def is_system_library(path: str) -> bool:
    """Whether a library is in a folder that only the Linux distribution's packages use."""
    return bool(_SYSTEM_LIBRARY.fullmatch(path))


def is_in_package_cache(path: str) -> bool:
    return bool(_PACKAGE_CACHE.search(path))
