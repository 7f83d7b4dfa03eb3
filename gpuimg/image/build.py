"""Building a plan: build, read the kernels that came out, and only then tag and push."""

import shlex
import shutil
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from gpuimg import labels
from gpuimg.cuda.releases import PLATFORMS
from gpuimg.engine.build import BuildCall, check_builder, run_build, untag
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError, InputError
from gpuimg.explain import explain_lines
from gpuimg.files import cache_folder, write_file
from gpuimg.findings import Finding
from gpuimg.image.plan import FullPlan
from gpuimg.image.progress import Progress, Status
from gpuimg.image.render import Context, render
from gpuimg.kernels import Report, essentials, inspect_image, judge, remember
from gpuimg.profiles.model import LOCAL_REPOSITORY

_GB_NEEDED = {"source": 60, "wheel": 15}


@dataclass(frozen=True)
class Delivery:
    """Where a build runs and where its results go. None of it changes the Dockerfile."""

    tags: Sequence[str] = ()
    push: bool = False
    wheels_out: Path | None = None
    builder: str = ""
    network: str = ""
    cache_from: Sequence[str] = ()
    cache_to: Sequence[str] = ()
    attestations: Sequence[str] = ()


@dataclass(frozen=True)
class Built:
    image_id: str
    tags: Sequence[str]
    size: int
    seconds: float
    compiled: int
    cache_hits: int
    log: Path
    findings: Sequence[Finding]


class Build:
    """The build of one plan. Its context and its log are kept in a folder of the cache."""

    def __init__(self, plan: FullPlan, delivery: Delivery) -> None:
        self.plan, self.delivery = plan, delivery
        self.context = render(plan)
        _check_delivery(delivery, self.context)
        digest = sha256(self.context.dockerfile.encode()).hexdigest()[:12]
        self.folder = cache_folder("builds") / f"{plan.request.profile.name}-{digest}"
        self.log = self.folder / "build.log"
        self.tags = delivery.tags or (plan.tag, plan.request.profile.local_image)
        self._call = BuildCall(
            self.folder / "context",
            self.context.folders,
            secrets=[str(secret) for secret in plan.request.secrets],
            platform=PLATFORMS[plan.request.platform],
            network=delivery.network,
            builder=delivery.builder,
            cache_from=delivery.cache_from,
        )

    def write(self) -> Path:
        """The build context. Local folders are handed to the builder where they are, not copied."""
        write_file(self._call.context / "Dockerfile", self.context.dockerfile)
        return self._call.context

    @property
    def command(self) -> str:
        """A shell line that builds the image without gpuimg."""
        delivery = self.delivery
        call = replace(
            self._call,
            tags=self.tags,
            push=delivery.push,
            cache_to=delivery.cache_to,
            attestations=delivery.attestations,
        )
        return shlex.join(["docker", *call.arguments("docker")])

    def warnings(self, engine: Engine) -> Iterator[str]:
        root, needed = engine.info.get("DockerRootDir"), _GB_NEEDED[self.plan.method]
        if root and not engine.remote and not self.delivery.builder:
            with suppress(OSError):
                if (free := shutil.disk_usage(root).free // 10**9) < needed:
                    yield f"{root} has {free} GB free, and this build may take {needed}."
        if (
            self.plan.method == "source"
            and not self.delivery.builder
            and self._call.platform != f"linux/{engine.architecture}"
        ):
            yield f"The engine is {engine.architecture}, so it will emulate the compiler, for days. Use --builder."

    def run(self, engine: Engine, show: Callable[[Status], object]) -> Built:
        delivery, started = self.delivery, time.monotonic()
        # Podman refuses some options: hear that before the hours of compiling.
        replace(self._call, attestations=delivery.attestations).arguments(engine.kind)
        check_builder(engine)
        self.write()
        write_file(self.log, "")
        unverified = f"{LOCAL_REPOSITORY}/unverified:{uuid.uuid4().hex[:12]}"
        passes = []
        try:
            # The wheels go out first, so that a failure in the final stage does not cost them.
            if delivery.wheels_out:
                passes.append(self._pass(engine, replace(self._call, export=("wheels", delivery.wheels_out)), show))
            passes.append(self._pass(engine, replace(self._call, tags=[unverified]), show))
            show(Status("reading the image's kernels"))
            report = inspect_image(engine, unverified)
            findings = self._verify(report)
            # From here on every step comes from the cache.
            final = replace(self._call, tags=self.tags, labels={labels.KERNELS: essentials(report).to_text()})
            self._pass(engine, replace(final, cache_to=delivery.cache_to), lambda _: None)
        finally:
            untag(engine, unverified)
        image = engine.image(self.tags[0])
        if image is None:
            raise GpuimgError(f"The builder did not hand {self.tags[0]} to the engine.", f"See {self.log}")
        remember(image.id, report)
        if delivery.push:
            show(Status(f"pushing {self.tags[0]}"))
            self._pass(engine, replace(final, push=True, attestations=delivery.attestations), lambda _: None)
        compiled, hits = sum(it.compiled for it in passes), sum(it.cache_hits for it in passes)
        return Built(image.id, self.tags, image.size, time.monotonic() - started, compiled, hits, self.log, findings)

    def _pass(self, engine: Engine, call: BuildCall, show: Callable[[Status], object]) -> Progress:
        progress = Progress()
        with self.log.open("ab", buffering=0) as log:

            def on_line(line: str) -> None:
                with suppress(OSError):  # A full home must not end the build.
                    log.write(f"{line}\n".encode())
                before = progress.status
                progress.feed(line, time.monotonic())
                if progress.status and progress.status != before:
                    show(progress.status)

            if not run_build(engine, call, on_line):
                raise self._failure(progress, "push" if call.push else "build")
        return progress

    def _failure(self, progress: Progress, what: str) -> GpuimgError:
        where = f" at {progress.failed_step}" if progress.failed_step else ""
        evidence = [f"> {line}" for line in progress.first_error()]
        causes = [f"{finding.cause}\n{finding.fix}" for finding in explain_lines(progress.failed_output)[:1]]
        resume = "The same command goes on from what is already built."
        return GpuimgError(
            "\n".join([f"The {what} failed{where}:", *evidence, *causes]), f"{resume} Full log: {self.log}"
        )

    def _verify(self, report: Report) -> list[Finding]:
        verdicts = [
            judge(report, arch.plain, profile=self.plan.request.profile.source) for arch in self.plan.request.archs
        ]
        for verdict in verdicts:
            if verdict.verdict == "missing" or not report.libraries:
                fix = f"It was not tagged. See whether the source sets archs of its own: {self.log}"
                raise GpuimgError(f"The image that was built does not serve {verdict.arch}. {verdict.cause}", fix)
        return [finding for verdict in verdicts if (finding := verdict.finding)]


def _check_delivery(delivery: Delivery, context: Context) -> None:
    if delivery.push and not delivery.tags:
        raise InputError("--push needs a name in a registry.", "Add --tag registry.example.com/team/torch:TAG")
    if delivery.attestations and not delivery.push:
        raise InputError(f"Only a registry keeps what --{delivery.attestations[0]} makes.", "Add --push and --tag.")
    if delivery.wheels_out and not context.has_wheels:
        raise InputError("This build compiles no wheel, so --wheels-out has none to write.", "Leave it out.")
    if delivery.wheels_out and delivery.wheels_out.exists() and not delivery.wheels_out.is_dir():
        raise InputError(f"--wheels-out {delivery.wheels_out} is a file.", "Name a folder.")
