"""`make gpu-check`: kernels that nvcc built launch, or do not, as `inspect` says. It needs no torch and no engine."""

import json

import pytest

from gpuimg.gpus.inventory import load_inventory
from tests.kernels.launching import TARGETS, build_programs, observe, targets_for

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def gpus():
    """One GPU of each architecture."""
    by_arch = {gpu.arch: gpu for gpu in load_inventory().usable}
    assert by_arch
    return list(by_arch.values())


@pytest.mark.parametrize("kind", TARGETS)
def test_a_kernel_launches_as_inspect_says(cli, gpus, tmp_path, kind):
    targets = {gpu: targets_for(kind, gpu.arch) for gpu in gpus}
    programs = build_programs(sorted({entry for entries in targets.values() for entry in entries}), tmp_path)
    assert programs

    said, seen = {}, {}
    for gpu, entries in targets.items():
        for entry in entries:
            case = f"{entry} on {gpu.arch}"
            [verdict] = json.loads(cli("inspect", programs[entry], "--gpu", gpu.uuid, "--json").out)["verdicts"]
            said[case], seen[case] = verdict["verdict"], observe(programs[entry], gpu)
    print(*(f"{case:<32} inspect: {said[case]:<8} GPU: {seen[case]}" for case in said), sep="\n")
    assert [case for case in said if said[case] != seen[case]] == []
    if kind == "machine code":  # No GPU runs them all, so agreement here covers both answers.
        assert set(seen.values()) == {"native", "missing"}
