#!/opt/venv/bin/python
"""Start ComfyUI on /data, with the packages that its custom nodes need.

Those go into an environment in /data, which also sees the image's packages. It is made anew when they change.
"""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Iterable
from importlib.metadata import Distribution, distributions
from pathlib import Path

APP, DATA = Path("/opt/comfyui"), Path("/data")
VENV = DATA / ".gpuimg/venv"
EARLIER = DATA / ".gpuimg/earlier-packages.txt"  # those of an outdated environment, until they are installed again
PYTHON = VENV / "bin/python"
IMAGE_PACKAGES = sysconfig.get_path("purelib")
HELD = set(Path(sys.prefix, "held.txt").read_text().split())  # torch, its libraries and what was compiled for it


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def is_held(requirement: str) -> bool:
    return normal(re.split(r"[^\w.-]", requirement.strip())[0]) in map(normal, HELD)


def packages_in(folders: Iterable[Path | str]) -> list[Distribution]:
    return [package for package in distributions(path=list(map(str, folders))) if package.metadata["Name"]]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def make_folders() -> None:
    models = [f"models/{folder.name}" for folder in APP.glob("models/*") if folder.is_dir()]
    for name in ("custom_nodes", "input", "models/checkpoints", "output", "temp", "user", *models):
        if not (DATA / name).is_symlink():
            (DATA / name).mkdir(parents=True, exist_ok=True)


def renew_environment() -> None:
    """Make the environment, unless it was made for this image and nothing in it hides the image's torch."""
    image = sorted(f"{package.metadata['Name']}=={package.version}" for package in packages_in([IMAGE_PACKAGES]))
    mark = VENV / f"image-{digest(repr([sys.version, image]))}"
    own = packages_in(VENV.glob("lib/*/site-packages"))
    if mark.exists() and not any(is_held(package.metadata["Name"]) for package in own):
        return
    asked_for = [package for package in own if package.read_text("REQUESTED") is not None]
    if names := [package.metadata["Name"] for package in asked_for if not package.read_text("direct_url.json")]:
        with EARLIER.open("a") as earlier:
            print(*names, sep="\n", file=earlier)
    venv.create(VENV, clear=True, symlinks=True)
    [site_packages] = VENV.glob("lib/*/site-packages")
    (site_packages / "image.pth").write_text(f"import site; site.addsitedir({IMAGE_PACKAGES!r})\n")
    pip = VENV / "bin/pip"  # The image's own would install into the image.
    pip.write_text(f'#!/bin/sh\nexec {PYTHON} -m pip "$@"\n')
    pip.chmod(0o755)
    mark.touch()


def install(file: Path) -> bool:
    """Install a requirements file once, less the packages that the image holds. Returns whether it is installed."""
    content = file.read_bytes()
    text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")
    mark = VENV / f"installed-{digest(text)}"
    if mark.exists():
        return True
    print(f"gpuimg: installing {file}", flush=True)
    lines = text.splitlines()
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as copy:
        print(*(line for line in lines if not is_held(line)), sep="\n", file=copy, flush=True)
        listed = copy.name if any(map(is_held, lines)) else str(file)  # Only the original finds files that it includes.
        command = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check", "--requirement", listed]
        failed = subprocess.run(command, cwd=file.parent, check=False).returncode
    if failed:
        print(f"gpuimg: cannot install {file}", flush=True)
    else:
        mark.touch()
    return not failed


def main(arguments: list[str]) -> None:
    make_folders()
    renew_environment()
    nodes = [] if "--disable-all-custom-nodes" in arguments else sorted(DATA.glob("custom_nodes/*/requirements.txt"))
    manager = APP.glob("manager_requirements.txt") if "--enable-manager" in arguments else ()
    for file in (*manager, *nodes):
        if file.parent.suffix != ".disabled":
            install(file)
    if EARLIER.exists() and install(EARLIER):
        EARLIER.unlink()
    database = f"sqlite:///{DATA}/user/comfyui.db"
    settings = ["--listen", "0.0.0.0", "--base-directory", str(DATA), "--database-url", database]
    os.execv(PYTHON, [str(PYTHON), str(APP / "main.py"), *settings, *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
