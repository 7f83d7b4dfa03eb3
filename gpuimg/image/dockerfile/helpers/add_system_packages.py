#!/usr/bin/env python3
"""Install the system's libraries that the Python packages link, and the programs that they are known to call.

The arguments are the command line of apt-get.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

FOR_FFMPEG = (
    *("audio_separator", "demucs", "ffmpeg_python", "ffmpy", "mediapy", "openai_whisper", "pydub", "scikit_video"),
    *("sk_video", "stable_ts", "torchcodec", "whisperx"),
)
# By Python package, a program or a library that it looks for as it runs. No file of its own says so.
CALLED = {
    **dict.fromkeys(FOR_FFMPEG, "ffmpeg"),
    "gitpython": "git",
    "phonemizer": "espeak-ng",
    "pyopengl": "libGL.so.1",
    "python_magic": "libmagic.so.1",
    "sounddevice": "libportaudio.so.2",
    "sox": "sox",
}
# Debian names a library's package after it, as libSM.so.6 is in libsm6. These are the common exceptions.
OTHERWISE_NAMED = {
    r"libg(io|lib|module|object|thread)-2\.0\.so\.0": "libglib2.0-0",
    r"libGLU\.so\.1": "libglu1-mesa",
    r"libGLESv2\.so\.2": "libgles2",
    r"libz\.so\.1": "zlib1g",
}
# The driver comes from the host, and the distribution's CUDA is not the image's.
NVIDIAS = re.compile(r"lib(cu(?!ps|rl)|nv|nccl|npp)")
# What these lack serves only features that are asked for by name.
OPTIONAL = re.compile(r"(torch|triton|nvidia)/|.*/(plugins|qml)/")

apt_get, site = sys.argv[1:], Path(sysconfig.get_path("purelib"))


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout


def lacking_libraries() -> set[str]:
    """Return the libraries that the loader cannot find, less those that a Python package holds and loads itself."""
    paths = [Path(folder, name) for folder, _, names in os.walk(site) for name in names if ".so" in name]
    judged = [path for path in paths if not OPTIONAL.match(str(path.relative_to(site)))]
    lacking = set(re.findall(r"(\S+) => not found", output("ldd", *judged)))
    return {name for name in lacking - {path.name for path in paths} if not NVIDIAS.match(name)}


def lacking_callees() -> set[str]:
    installed = {record.name.partition("-")[0].lower() for record in site.glob("*.dist-info")}
    libraries = output("/sbin/ldconfig", "--print-cache").split()
    called = {CALLED[name] for name in installed & CALLED.keys()}
    return {name for name in called if name not in libraries and not shutil.which(name)}


def likely_packages(name: str) -> Iterator[str]:
    yield from (package for pattern, package in OTHERWISE_NAMED.items() if re.fullmatch(pattern, name))
    stem, is_library, number = name.lower().replace("_", "-").partition(".so.")
    yield f"{stem}-{number}" if is_library and stem[-1].isdigit() else f"{stem}{number}"


def offered_packages() -> set[str]:
    """Return the names that apt can install, with virtual ones: a package renamed for 64-bit time has those."""
    subprocess.run([*apt_get, "update"], check=True)
    fields = re.findall(r"^(?:Package|Provides): (.*)", output("apt-cache", "dumpavail"), re.MULTILINE)
    return {entry.split()[0] for field in fields for entry in field.split(",")}


if lacking := lacking_libraries() | lacking_callees():
    offered = offered_packages()
    found = {name: next((it for it in likely_packages(name) if it in offered), "") for name in sorted(lacking)}
    for name, package in found.items():
        print(f"{name}: {package or 'no package is known'}", flush=True)
    packages = sorted(set(filter(None, found.values())))
    subprocess.run([*apt_get, "install", "-y", "--no-install-recommends", *packages], check=True)
