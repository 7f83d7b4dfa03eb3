from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuimg.errors import InputError
from gpuimg.gpus.inventory import read_gpu_source, select
from gpuimg.gpus.model import Gpu, Inventory, LostGpu
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve
from gpuimg.gpus.selectors import Selector
from tests.gpus.conftest import EXAMPLE
from tests.lab.nvml import A100, MIG_2G, MIG_3G, P40, RTX_3090

A, B = RTX_3090.uuid, P40.uuid
ELSEWHERE = "GPU-00000000-1111-2222-3333-444444444444"


def uuids(selector, inventory, needs=None):
    request = GpuRequest(Selector.parse(selector), needs or Needs(), each=True)
    return list(resolve([request], GpuSource(inventory))[0].uuids)


@pytest.mark.parametrize(
    ("selector", "meant"),
    [
        *((typed, [A]) for typed in (A, A.upper(), A.lower(), A[4:], "GPU-3a23", "gpu-3A23", "3a23", "0", " 0 ")),
        *((typed, [B]) for typed in ("41:00.0", "0000:41:00.0", "00000000:41:00.0", "device=1", '"device=1"')),
        *((typed, [B]) for typed in ("--device=nvidia.com/gpu=1", f"management.nvidia.com/gpu={B}")),
        *((typed, [B, A]) for typed in ("1,0", ["1", "0"], f"{B}, {A}", "1 0", "1;0", "1\uff0c0", "91c7,0")),
        *((typed, [B, A]) for typed in ("'\"device=1,0\"'", "['1', '0']", "CUDA_VISIBLE_DEVICES=1,0")),
        *((typed, [MIG_2G.uuid]) for typed in ("2:1", MIG_2G.uuid, "mig-c8", "c8e4", f"MIG-{A100.uuid}/5/0")),
        *((typed, [A, B, MIG_3G.uuid, MIG_2G.uuid]) for typed in ("all", "ALL", "--gpus=all", "nvidia.com/gpu=all")),
        ("none", []),
        ("auto", [A]),
    ],
)
def test_spellings(example, selector, meant):
    assert uuids(selector, example) == meant


@pytest.mark.parametrize(
    ("selector", "said"),
    [
        (None, "--gpu is missing"),
        *((typed, "empty") for typed in ("", " ", "device=", "0,", ",0", "0,,1", ["0", ""])),
        *((typed, "not a GPU selector") for typed in ("GPU-", "-1", "false", "auto:x", "01:00", "\u0663", "0:")),
        ("cuda:0", "within one process"),
        ("count=2", "auto:2"),
        ("auto:0", "asks for no GPU"),
        ("all,0", "Give it alone"),
        (["auto", "auto"], "Give it alone"),
        ("0,3a23", "named twice, as '0' and '3a23'"),
        ("7", B),
        ("91", "write GPU-91"),
        ("GPU-dead", A),
        ("GPU-5d0b", "No GPU matches"),
        (f"MIG-{A100.uuid}/1/1", "No GPU matches"),
        *((typed, MIG_3G.uuid) for typed in ("2", "GPU-7c64", "81:00.0")),
    ],
)
def test_refusals(example, selector, said):
    with pytest.raises(InputError) as refusal:
        uuids(selector, example)
    assert said in str(refusal.value)


def test_an_ambiguous_prefix_lists_only_its_candidates():
    twin = A[:-1] + "b"
    with pytest.raises(InputError, match="matches 2 GPUs") as refusal:
        uuids("GPU-3a23", Inventory((Gpu(A), Gpu(twin), Gpu(B))))
    assert [uuid in refusal.value.fix for uuid in (A, twin, B)] == [True, True, False]


def test_an_index_is_ambiguous_across_machines():
    with pytest.raises(InputError, match=r"(?s)on left.*on right"):
        uuids("0", Inventory((Gpu(A, 0, node="left"), Gpu(B, 0, node="right"))))


def test_a_lost_gpus_index_never_means_its_neighbour():
    inventory = Inventory((Gpu(B, 1),), lost=(LostGpu(0, "GPU is lost"),))
    assert uuids("1", inventory) == [B]
    with pytest.raises(InputError, match="GPU 0 does not answer: GPU is lost"):
        uuids("0", inventory)


def test_all_of_nothing_is_an_error():
    with pytest.raises(InputError, match="no usable GPU"):
        uuids("all", Inventory(()))


def test_needs_filter_all_and_refuse_a_named_gpu(example):
    assert uuids("all", example, Needs.parse("24GB", None)) == [A, B]
    with pytest.raises(InputError, match=r"is 6\.1, which cannot run code for 8\.6"):
        uuids("1", example, Needs.parse(None, "8.6"))


def test_thousands_can_be_named_and_errors_stay_short():
    inventory = Inventory(tuple(replace(Gpu(A), uuid=f"GPU-{n:08x}{A[12:]}") for n in range(8000)))
    backwards = [gpu.uuid for gpu in reversed(inventory.gpus)]
    assert uuids([uuid[:12] for uuid in backwards], inventory) == backwards
    with pytest.raises(InputError, match="and 7984 more"):
        uuids("GPU-0", inventory)


@given(st.lists(st.sampled_from([*"012:,. -/=\"'", "GPU-", "MIG-", "3a23", "all", "auto", A]) | st.characters()))
def test_any_text_gives_distinct_usable_gpus_or_an_input_error(example, parts):
    try:
        gpus = uuids("".join(parts), example)
    except InputError:
        return
    assert len(set(gpus)) == len(gpus)
    assert set(gpus) <= {gpu.uuid for gpu in example.usable}


class TestWithoutAnInventory:
    @pytest.fixture(autouse=True)
    def _no_driver(self, nvml):
        nvml.fail(12)

    def test_full_uuids_pass(self):
        assert [gpu.uuid for gpu in select(Selector.parse([B.upper(), A[4:]]))] == [B, A]

    @pytest.mark.parametrize("selector", ["GPU-3a23", "0", "all", "auto"])
    def test_nothing_else_does(self, selector):
        with pytest.raises(InputError, match="--inventory"):
            select(Selector.parse(selector))

    def test_repeats_are_still_refused(self):
        with pytest.raises(InputError, match="twice"):
            select(Selector.parse([A, A.lower()]))


def test_an_inventory_refuses_an_unknown_uuid_unless_it_is_for_another_machine(nvml):
    selector = Selector.parse(ELSEWHERE)
    assert resolve([GpuRequest(selector)], read_gpu_source(elsewhere=True))[0].gpus == (Gpu(ELSEWHERE),)
    with pytest.raises(InputError, match="in this machine"):
        select(selector)
    with pytest.raises(InputError, match=r"inventory\.json"):
        resolve([GpuRequest(selector)], read_gpu_source([EXAMPLE], elsewhere=True))
