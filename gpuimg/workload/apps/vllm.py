"""vLLM: a parallel size that suits the model, a share of memory that is free, and whether it will fit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from gpuimg.cuda.arch import Arch
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.visibility import ORDER, PCI_ORDER
from gpuimg.text.files import read_text
from gpuimg.text.sizes import MIB
from gpuimg.text.yaml_reader import load_yaml
from gpuimg.workload.apps import App
from gpuimg.workload.apps.parallel import (
    DATA,
    PIPELINE,
    TENSOR,
    has_default_model,
    on_host,
    read_shape,
    split_over_gpus,
)
from gpuimg.workload.apps.service import RefusedError, Service, dig
from gpuimg.workload.flags import flags_in
from gpuimg.workload.model import Workload
from gpuimg.workload.model_shape import Shape

MEMORY_SHARE, CONTEXT, DRAIN = "--gpu-memory-utilization", "--max-model-len", "--shutdown-timeout"
SHORT_FLAGS = {"-tp": TENSOR, "-pp": PIPELINE, "-dp": DATA, "-q": "--quantization"}
NO_FLOAT16 = frozenset({"gemma2", "gemma3", "gemma3_text", "glm4", "shieldgemma2"})
# Test requests, tried in order, since a model may lack completion, a chat template or embeddings.
PROOFS: dict[str, dict[str, object]] = {
    "/v1/completions": {"prompt": "Hello", "max_tokens": 1},
    "/v1/chat/completions": {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1},
    "/v1/embeddings": {"input": "Hello"},
}
_FIRST_WITH_BFLOAT16 = Arch(8, 0)
_GIB = 1024 * MIB
_OVERHEAD_BYTES = _GIB  # for each GPU; the low end of what is reported
_SHORTEST_USEFUL_CONTEXT = 2048
_DEFAULT_SHARE = 0.92  # of a card's total memory; vLLM aborts if less is free
_UNIFIED_SHARE = 0.7
_HEADROOM_MIB = 1024  # for its own CUDA context, and for a desktop to grow


class Vllm(App):
    protection = "guards only some paths with its key"
    key_guards_its_work = False  # /invocations runs the model for anybody.
    links_its_gpus = True

    def advice_for_old_card(self, oldest: Arch) -> str:
        return f"vLLM needs {oldest} or newer. The llama.cpp and ollama profiles run on cards back to 5.0."

    def read_model(self, workload: Workload, *, quick: bool) -> Shape | None:
        return read_shape(workload, quick=quick)

    def tune(self, workload: Workload) -> Workload:
        flags = _flags(workload)
        shape = workload.model_shape
        workload = _with_time_to_drain(workload, flags)
        if "--config" in flags:  # Any flag would override the file.
            return _following_config(workload, flags["--config"])
        if not flags.keys() & {TENSOR, PIPELINE, DATA}:
            workload = split_over_gpus(workload)
        added = []
        if _lacks_bfloat16(workload) and _has_bfloat16(workload) and "--dtype" not in flags:
            added += ["--dtype", _dtype_without_bfloat16(shape)]  # vLLM would choose by the first card alone.
        env = dict(workload.env)
        if _is_mixed(workload):
            env.setdefault(ORDER, PCI_ORDER)  # vLLM assumes that NVML and CUDA number the GPUs alike.
        tuned = replace(workload, args=(*workload.args, *added), env=env)
        return tuned if _limits_memory(flags) else _with_memory_share(tuned)

    def check(self, workload: Workload) -> Iterator[Finding]:
        flags = _flags(workload)
        shape = workload.model_shape
        yield from _check_parallel_size(workload, flags, shape)
        if flags.get("--dtype") == "bfloat16" and _lacks_bfloat16(workload):
            cause = f"bfloat16 needs compute capability {_FIRST_WITH_BFLOAT16}, and a chosen GPU is older."
            yield Finding("vllm-dtype", "error", cause, "Leave --dtype out.")
        if _is_mixed(workload):
            cause = "The GPUs differ. vLLM gives each an equal share, so the smallest and oldest sets the limit."
            yield Finding("vllm-mixed-gpus", "warning", cause, "Choose GPUs of one kind, or use ollama.")
        if workload.share and not _limits_memory(flags):
            cause = "vLLM takes all of a GPU's memory, which leaves none to share."
            yield Finding("vllm-shared-gpu", "warning", cause, "Limit it: -- --gpu-memory-utilization 0.45")
        if shape:
            yield from _check_fit(workload, flags, shape)

    def prove(self, workload: Workload, service: Service) -> tuple[()]:
        key = service.secrets.get("VLLM_API_KEY")
        model = dig(service.ask("/v1/models", key=key), "data", 0, "id")
        for path, body in PROOFS.items():
            try:
                answer = service.ask(path, {"model": model, **body}, key=key)
            except RefusedError as error:
                if error.status not in (400, 404, 405, 501):
                    raise
            else:
                if not (dig(answer, "choices", 0) or dig(answer, "data", 0)):
                    raise GpuimgError(f"It answered {path} with no result.")
                break
        return ()


APP = Vllm()


def _flags(workload: Workload) -> dict[str, str]:
    return {SHORT_FLAGS.get(flag, flag): value for flag, value in flags_in(workload.args).items()}


def _with_time_to_drain(workload: Workload, flags: dict[str, str]) -> Workload:
    """Extend the stop timeout by as much as the user has raised --shutdown-timeout."""
    profile = workload.profile
    extra = _number(flags, DRAIN, 0) - _number(flags_in(profile.args), DRAIN, 0)
    if extra <= 0:
        return workload
    stop = replace(profile.stop, seconds=profile.stop.seconds + extra)
    return replace(workload, profile=replace(profile, stop=stop))


def _following_config(workload: Workload, path: str) -> Workload:
    """Keep the profile's model and context length from overriding those of vLLM's own file of settings."""
    settings = _read_config(workload, path)
    if settings is None:
        cause = f"Cannot read {path} from here. If it sets the model or {CONTEXT}, gpuimg's arguments override that."
        finding = Finding("vllm-config-unread", "warning", cause, f"Give those two outright: --model M -- {CONTEXT} N")
        return replace(workload, findings=(*workload.findings, finding))
    model = settings.get("--model", workload.model)
    if model != workload.model and has_default_model(workload):
        problem = f"{path} names the model {model}, but vLLM would serve gpuimg's, {workload.model}."
        raise InputError(problem, "Give it as gpuimg's own --model, or as `model:` in gpuimg's file.")
    defaults = workload.profile_args
    if CONTEXT not in settings or CONTEXT not in defaults:
        return workload
    at = defaults.index(CONTEXT)
    if workload.args[: at + 2] != defaults[: at + 2]:  # The user's own flag took its place.
        return workload
    return replace(workload, args=(*workload.args[:at], *workload.args[at + 2 :]))


def _read_config(workload: Workload, path: str) -> dict[str, object] | None:
    """Read the file's settings, each under its flag."""
    if file := on_host(workload, path):
        with suppress(GpuimgError):
            settings = load_yaml(read_text(file, "vLLM's settings"))
            if isinstance(settings, dict):
                return {f"--{key}".replace("_", "-"): value for key, value in settings.items()}
    return None


def _lacks_bfloat16(workload: Workload) -> bool:
    return any(gpu.arch and gpu.arch < _FIRST_WITH_BFLOAT16 for gpu in workload.gpus)


def _has_bfloat16(workload: Workload) -> bool:
    return any(gpu.arch and gpu.arch >= _FIRST_WITH_BFLOAT16 for gpu in workload.gpus)


def _dtype_without_bfloat16(shape: Shape | None) -> str:
    return "float32" if shape and shape.model_type in NO_FLOAT16 else "float16"


def _limits_memory(flags: dict[str, str]) -> bool:
    return bool(flags.keys() & {MEMORY_SHARE, "--kv-cache-memory-bytes"})


def _with_memory_share(workload: Workload) -> Workload:
    """Lower vLLM's share of memory to what the GPUs can spare, and say so."""
    fix = f"To choose it yourself, add: -- {MEMORY_SHARE} SHARE"
    share = _free_share(workload)
    if any(gpu.has_unified_memory for gpu in workload.gpus):
        cause = f"The GPU's memory is the machine's RAM, so vLLM gets only {_UNIFIED_SHARE:.0%} of it."
        finding = Finding("vllm-memory-share", "info", cause, fix)
        workload = replace(workload, args=(*workload.args, MEMORY_SHARE, str(_UNIFIED_SHARE)))
    elif share >= _DEFAULT_SHARE:
        return workload
    elif share > 0:
        cause = f"vLLM gets {share:.0%} of the GPU's memory: what is free now, less {_HEADROOM_MIB} MiB."
        finding = Finding("vllm-memory-share", "info", cause, fix)
        workload = replace(workload, live_args=(MEMORY_SHARE, str(share)))
    else:
        cause = "Other programs leave vLLM none of the GPU's memory."
        finding = Finding("vllm-no-memory", "error", cause, "End them, or choose another GPU. See `gpuimg gpus`.")
    return replace(workload, findings=(*workload.findings, finding))


def _free_share(workload: Workload) -> float:
    """The share that the fullest GPU can spare, in whole percents. It is 1 without a live reading."""
    percents = [
        100 * (gpu.memory_mib - gpu.usage.memory_mib - _HEADROOM_MIB) // gpu.memory_mib
        for gpu in workload.gpus
        if gpu.memory_mib and gpu.usage.memory_mib is not None
    ]
    return min(percents, default=100) / 100


def _is_mixed(workload: Workload) -> bool:
    return len({gpu.name for gpu in workload.gpus if gpu.name}) > 1


def _number(flags: dict[str, str], flag: str, default: int) -> int:
    value = flags.get(flag, "")
    return int(value) if value.isdecimal() and int(value) else default


def _check_parallel_size(workload: Workload, flags: dict[str, str], shape: Shape | None) -> Iterator[Finding]:
    tensor = _number(flags, TENSOR, 1)
    needed = tensor * _number(flags, PIPELINE, 1) * _number(flags, DATA, 1)
    fix = "Leave the parallel sizes out, and gpuimg sets them."
    several_nodes = flags.keys() & {"--config", "--nnodes", "--distributed-executor-backend", f"{DATA}-local"}
    if needed != workload.gpus_in_group and not several_nodes:
        cause = f"The parallel sizes use {needed} GPUs, and {workload.gpus_in_group} were chosen."
        yield Finding("vllm-parallel-size", "error" if needed > workload.gpus_in_group else "warning", cause, fix)
    if shape and not shape.splits_into(tensor):
        cause = f"{workload.model} has {shape.heads} attention and {shape.kv_heads} KV heads: no split into {tensor}."
        yield Finding("vllm-heads", "error", cause, fix)


def _check_fit(workload: Workload, flags: dict[str, str], shape: Shape) -> Iterator[Finding]:
    """Warn of a model that will not fit. It is no error, since the estimate overstates some kinds of model."""
    sizes = [gpu.memory_mib for gpu in workload.gpus if gpu.memory_mib]
    if not sizes or not shape.weight_bytes or flags.keys() & {"--quantization", "--cpu-offload-gb"}:
        return
    holders = max(workload.gpus_in_group // _number(flags, DATA, 1), 1)
    dtype = flags.get("--dtype") or (_lacks_bfloat16(workload) and _dtype_without_bfloat16(shape))
    weights = shape.weight_bytes * (2 if dtype == "float32" else 1)
    context = _number(flags, CONTEXT, _SHORTEST_USEFUL_CONTEXT)
    needed = weights + shape.cache_bytes_per_token * context + _OVERHEAD_BYTES * holders
    share = _free_share(workload) if workload.live_args else 1
    available = min(sizes) * MIB * holders * share
    if needed > available:
        cause = (
            f"{workload.model} will probably not fit: it needs about {needed / _GIB:.1f} GiB "
            f"({weights / _GIB:.1f} of weights, and a context of {context}), and has {available / _GIB:.1f}."
        )
        fix = "Choose a smaller or quantised model, more GPUs, or a shorter --max-model-len."
        yield Finding("vllm-fit", "warning", cause, fix)
