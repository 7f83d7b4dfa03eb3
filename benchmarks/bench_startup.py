"""The CPU time of the commands that only print, against that of importing their libraries."""

import sys

from benchmarks.measure import GPUIMG, report, side_by_side

INVENTORY = ("--inventory", "examples/inventory.json")
LIMITS = {
    ("render", "--archs", "8.0,8.6"): 1.75,
    ("render", "vllm", "--archs", "8.0,8.6"): 1.75,
    ("generate", "docker", "vllm", "--gpu", "GPU-3a23", *INVENTORY): 1.75,
    ("generate", "k8s", "vllm", "--gpu", "GPU-3a23", *INVENTORY): 1.75,
    ("--help",): 2.5,
}


def main():
    floor = [sys.executable, "-c", "import typer, jinja2, yaml"]
    imports, *costs = side_by_side(floor, *([*GPUIMG, *words] for words in LIMITS), runs=21)
    print(f"importing typer, jinja2 and yaml: {imports.cpu_seconds * 1000:.0f} ms of CPU")
    for (words, limit), cost in zip(LIMITS.items(), costs, strict=True):
        report(" ".join(words[:2]).removesuffix(" --archs"), cost.cpu_seconds / imports.cpu_seconds, at_most=limit)
