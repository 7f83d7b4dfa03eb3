from dataclasses import replace

import pytest

from gpuimg.cuda.arch import Arch
from gpuimg.errors import InputError
from gpuimg.gpus.locks import Holder
from gpuimg.gpus.model import Gpu, Inventory, Process, Usage
from gpuimg.gpus.picking import BusyError, Needs, pick
from gpuimg.gpus.reservations import with_holders
from gpuimg.gpus.resolving import GpuRequest, GpuSource, resolve
from gpuimg.gpus.selectors import Selector
from gpuimg.text.sizes import parse_gpu_memory_mib

P40 = Gpu("GPU-p40", name="P40", arch=Arch(6, 1), memory_mib=24576)
P40_TOO = replace(P40, uuid="GPU-p40-too")
RTX = Gpu("GPU-rtx", name="RTX 3080", arch=Arch(8, 6), memory_mib=10240)
A100 = Gpu("GPU-a100", name="A100", arch=Arch(8, 0), memory_mib=40960)
SLICES = [Gpu(f"MIG-{number}", name="H100 MIG", arch=Arch(9, 0), memory_mib=9984) for number in range(2)]
ANY = Needs()


def busy(gpu, memory_mib=500, processes=1):
    return replace(gpu, usage=Usage(memory_mib, 0, (Process(7, "blender"),) * processes))


@pytest.mark.parametrize(
    ("text", "mib"),
    [("24GB", 22889), ("24 g", 22889), ("24", 22889), ("1.5GiB", 1536), ("8000MiB", 8000), ("8000", 8000)],
)
def test_memory(text, mib):
    assert parse_gpu_memory_mib(text) == mib


@pytest.mark.parametrize("text", ["", "-1", "lots", "24PB", "1,5GB"])
def test_bad_memory(text):
    with pytest.raises(InputError, match="like 24GB"):
        parse_gpu_memory_mib(text)


@pytest.mark.parametrize(
    ("memory", "archs", "best"),
    [
        (None, None, RTX),
        (None, "native", RTX),
        ("24GB", None, A100),
        (None, "pascal", P40),
        (None, "8.0", A100),
        ("30GB", "6.1+PTX", A100),
    ],
)
def test_the_newest_whole_gpu_that_suits(memory, archs, best):
    assert pick([*SLICES, P40, A100, RTX], 1, Needs.parse(memory, archs)) == (best,)


def test_several_are_alike_and_on_one_machine():
    assert pick([RTX, P40, A100, P40_TOO], 2, ANY) == (P40, P40_TOO)
    for unlike in ([RTX, P40], [P40, replace(P40_TOO, node="other")], SLICES):
        with pytest.raises(InputError, match="of one model on one machine"):
            pick(unlike, 2, ANY)
        assert set(pick(unlike, 2, ANY, together=False)) == set(unlike)


def test_what_can_never_be_is_not_worth_waiting_for():
    with pytest.raises(InputError, match="has 10240 MiB, under"):
        pick([RTX], 1, Needs.parse("24GB", None), held={RTX.uuid: "chat"})
    with pytest.raises(InputError, match="does not report its memory"):
        pick([Gpu("GPU-spark")], 1, Needs.parse("24GB", None))
    with pytest.raises(InputError, match="is too old"):
        pick([P40], 1, Needs(objections=(lambda _: "is too old",)))


def test_taken_gpus_are_passed_over_and_named():
    assert pick([RTX, busy(A100), P40], 1, ANY, held={RTX.uuid: "chat"}) == (P40,)
    with pytest.raises(BusyError, match=r"(?s)held by chat.*in use by blender \(pid 7\)"):
        pick([RTX, busy(A100)], 1, ANY, held={RTX.uuid: "chat"})


def test_a_desktop_leaves_a_gpu_free_but_hidden_work_does_not():
    assert pick([busy(RTX, 900, processes=0), P40], 1, ANY) == (RTX,)
    assert pick([busy(RTX, 9000, processes=0), P40], 1, ANY) == (P40,)


def test_sharing_prefers_the_emptiest_and_counts_what_is_left():
    assert pick([RTX, P40], 1, ANY, held={RTX.uuid: "chat"}, share=True) == (P40,)
    assert pick([busy(RTX, 5000), busy(P40, 1000)], 1, ANY, share=True) == (P40,)
    with pytest.raises(BusyError, match="only 960 MiB left"):
        pick([busy(A100, 40000)], 1, Needs.parse("8GB", None), share=True)


def test_sharing_jobs_spread_out():
    holders = []
    for _ in range(4):
        source = with_holders(GpuSource(Inventory((P40, P40_TOO))), holders)
        [assignment] = resolve([GpuRequest(Selector.parse("auto"), share=True)], source)
        holders.append(Holder("container", "", "job", assignment.uuids))
    assert [holder.gpus[0] for holder in holders] == [P40.uuid, P40_TOO.uuid] * 2


def test_neighbours_get_named_gpus_first_then_their_current_ones_then_what_is_left():
    def uuids(source, **selectors):
        requests = [GpuRequest(Selector.parse(text), name=name) for name, text in selectors.items()]
        return [assignment.uuids[0] for assignment in resolve(requests, source)]

    source = GpuSource(Inventory((replace(P40, index=0), A100, RTX)), current={"old": [RTX.uuid], "moved": [P40.uuid]})
    assert uuids(source, new="auto", old="auto") == [A100.uuid, RTX.uuid]
    assert uuids(source, moved="auto", named="0") == [RTX.uuid, P40.uuid]
    with pytest.raises(InputError, match=r"(?s)^fourth: No GPU suits.*is for old"):
        uuids(source, old="auto", moved="auto", third="auto", fourth="auto")
