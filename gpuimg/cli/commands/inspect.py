from typing import Annotated

from typer import Argument, Exit, Option

from gpuimg.cli import options
from gpuimg.cli.options.cluster import ClusterOptions
from gpuimg.cli.options.groups import with_groups
from gpuimg.cli.views import note, print_findings, print_json
from gpuimg.cli.views.audit import print_audit
from gpuimg.cli.views.inspection import print_subject, show_download, warn_of_skipped
from gpuimg.cuda.version import Version
from gpuimg.diagnose.inspection.api import Question, document, parse_cpu, read_questions
from gpuimg.diagnose.inspection.audit import audit
from gpuimg.diagnose.inspection.subjects import Inspector, Subject
from gpuimg.diagnose.inspection.targets import source_of
from gpuimg.diagnose.inspection.users import Census
from gpuimg.errors import InputError
from gpuimg.kernels.report import FORMAT_VERSION

_TARGETS = (
    "Images, saved images, wheels, folders, libraries or programs. "
    "To audit: Compose files, or Kubernetes manifests as files, folders or - for standard input."
)

Targets = Annotated[list[str] | None, Argument(metavar="TARGET...", help=_TARGETS)]
Driver = Annotated[
    str | None, Option("--driver", metavar="V", help="The NVIDIA driver to assume. The default is each GPU's own.")
]
Platform = Annotated[
    str | None, Option("--platform", metavar="CPU", help="linux/amd64 or linux/arm64. The default is this machine's.")
]
Remote = Annotated[bool, Option("--remote", help="Read the image in its registry, even if it is local.")]
All = Annotated[bool, Option("--all", help="List NVIDIA's own libraries too.")]
Strict = Annotated[bool, Option("--strict", help="Fail on any verdict but native.")]


@with_groups
def command(
    where: ClusterOptions,
    targets: Targets = None,
    archs: options.Archs = None,
    gpu: options.Gpus = None,
    driver: Driver = None,
    platform: Platform = None,
    remote: Remote = False,
    inventory: options.Inventories = None,
    show_all: All = False,
    strict: Strict = False,
    as_json: options.Json = False,
) -> None:
    """Read the GPU code in an image, wheel, folder or binary, and say whether it runs on your GPUs.

    It needs no GPU or CUDA toolkit, pulls no image, and runs nothing from its target.
    It exits with 1 if a main library cannot run, or a package cannot be imported.

    An audit judges each image on the GPUs that it may get, and also fails if an image cannot be read.
    It covers Compose files, Kubernetes manifests or --cluster. With no target, it covers the engine's containers.

    Examples:

        gpuimg inspect vllm/vllm-openai:latest --gpu all
        gpuimg inspect .venv --archs 'GTX 1080 Ti'
        gpuimg inspect image.tar --archs 8.6,12.0 --driver 570 --json
        gpuimg inspect compose.yaml
        gpuimg inspect --driver 595
        gpuimg inspect --cluster --driver 595
        gpuimg inspect manifests/ --inventory nodes.json
    """
    version = Version.parse(driver) if driver else None
    cpu = parse_cpu(platform)
    inspector = Inspector(note, show_download, complete=show_all)
    targets = targets or []
    source = source_of(targets, with_cluster=where.chosen)
    if source != "subjects":
        from gpuimg.diagnose.inspection.sources import Assumptions, kubernetes_census, machine_census

        if show_all or (gpu and where.chosen):
            raise InputError("An audit finds the images and the GPUs itself.", "Leave out --gpu and --all.")
        gpus = [question.gpu for question in read_questions(archs, gpu, version, inventory)]
        assumed = Assumptions(gpus, inventory, version, cpu)
        if source in ("compose", "engine"):
            census = machine_census(targets, assumed, inspector)
        else:
            connect = where.connect if where.chosen else None
            census = kubernetes_census(targets, assumed, connect, everywhere=where.namespace is None)
        raise Exit(_audit(census, inspector, strict=strict, as_json=as_json))

    if inventory and not (archs or gpu):
        gpu = ["all"]
    questions = read_questions(archs, gpu, version, inventory)
    if strict and not questions:
        raise InputError("--strict has no verdict to go by.", "Name GPUs with --archs, --gpu or --inventory.")
    subjects = inspector.read(targets, [question.gpu for question in questions], cpu, remote=remote)
    _print_subjects(subjects, questions, version, show_all=show_all, as_json=as_json)
    fails = any(_fails(subject, questions, strict=strict) for subject in subjects)
    raise Exit(int(fails))


def _audit(census: Census, inspector: Inspector, *, strict: bool, as_json: bool) -> int:
    """Judge the images of the census, print the result, and return the exit code."""
    print_findings(census.findings)
    result = audit(census, inspector, strict=strict)
    if as_json:
        print_json(result.to_json())
    else:
        print_audit(result)
    return int(result.fails)


def _fails(subject: Subject, questions: list[Question], *, strict: bool) -> bool:
    answers = {question.verdict_on(subject).verdict for question in questions}
    return subject.fails_to_load or "missing" in answers or (strict and answers != {"native"})


def _print_subjects(
    subjects: list[Subject], questions: list[Question], driver: Version | None, *, show_all: bool, as_json: bool
) -> None:
    for place, subject in enumerate(subjects):
        warn_of_skipped(subject)
        if not as_json:
            if place:
                print()
            print_subject(subject, questions, driver, show_all=show_all, named=len(subjects) > 1)
    if as_json:
        documents = [document(subject, questions) for subject in subjects]
        print_json(documents[0] if len(documents) == 1 else {"version": FORMAT_VERSION, "targets": documents})
