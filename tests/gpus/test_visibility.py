import os
from dataclasses import replace
from unittest import mock

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from gpuimg.errors import InputError
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu, Inventory, LostGpu
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve
from gpuimg.gpus.selectors import Selector
from gpuimg.gpus.visibility import ORDER, VARIABLE, read_visibility
from tests.lab.nvml import A100, MIG_2G, MIG_3G, P40, RTX_3090

A, B = RTX_3090.uuid, P40.uuid
UUIDS = [A, B, A[:-1] + "b", A100.uuid]
FOUR = Inventory(tuple(Gpu(uuid, index) for index, uuid in enumerate(UUIDS)))

starts = st.builds(lambda uuid, length: uuid[:length], st.sampled_from(UUIDS), st.sampled_from([4, 6, 12, 40, 40]))
numbers = st.integers(-1, 5).map(str)
slips = st.sampled_from(["", "all", "GPU-dead", A.lower(), A[4:], f" {B}", " 1 ", "+2", "01", "1abc", "-0", "0:1"])
noise = st.text(" \t+-0123GPUa", max_size=3)
values = st.one_of(st.lists(kind | kind | slips | noise, max_size=5) for kind in (starts, numbers, starts | numbers))


def variables_for(gpus, machine, **options):
    return Assignment(tuple(gpus)).process_variables(machine, **options)


def seen(inventory, value, **environ):
    return read_visibility(inventory, {VARIABLE: value, **environ})


@pytest.fixture(scope="module")
def cuda():
    return pytest.importorskip("torch").cuda


@settings(max_examples=1500)
@given(values.map(",".join))
@example("0,5,5")
@example(f"{A},GPU-dead,{A}")
def test_the_reading_agrees_with_torch(cuda, value):
    with (
        mock.patch.dict(os.environ, {VARIABLE: value}),
        mock.patch.object(cuda, "_raw_device_uuid_nvml", return_value=UUIDS),
        mock.patch.object(cuda, "_raw_device_count_nvml", return_value=len(UUIDS)),
    ):
        try:
            parsed, count = cuda._parse_visible_devices(), cuda._device_count_nvml()
        except ValueError:  # torch's parser crashes on a lone sign.
            assume(False)
    indices = cuda._transform_uuid_to_ordinals(parsed, UUIDS) if value.startswith("GPU-") else parsed[:count]
    assert [gpu.index for gpu in seen(FOUR, value).visible] == indices


def test_unset_hides_nothing():
    assert read_visibility(FOUR, {}) is None


@pytest.mark.parametrize(
    ("value", "visible", "why"),
    [
        ("0", [A], "not listed"),
        ("", [], "it is empty"),
        ("all", [], "stops reading at 'all'"),
        ("0,7,1", [A], "'7', which is no GPU's index"),
        ("1,0,1", [], "1 is repeated"),
        (f"{A}, {B}", [A], "does not start with GPU-"),
        (f"GPU-3a23,{B}", [], "matches 2 GPUs"),
    ],
)
def test_why_the_second_gpu_is_hidden(value, visible, why):
    result = seen(FOUR, value)
    assert [gpu.uuid for gpu in result.visible] == visible
    assert why in result.hidden[FOUR.gpus[1]]


@pytest.mark.parametrize(
    ("value", "visible"), [(MIG_2G.uuid, MIG_2G), (f"MIG-{A100.uuid}/5/0", MIG_2G), ("2", MIG_3G), ("2:1", MIG_3G)]
)
def test_mig(example, value, visible):
    assert [gpu.uuid for gpu in seen(example, value).visible] == [visible.uuid]


def test_order_is_in_doubt_only_for_indices_of_unlike_or_lost_gpus(example):
    assert "fastest first" in seen(example, "1").doubt
    assert not seen(example, "1", **{ORDER: "PCI_BUS_ID"}).doubt
    assert not seen(example, B).doubt
    assert not seen(FOUR, "1").doubt
    assert "does not answer" in seen(replace(FOUR, lost=(LostGpu(4, "lost"),)), "1").doubt


@pytest.mark.parametrize("indices", [False, True])
@given(st.permutations(FOUR.gpus), st.integers(0, 4))
def test_what_gpuimg_sets_reads_back(indices, gpus, count):
    variables = variables_for(gpus[:count], FOUR, indices=indices)
    assert list(read_visibility(FOUR, variables).visible) == gpus[:count]


def test_indices_follow_the_pci_address():
    gpus = (Gpu(A, 0, pci_bus_id="00000000:41:00.0"), Gpu(B, 1, pci_bus_id="00000000:01:00.0"))
    assert variables_for(gpus, Inventory(gpus, live=True), indices=True)[VARIABLE] == "1,0"


def test_a_jetson_gets_its_index():
    jetson = (Gpu(B[4:], 0),)
    assert variables_for(jetson, Inventory(jetson))[VARIABLE] == "0"


def test_values_that_would_mislead_are_refused(example):
    whole, device = example.gpus[0], example.gpus[3]
    with pytest.raises(InputError, match="whole GPUs and MIG devices"):
        resolve([GpuRequest(Selector.parse([whole.uuid, device.uuid]))], GpuSource(example))
    with pytest.raises(InputError, match="No index"):
        variables_for([device], example, indices=True)
    with pytest.raises(InputError, match="uncertain"):
        variables_for([whole], replace(example, lost=(LostGpu(3, "lost"),)), indices=True)
