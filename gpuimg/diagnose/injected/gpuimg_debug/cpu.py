"""Running a script that was written for CUDA on the CPU."""

from __future__ import annotations

import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any

import torch
import torch.distributed
from torch.overrides import TorchFunctionMode

from .frames import is_torch_code, is_user_code

_MEMORY = 1 << 36


def send_cuda_to_cpu() -> None:
    _OnCpu().__enter__()
    _also_in_new_threads()
    _replace(torch.cuda, _CUDA_STAND_INS, asked_by=lambda frame: not is_torch_code(frame))
    # Only the script is told that CUDA exists. Libraries work best on their own CPU paths.
    _replace(torch.cuda, {"is_available": lambda: True, "device_count": lambda: 1}, asked_by=is_user_code)
    _replace(torch, {"Generator": _Generator}, asked_by=lambda frame: not is_torch_code(frame))
    torch.serialization.register_package(0, lambda _: None, lambda storage, place: storage if _is_gpu(place) else None)
    torch.set_default_tensor_type = _with_arguments(
        torch.set_default_tensor_type, lambda kind: ((_cpu_type(kind),), {})
    )
    if torch.distributed.is_available():
        _distribute_over_gloo()


def _is_gpu(device: object) -> bool:
    if isinstance(device, torch.device):
        return bool(device.type == "cuda")
    return type(device) is int or (isinstance(device, str) and device.partition(":")[0] == "cuda")


def _cpu_type(kind: object) -> object:
    return kind.replace("torch.cuda.", "torch.") if isinstance(kind, str) else kind


class _OnCpu(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, _types: object, args: Any = (), options: Any = None) -> Any:
        options = dict(options or {})
        if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if function is torch.Tensor.record_stream:
            return None
        if function is torch.device and _is_gpu(args[0] if args else options.get("type")):
            return function("cpu")
        if function is torch.Tensor.to and len(args) > 1 and _is_gpu(args[1]):
            args = (args[0], "cpu", *args[2:])
        if function is torch._C._nn._parse_to and args and _is_gpu(args[0]):  # in Module.to
            args = ("cpu", *args[1:])
        if function is torch.Tensor.type:
            args = tuple(map(_cpu_type, args))
        if _is_gpu(options.get("device")):
            options["device"] = "cpu"
        if options.get("pin_memory"):
            options["pin_memory"] = False
        return function(*args, **options)


def _also_in_new_threads() -> None:
    """Enter the mode in each new thread too, since torch function modes are thread-local."""
    start = threading.Thread.start

    def start_on_cpu(thread: Any) -> None:
        run = thread.run

        def run_on_cpu() -> None:
            with _OnCpu():
                run()

        thread.run = run_on_cpu
        start(thread)

    threading.Thread.start = start_on_cpu  # type: ignore[method-assign, assignment]


def _replace(module: ModuleType, stand_ins: dict[str, Any], asked_by: Callable[[Any], bool]) -> None:
    """Show stand-ins to some callers only. Torch itself must go on seeing that there is no CUDA."""

    def attribute(name: str) -> property:
        return property(
            lambda _: stand_ins[name] if asked_by(sys._getframe(1)) else vars(module)[name],
            lambda _, value: vars(module).update({name: value}),
        )

    present = {name: attribute(name) for name in stand_ins if name in vars(module)}
    by_name = {"__reduce__": lambda _: (import_module, (module.__name__,))}  # as cloudpickle treats a plain module
    module.__class__ = type(type(module).__name__, (type(module),), {**present, **by_name})


def _with_arguments(function: Any, change: Callable[..., tuple[tuple[Any, ...], dict[str, Any]]]) -> Any:
    @wraps(function)
    def changed(*args: Any, **options: Any) -> Any:
        args, options = change(*args, **options)
        return function(*args, **options)

    return changed


def _distribute_over_gloo() -> None:
    def gloo(backend: object = None, *args: Any, device_id: object = None, **options: Any) -> Any:
        return ("gloo", *args), options

    def no_devices(
        parallel: Any, module: Any, device_ids: object = None, output_device: object = None, *args: Any, **options: Any
    ) -> Any:
        return (parallel, module, None, None, *args), options

    torch.distributed.init_process_group = _with_arguments(torch.distributed.init_process_group, gloo)
    parallel = torch.nn.parallel.DistributedDataParallel
    parallel.__init__ = _with_arguments(parallel.__init__, no_devices)


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __call__(cls, device: object = "cpu") -> Any:
        return torch._C.Generator("cpu")

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch.Generator, metaclass=_AnyGenerator):  # type: ignore[misc]
    pass


def _nothing(*_: object, **__: object) -> None:
    pass


def _always(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


class _Stream(nullcontext):  # type: ignore[type-arg]
    """A stand-in for a CUDA stream. It never waits, since CPU work is synchronous."""

    synchronize = wait = wait_event = wait_stream = _nothing
    query = _always(True)

    def __init__(self, *_: object, **__: object) -> None:
        super().__init__(self)

    def record_event(self, event: _Event | None = None) -> _Event:
        event = event or _Event()
        event.record()
        return event


class _Event(_Stream):
    def record(self, *_: object, **__: object) -> None:
        self._at = time.perf_counter()

    def elapsed_time(self, end: _Event) -> float:
        return (end._at - self._at) * 1000


_KINDS = ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")
_CUDA_STAND_INS: dict[str, Any] = {
    **dict.fromkeys(("init", "synchronize", "set_device", "set_stream", "set_per_process_memory_fraction"), _nothing),
    **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated", "ipc_collect"), _nothing),
    **dict.fromkeys(("Stream", "stream", "current_stream", "default_stream", "device"), _Stream),
    **{f"{kind}Tensor": getattr(torch, f"{kind}Tensor") for kind in _KINDS},
    "Event": _Event,
    "nvtx": SimpleNamespace(
        range_push=_nothing, range_pop=_nothing, mark=_nothing, range=torch.profiler.record_function
    ),
    "current_device": _always(0),
    "is_bf16_supported": _always(True),
    "get_device_name": _always("CPU"),
    "get_device_capability": _always((0, 0)),
    "get_device_properties": _always(SimpleNamespace(name="CPU", major=0, minor=0, total_memory=_MEMORY)),
    "mem_get_info": _always((_MEMORY, _MEMORY)),
    "memory_stats": lambda *_, **__: defaultdict(int),
    "memory_summary": _always(""),
    "get_rng_state": lambda *_, **__: torch.get_rng_state(),
    "set_rng_state": lambda state, *_, **__: torch.set_rng_state(state),
}
