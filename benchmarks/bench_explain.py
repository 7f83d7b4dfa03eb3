"""`explain` on logs of 1 GB and on one enormous line, beside Python merely reading the same lines."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.measure import GPUIMG, cost, report

FIXTURES = Path(__file__).parents[1] / "tests" / "explain"
READ_LINES = [sys.executable, "-c", "import sys\nfor _ in open(sys.argv[1], errors='replace'): pass"]
FAILURE = "\nNVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.\n"
MB = 10**6


def logs():
    """For each: what to repeat, and the size to reach."""
    healthy = "".join(path.read_text() for path in sorted(FIXTURES.glob("healthy/*.log")))
    coloured = "".join(f"\x1b[1;36m(Worker pid=9)\x1b[0m {line}\r\n" for line in healthy.splitlines())
    samples = [
        case for path in sorted(FIXTURES.glob("samples/*.yaml")) for case in yaml.safe_load(path.read_text()).values()
    ]
    failures = "".join(f"{case['log']}\n{case['quiet']}\n" for case in samples)
    return {
        "1 GB, healthy": (healthy, 1000 * MB),
        "1 GB, coloured": (coloured, 1000 * MB),
        "1 GB, all failures": (failures, 1000 * MB),
        "a 50 MB line of failures": (failures.replace("\n", " "), 50 * MB),
    }


def main():
    with TemporaryDirectory() as folder:
        path = Path(folder, "log")
        for name, (text, size) in logs().items():
            block = (text * (MB // len(text))).encode()
            with path.open("wb") as file:
                file.writelines([block] * -(-size // len(block)))
                file.write(FAILURE.encode())
            explaining, reading = cost([*GPUIMG, "explain", path]), cost([*READ_LINES, path])
            report(f"{name}: seconds", explaining.seconds)
            # It has one thread, so this is its time on an idle machine.
            report(f"{name}: CPU seconds", explaining.cpu_seconds, at_most=30)
            report(f"{name}: CPU time over Python reading its lines", explaining.cpu_seconds / reading.cpu_seconds)
            report(f"{name}: peak MB", explaining.peak_mb, at_most=100)
            if name.endswith("healthy"):
                found = json.loads(subprocess.check_output([*GPUIMG, "explain", "--json", path]))["findings"]
                assert [finding["id"] for finding in found] == ["gpu-lost"]
