import shutil
from typing import Annotated

from typer import Exit, Option

from gpuimg.cli import options
from gpuimg.cli.options.cluster import ClusterOptions
from gpuimg.cli.options.groups import option_in, with_groups
from gpuimg.cli.views import print_findings, print_json
from gpuimg.deploy.docker.gpu_routes import EngineRoute
from gpuimg.diagnose.doctor import SelfTest, by_severity, examine
from gpuimg.errors import InputError
from gpuimg.gpus.selectors import Selector

_test = option_in("Self-test")
Python = Annotated[
    str | None,
    Option("--python", metavar="PROGRAM", help="The Python whose torch to check. The default is the one on PATH."),
]
Gpus = Annotated[list[str] | None, _test("--gpu", "GPUS", "Run real kernels on these GPUs.")]
ImageName = Annotated[str | None, _test("--image", "IMAGE", "Run the kernels in this local image.")]
Via = Annotated[
    EngineRoute | None,
    _test("--via", "ROUTE", "How the engine passes in the GPUs: gpus, runtime or cdi.", case_sensitive=False),
]


@with_groups
def command(
    where: ClusterOptions,
    python: Python = None,
    as_json: options.Json = False,
    gpu: Gpus = None,
    image: ImageName = None,
    via: Via = None,
) -> None:
    """Check the driver, the engine, the container toolkit, GPU variables and torch, and say how to mend each fault.

    It changes nothing. The exit code is 1 if it finds an error.

    Examples:

        gpuimg doctor
        gpuimg doctor --gpu GPU-3a23
        gpuimg doctor --gpu all --image my/trainer
        gpuimg doctor --cluster
    """
    if not gpu and (image is not None or via):
        raise InputError("--image and --via are for the self-test, which needs a GPU.", "Add --gpu, as in --gpu all.")
    if via and image is None:
        raise InputError("--via is for a self-test in a container.", "Add --image.")
    if python is not None and not shutil.which(python):
        raise InputError(f"There is no program {python!r}.", "Give --python the path of an interpreter.")
    proof = SelfTest(Selector.parse(gpu), image, via) if gpu else None
    checks = []
    for check in examine(python, proof, where.connect if where.chosen else None):
        checks.append(check)
        if not as_json:
            print(f"{check.status:<8} {check.name:<10} {check.summary}", flush=True)
    findings = by_severity(checks)
    if as_json:
        print_json({"checks": [check.to_json() for check in checks], "findings": [one.to_json() for one in findings]})
    elif findings:
        print()
        print_findings(findings, as_result=True)
    raise Exit(any(finding.severity == "error" for finding in findings))
