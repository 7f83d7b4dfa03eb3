"""llama.cpp, which runs on the CPU when it finds no GPU, unless it is told which devices to use."""

import re
from collections.abc import Iterator
from dataclasses import replace

from gpuimg.cuda.arch import Arch
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding
from gpuimg.workload.apps import App
from gpuimg.workload.apps.service import RefusedError, Service
from gpuimg.workload.flags import flags_in
from gpuimg.workload.images.facts import official_image
from gpuimg.workload.model import Workload

_FIRST_PART = re.compile(r".*-00001-of-[0-9]{5}\.gguf")
_EMBEDS = frozenset({"--embedding", "--embeddings", "--rerank", "--reranking"})


class LlamaCpp(App):
    protection = "has no authentication unless LLAMA_API_KEY is set"
    cpu_findings = ("llama-cpp-on-cpu",)

    def advice_for_old_card(self, oldest: Arch) -> str:
        return "Use a newer card, or --gpu none."

    def tune(self, workload: Workload) -> Workload:
        """Add --device with every GPU, so that llama.cpp fails to start if one is missing."""
        if not workload.gpu_count or flags_in(workload.args).keys() & {"--device", "-dev"}:
            return workload
        devices = ",".join(f"CUDA{number}" for number in range(workload.gpu_count))
        return replace(workload, args=(*workload.args, "--device", devices))

    def check(self, workload: Workload) -> Iterator[Finding]:
        yield from _check_model(workload)
        yield from _check_ptx(workload)

    def prove(self, workload: Workload, service: Service) -> tuple[()]:
        key = service.secrets.get("LLAMA_API_KEY", "").partition(",")[0]
        try:
            answer = service.ask("/completion", {"prompt": "Hello", "n_predict": 1}, key=key)
        except RefusedError as error:
            # A server for embeddings completes nothing, and a key may come from a file.
            if error.status == 401 or flags_in(workload.args).keys() & _EMBEDS:
                return ()
            raise
        if "content" not in answer:
            raise GpuimgError(f"{workload.model} gave no answer.")
        return ()


APP = LlamaCpp()


def _check_model(workload: Workload) -> Iterator[Finding]:
    model = workload.model or ""
    if model.endswith(".gguf") and not model.startswith("/"):
        cause = f"{model} would be looked for on Hugging Face, where a model is named like OWNER/REPOSITORY:QUANT."
        yield Finding("llama-cpp-model", "error", cause, f"For a file, write ./{model}")
    elif _FIRST_PART.fullmatch(model) and any(mount.target == model for mount in workload.mounts):
        cause = "The model has several files, and only the first would be mounted."
        yield Finding("llama-cpp-model", "error", cause, f"Mount them all: -v FOLDER:/models:ro --model {model}")


def _check_ptx(workload: Workload) -> Iterator[Finding]:
    """Report a card for which the official image has only PTX, which needs a new enough driver to compile it."""
    image = official_image(workload.profile, workload.image)
    if not image or not (archs := image.archs_for()):
        return
    for gpu in workload.gpus:
        if gpu.arch and archs.serves(gpu.arch) and (gpu.arch in archs.ptx or not archs.runs_on(gpu.arch)):
            build = f"gpuimg build {workload.profile.source} --archs {gpu.arch}"
            cause = f"The official image has only PTX for {gpu.arch}"
            if gpu.driver and gpu.driver < image.full_driver:
                cause += f", which driver {gpu.driver} cannot compile."
                yield Finding("driver-too-old", "error", cause, f"Build an image: {build} --driver {gpu.driver.major}")
            else:
                cause += ", so the driver compiles its kernels at their first use."
                yield Finding("llama-cpp-ptx", "info", cause, f"To have machine code: {build}")
