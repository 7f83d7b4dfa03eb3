#!/usr/bin/env python3
"""Find what the wheels in /wheels link. Packages are listed in /libraries/packages, and loose files copied."""

import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

unpacked, loose = Path(tempfile.mkdtemp()), Path("/libraries/files")
loose.mkdir(parents=True)
for wheel in Path("/wheels").glob("*.whl"):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(unpacked, [name for name in archive.namelist() if ".so" in name])


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


own = [file for file in unpacked.rglob("*.so*") if file.is_file()]
# The driver's libraries come from the host, when the container starts.
provided = {"libcuda.so.1", "libnvidia-ml.so.1", *(file.name for file in [*own, *Path(sys.prefix).rglob("*.so*")])}
packages = set()
for name, found in sorted(set(re.findall(r"(\S+) => (/\S+)", output("ldd", "/bin/sh", *own)))):
    if name in provided:
        continue
    path = Path(found).resolve()
    package = output("dpkg", "--search", f"*{str(path).removeprefix('/usr')}").partition(":")[0]
    if not package or " " in package:
        shutil.copy(path, loose / name)
    elif re.search(r"cudnn|nccl|-\d\d-\d$", package):  # NVIDIA's must match the compiler's, not be the newest.
        packages.add(f"{package}={output('dpkg-query', '--show', '--showformat=${Version}', package)}")
    else:
        packages.add(package)
shutil.rmtree(unpacked)
Path("/libraries/packages").write_text("\n".join(sorted(packages)))
print("links:", *sorted(packages), *sorted(file.name for file in loose.iterdir()))
