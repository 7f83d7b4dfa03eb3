"""SGLang, which leaves all but one GPU idle unless it is told how to split the model."""

import re

from gpuimg.cuda.arch import Arch
from gpuimg.workload.apps import App
from gpuimg.workload.apps.parallel import read_shape, split_over_gpus
from gpuimg.workload.flags import flags_in
from gpuimg.workload.model import Workload
from gpuimg.workload.model_shape import Shape

_SETS_SIZES = re.compile(r"--([tpd]p(-size)?|(tensor|pipeline|data)-parallel-size|config)")


class Sglang(App):
    protection = "has no authentication unless SGLANG_API_KEY is set"
    links_its_gpus = True

    def advice_for_old_card(self, oldest: Arch) -> str:
        return f"SGLang needs {oldest} or newer. The vllm profile runs on 7.5, and llama.cpp on cards back to 5.0."

    def read_model(self, workload: Workload, *, quick: bool) -> Shape | None:
        return read_shape(workload, quick=quick)

    def tune(self, workload: Workload) -> Workload:
        return workload if any(map(_SETS_SIZES.fullmatch, flags_in(workload.args))) else split_over_gpus(workload)


APP = Sglang()
