"""Ollama, which falls back to the CPU without a word when anything about the GPU is wrong."""

import re
from collections.abc import Iterator
from dataclasses import replace

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.version import Version
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding
from gpuimg.workload.apps import App
from gpuimg.workload.apps.service import RefusedError, Service, dig
from gpuimg.workload.images.facts import official_image
from gpuimg.workload.model import Workload

_LAST_OLD_ARCH = Arch(6, 2)
_DRIVER_FOR_OLD_ARCHS = Version.parse("570")
_DEVICE_LINE = re.compile(r"inference compute.*\blibrary=(\w+).*")
_GPU_ADVICE = "Run `gpuimg doctor` to see why. To use the CPU on purpose, give --gpu none."
_JETPACKS = {540: "6"}  # by the driver's branch


class Ollama(App):
    protection = "has no authentication"
    cpu_findings = ("ollama-on-cpu",)

    def tune(self, workload: Workload) -> Workload:
        """Name a Jetson's JetPack, which Ollama cannot find out in a container."""
        driver = workload.assignment.driver
        on_jetson = any(gpu.is_jetson for gpu in workload.gpus)
        if on_jetson and driver and driver.major in _JETPACKS:
            return replace(workload, env={"JETSON_JETPACK": _JETPACKS[driver.major], **workload.env})
        return workload

    def advice_for_old_card(self, oldest: Arch) -> str:
        return "Use a newer card, or --gpu none."

    def check(self, workload: Workload) -> Iterator[Finding]:
        if any(gpu.is_mig for gpu in workload.gpus):
            cause = "Some releases of Ollama do not find MIG devices, and use the CPU instead."
            yield Finding("mig-ollama", "info", cause, "`gpuimg run` reports that as a failure.")
        for gpu in workload.gpus if official_image(workload.profile, workload.image) else ():
            if gpu.arch and gpu.driver and gpu.arch <= _LAST_OLD_ARCH and gpu.driver < _DRIVER_FOR_OLD_ARCHS:
                cause = f"Ollama skips {gpu} under driver {gpu.driver}, and would run on the CPU."
                yield Finding("driver-too-old", "error", cause, f"Install driver {_DRIVER_FOR_OLD_ARCHS} or newer.")

    def check_log(self, workload: Workload, log: str) -> tuple[()]:
        devices = list(_DEVICE_LINE.finditer(log))
        if workload.gpu_count and devices and all(device[1].lower() == "cpu" for device in devices):
            raise GpuimgError("Ollama found no GPU that it can use, and fell back to the CPU.", _GPU_ADVICE)
        return ()

    def prove(self, workload: Workload, service: Service) -> Iterator[Finding]:
        if not workload.model:
            service.ask("/api/tags")
            return
        request = {"model": workload.model, "prompt": "Hello", "stream": False, "options": {"num_predict": 1}}
        try:
            worked = service.ask("/api/generate", request).get("done")
        except RefusedError as error:
            if error.status != 400:  # A model that only embeds answers 400.
                raise
            worked = service.ask("/api/embed", {"model": workload.model, "input": "Hello"}).get("embeddings")
        if not worked:
            raise GpuimgError(f"{workload.model} gave no answer.")
        loaded = dig(service.ask("/api/ps"), "models", 0) if workload.gpus else None
        if loaded and not dig(loaded, "size_vram"):
            raise GpuimgError(f"Ollama fell back to the CPU: none of {workload.model} is on the GPU.", _GPU_ADVICE)
        if loaded and loaded["size_vram"] < loaded.get("size", 0):
            share = loaded["size_vram"] / loaded["size"]
            cause = f"Only {share:.0%} of {workload.model} is on the GPU; it will be slow."
            fix = "Choose a smaller model or more GPUs, or lower OLLAMA_CONTEXT_LENGTH with -e."
            yield Finding("ollama-partly-on-cpu", "warning", cause, fix)


APP = Ollama()
