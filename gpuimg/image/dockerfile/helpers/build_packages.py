#!/usr/bin/env python3
"""Build a project's packages in place, each into an editable wheel in a numbered folder of /wheels.

What this adds to the project's files goes to /opt/built, where built_files.py finds it. The libraries among that are
listed in /wheels/in-place.txt.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from importlib.metadata import Distribution
from pathlib import Path
from urllib.parse import unquote

sys.dont_write_bytecode = True
sys.path.append("/tools")
from build import BuildBackendException, ProjectBuilder  # noqa: E402

BUILT = Path("/opt/built")
ORIGINALS = Path("/opt/built-from.json")  # Preparing runs setup.py too, which may write a version.py.
BY_PRODUCT = re.compile(r"/(CMakeFiles|_deps|\.eggs|build/(temp|lib)\.[^/]+)/|/build/.*\.py$|\.o$")

parser = argparse.ArgumentParser()
parser.add_argument("--prepare", action="store_true", help="only install what the builds need")
parser.add_argument("--metadata", action="store_true", help="compile nothing, and write wheels of metadata alone")
parser.add_argument("packages", nargs="+", type=Path, help="folders and wheels")
args = parser.parse_args()


def install(requirements: "set[str]") -> None:
    # A build must see the image's torch, whichever it asks for.
    others = sorted(it for it in requirements if not re.match(r"torch(vision|audio)?\s*($|[\[(<>=!~;@])", it))
    if others and subprocess.run(["/uv/install", *others], check=False).returncode:
        sys.exit(1)


def prepare(package: Path) -> None:
    if package.is_dir():
        builder = ProjectBuilder(package)
        install(builder.build_system_requires)
        install(builder.get_requires_for_build("editable"))


def editable_wheel(package: Path, wheels: Path) -> Path:
    return Path(ProjectBuilder(package).build("editable", wheels))


def metadata_wheel(package: Path, wheels: Path) -> Path:
    """Write a wheel that has the package's name and requirements, and no code. Exits if only a build can tell them."""
    try:
        prepared = ProjectBuilder(package).prepare("wheel", tempfile.mkdtemp())
    except BuildBackendException:  # If it matters, the build itself will fail, and say why.
        prepared = None
    if not prepared:
        print(f"The requirements of {package} are known only once it is built.")
        sys.exit()
    metadata = Distribution.at(prepared).metadata
    stem = re.sub(r"[-.]+", "_", metadata["Name"]) + "-" + metadata["Version"]
    path = wheels / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.write(Path(prepared, "METADATA"), f"{stem}.dist-info/METADATA")
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return path


def local_requirements(wheel: Path) -> "dict[str, Path]":
    """By name, the project's other packages that a wheel requires. A setup.py may work their paths out as it runs."""
    with zipfile.ZipFile(wheel) as archive:
        metadata = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
    found = re.findall(rf"(?m)^Requires-Dist: ([\w.-]+) ?@ ?file://{Path.cwd()}/(\S+)$", metadata.decode())
    return {name: Path(unquote(path)) for name, path in found}


def build_all(packages: "list[Path]", build: "Callable[[Path, Path], Path]") -> None:
    """Build these and those that they require. /wheels/overrides.txt has uv take the wheels in place of the folders."""
    wheels: dict[Path, Path] = {}
    required: dict[str, Path] = {}
    for number, package in enumerate(packages):
        folder = Path("/wheels", str(number))
        folder.mkdir(parents=True)
        wheels[package] = build(package, folder) if package.is_dir() else Path(shutil.copy(package, folder))
        required.update(local_requirements(wheels[package]))
        for other in sorted(set(required.values()) - set(packages)):
            prepare(other)
            packages.append(other)
    overrides = "".join(f"{name} @ {wheels[package].as_uri()}\n" for name, package in required.items())
    Path("/wheels/overrides.txt").write_text(overrides)


def changed_at() -> "dict[Path, int]":
    files = (path for path in Path().rglob("*") if path.is_file() and not path.is_symlink())
    return {path: path.stat().st_mtime_ns for path in files if not BY_PRODUCT.search(f"/{path}")}


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF" or path.suffix in (".fatbin", ".ptx")


def is_module(path: Path) -> bool:
    if path.suffix == ".py":
        return path.stem != "__init__"
    return path.suffix == ".so" and b"PyInit_" + path.name.partition(".")[0].encode() in path.read_bytes()


def move_out(path: Path) -> None:
    """Move a file to where no mount of the project hides it, and leave a link."""
    kept = BUILT / path
    kept.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(str(path), kept)
    path.symlink_to(kept)


if args.prepare:
    ORIGINALS.write_text(json.dumps([str(path) for path in changed_at()]))
    for package in args.packages:
        prepare(package)
    sys.exit()

if args.metadata:
    build_all(args.packages, metadata_wheel)
    sys.exit()

originals = set(map(Path, json.loads(ORIGINALS.read_text())))
before = {path: time for path, time in changed_at().items() if path in originals}
build_all(args.packages, editable_wheel)
written = sorted(path for path, time in changed_at().items() if before.get(path) != time)
built = [path for path in written if is_binary(path) or (path.suffix == ".py" and path not in before)]
BUILT.mkdir()
for path in built:
    move_out(path)

folders = [str(path) for path in args.packages if path.is_dir()]
opened_by_path = [str(path) for path in built if not is_module(path)]
registration = f"import built_files; built_files.register({folders!a}, {opened_by_path!a})\n"
Path("/wheels/built_files.pth").write_text(registration if built else "")
Path("/wheels/in-place.txt").write_text("".join(f"{BUILT / path}\n" for path in built if path.suffix == ".so"))
