"""Write the examples in manifests/ and the chart's profiles and rules. Run it after changing any of them."""

import shlex
from pathlib import Path
from typing import get_args

from gpuimg.deploy.k8s.commented import dump
from gpuimg.deploy.k8s.generate import generate_for_cluster
from gpuimg.deploy.k8s.helm import chart_profile, chart_rules
from gpuimg.gpus.selectors import Selector
from gpuimg.profiles import BUILT_IN, load_profile
from gpuimg.text.files import write_file
from gpuimg.workload.options import Options
from gpuimg.workload.placement import ClusterRoute, Placement
from gpuimg.workload.request import request_workload

ROOT = Path(__file__).parents[1]
UUID = "GPU-3a23f0d1-7b4e-4c19-9a52-0e6d81c4b7aa"
NOTICE = "# Written by scripts/generate_kubernetes.py."


def example(name: str, via: ClusterRoute) -> str:
    profile = load_profile(name)
    workload_name = Options().default_name(profile)
    gpu = "auto" if via == "count" else UUID
    node = "gpu-node-1" if via == "runtime" else None
    storage = "none" if name == "torch" else None  # Its command only prints.
    options = Options(
        name=workload_name,
        image=None if profile.images else f"registry.example/{name}:1",
        model="qwen3:0.6b" if name == "ollama" else None,
        args=("python", "-c", "import torch; print(torch.cuda.get_device_properties(0))") if name == "torch" else (),
    )
    request = request_workload(profile, Selector.parse(gpu), options)
    manifest, _ = generate_for_cluster("k8s", request, None, Placement(via=via, node=node, storage=storage), [], print)
    flags = {
        "--gpu": gpu,
        "--via": via,
        "--node": node,
        "--storage": storage,
        "--name": workload_name,
        "--image": options.image,
        "--model": options.model,
    }
    words = [word for flag, value in flags.items() if value for word in (flag, value)]
    command = shlex.join(["gpuimg", "generate", "k8s", name, *words, *(("--", *options.args) if options.args else ())])
    return f"{NOTICE} For your own GPU, adapt:\n#   {command}\n\n{manifest}"


def generated() -> dict[Path, str]:
    profiles = {name: chart_profile(load_profile(name)) for name in BUILT_IN}
    return {
        ROOT / "helm/gpuimg/profiles.yaml": f"{NOTICE} Change gpuimg/profiles/data instead.\n{dump(profiles)}",
        ROOT / "helm/gpuimg/rules.yaml": f"{NOTICE} Change chart_rules in gpuimg instead.\n{dump(chart_rules())}",
        **{
            ROOT / f"manifests/{name}-{via}.yaml": example(name, via)
            for name in BUILT_IN
            for via in get_args(ClusterRoute)
        },
    }


if __name__ == "__main__":
    for path, text in generated().items():
        write_file(path, text)
