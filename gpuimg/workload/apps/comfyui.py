"""ComfyUI, which answers before it has run anything."""

import time
from collections.abc import Iterator

from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding
from gpuimg.workload.apps import App
from gpuimg.workload.apps.service import Service, dig
from gpuimg.workload.flags import flags_in
from gpuimg.workload.model import Workload

# It needs no model, and its preview is a temporary file.
_WORKFLOW = {
    "1": {"class_type": "EmptyImage", "inputs": {"width": 64, "height": 64, "batch_size": 1, "color": 0}},
    "2": {"class_type": "PreviewImage", "inputs": {"images": ["1", 0]}},
}


class ComfyUi(App):
    protection = "has no authentication"

    def check(self, workload: Workload) -> Iterator[Finding]:
        if workload.gpu_count > 1:
            cause = f"A ComfyUI workflow uses one GPU unless it has multi-GPU nodes; {workload.gpu_count} were chosen."
            yield Finding("comfyui-several-gpus", "warning", cause, "Start an instance on each: run -d --each")

    def prove(self, workload: Workload, service: Service) -> tuple[()]:
        device = dig(service.ask("/system_stats"), "devices", 0, "type")
        if workload.gpus and device != "cuda" and "--cpu" not in flags_in(workload.args):
            raise GpuimgError(f"ComfyUI runs on {device!r}, not on the GPU.", "Run `gpuimg doctor` to see why.")
        job = str(service.ask("/prompt", {"prompt": _WORKFLOW}).get("prompt_id"))
        deadline = time.monotonic() + service.seconds
        while not (status := dig(service.ask(f"/history/{job}"), job, "status", "status_str")):
            if time.monotonic() > deadline:
                raise GpuimgError(f"ComfyUI did not finish an empty workflow in {service.seconds:.0f} s.")
            time.sleep(0.2)
        if status != "success":
            raise GpuimgError(f"An empty workflow ended in {status!r}.")
        return ()


APP = ComfyUi()
