#!/usr/bin/env python3
"""Make packages that are yet to be compiled look installed, so that others can be resolved against them.

Each argument is NAME==VERSION, or NAME where only the build can tell the version. Such a name is never asked for.
"""

import sys
import sysconfig
from pathlib import Path

with Path(sys.prefix, "constraints.txt").open("a") as constraints, Path("/overrides.txt").open("w") as overrides:
    for package in sys.argv[1:]:
        name, _, version = package.partition("==")
        if not version:
            print(f"{name}; sys_platform == 'never'", file=overrides)
            continue
        record = Path(sysconfig.get_path("purelib"), f"{name.replace('-', '_')}-{version}.dist-info")
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        print(package, file=constraints)
