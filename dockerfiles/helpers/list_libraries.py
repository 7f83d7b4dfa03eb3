#!/usr/bin/env python3
"""Find what the wheels in /wheels link or, before there are any, what the libraries named (such as cudnn) do.

System packages are listed in /libraries/packages, and files that belong to none are copied to /libraries/files.
"""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

# These come from the host, when the container starts.
DRIVER = {"libcuda.so.1", "libnvidia-ml.so.1"}
NVIDIA_PACKAGE = re.compile(r"cudnn|nccl|cudss|cusparselt|nvshmem|-\d\d-\d$")


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def package_of(library: Path) -> str:
    # dpkg may know a file of /usr/lib by its older path, under /lib.
    package = output("dpkg", "--search", re.sub(r"^(/usr)?", "*", str(library))).partition(":")[0]
    return "" if " " in package else package


def pins(package: str) -> list[str]:
    """Name a package's version here for apt, and that of its headers, which apt would remove if they stayed behind."""
    version = output("dpkg-query", "--show", "--showformat=${Version}", package)
    listed = output("dpkg-query", "--show", "--showformat=${Package} ${Version} ${Depends}\n", "*-dev*")
    headers = re.findall(rf"(?m)^(\S+) {re.escape(version)} (?:.* )?{re.escape(package)} \(", listed)
    return [f"{package}={version}", *(f"?installed?exact-name({name})={version}" for name in headers)]


unpacked, loose = Path(tempfile.mkdtemp()), Path("/libraries/files")
loose.mkdir(parents=True)
for wheel in Path("/wheels").rglob("*.whl"):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(unpacked, [name for name in archive.namelist() if ".so" in name])
own = [file for file in unpacked.rglob("*.so*") if file.is_file()]
for in_place in Path("/wheels").glob("in-place.txt"):
    own += map(Path, in_place.read_text().splitlines())

installed = re.findall(r"(lib(\w+)\.so\.\d+) .* => (\S+)", output("ldconfig", "--print-cache"))
linked = {name: path for name, stem, path in reversed(installed) if stem in sys.argv[1:]}
linked.update(re.findall(r"(\S+) => (/\S+)", output("ldd", "/bin/sh", *own, *linked.values())))
provided = DRIVER | {file.name for file in [*own, *Path(sys.prefix).rglob("*.so*")]}

packages = set()
for name in linked.keys() - provided:
    library = Path(linked[name]).resolve()
    package = package_of(library)
    if not package:
        shutil.copy(library, loose / name)
        # cuDNN, NVRTC and NVSHMEM open their other parts as they run.
        parts = "nvshmem_*.so.*" if "nvshmem" in name else f"{name.partition('.')[0]}[_-]*.so.*"
        for part in library.parent.glob(parts):
            shutil.copy(part, loose, follow_symlinks=False)
    elif NVIDIA_PACKAGE.search(package):  # It must be the one that was compiled against, not the newest.
        packages.update(pins(package))
    else:
        packages.add(package)
shutil.rmtree(unpacked)
Path("/libraries/packages").write_text("\n".join(sorted(packages)))
print("links:", *sorted(packages), *sorted(file.name for file in loose.iterdir()))
