"""Building a plan: try all that is quick, compile, read the kernels that came out, and only then tag and push."""

import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from gpuimg import labels
from gpuimg.cuda.releases import PLATFORMS
from gpuimg.engine.build import BuildCall, untag
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding
from gpuimg.image.build.delivery import Delivery, check_options, rehearse
from gpuimg.image.build.passes import Passes
from gpuimg.image.build.progress import Status
from gpuimg.image.dockerfile.render import kernel_stages, render
from gpuimg.image.plan.planner import FullPlan
from gpuimg.kernels import Report, essentials, inspect_image, judge, remember
from gpuimg.profiles.model import LOCAL_REPOSITORY
from gpuimg.text.files import PACKAGE, cache_folder, write_file

_GB_NEEDED = {"source": 60, "wheel": 15}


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
    """The build of one plan. Its context, its log and, until it succeeds, its wheels are in a folder of the cache."""

    def __init__(self, plan: FullPlan, delivery: Delivery) -> None:
        self.plan, self.delivery = plan, delivery
        self.context = render(plan)
        check_options(delivery, self.context)
        name = f"{plan.request.profile.name}-{sha256(self.context.dockerfile.encode()).hexdigest()[:12]}"
        self.folder = cache_folder("builds") / name
        self.log = self.folder / "build.log"
        self.tags = delivery.tags or (plan.tag, plan.request.profile.local_image)
        self._unverified = f"{LOCAL_REPOSITORY}/unverified:{name}"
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

    def check(self, engine: Engine) -> list[str]:
        """Raise for what is sure to fail on this engine, and return warnings of what may."""
        return [*rehearse(self.delivery, engine), *self._warnings(engine)]

    def _warnings(self, engine: Engine) -> Iterator[str]:
        if self.delivery.builder:
            return
        root, needed = engine.info.get("DockerRootDir"), _GB_NEEDED[self.plan.method]
        if root and not engine.remote:
            with suppress(OSError):
                if (free := shutil.disk_usage(root).free // 10**9) < needed:
                    yield f"{root} has {free} GB free, and this build may take {needed}."
        if self.context.compiles and self._call.platform != f"linux/{engine.architecture}":
            yield f"The engine is {engine.architecture}, so it will emulate the compiler, for days. Use --builder."

    def run(self, engine: Engine, show: Callable[[Status], object]) -> Built:
        started = time.monotonic()
        self.write()
        passes = Passes(engine, self.log, show)
        if self.context.compiles:
            passes.run(replace(self._call, target="preflight"))

        wheels = self.delivery.wheels_out or self.folder / "wheels"
        with self._naming_the_wheels_on_failure(wheels):
            for name in self.context.wheels:
                passes.run(replace(self._call, target=f"{name}-wheel", export=wheels))
            report = self._read_kernels(engine, passes)
            findings = self._verify(report, passes)
            final = replace(self._call, tags=self.tags, labels={labels.KERNELS: essentials(report).to_text()})
            passes.run(final)
            image = engine.image(self.tags[0])
            if image is None:
                raise GpuimgError(f"The builder did not hand {self.tags[0]} to the engine.", f"See {self.log}")
        remember(image.id, report)
        untag(engine, self._unverified)
        shutil.rmtree(self.folder / "wheels", ignore_errors=True)

        self._publish(final, passes)
        findings += [Finding("build-warning", "warning", warning) for warning in passes.warnings]
        seconds = time.monotonic() - started
        return Built(image.id, self.tags, image.size, seconds, passes.compiled, passes.cache_hits, self.log, findings)

    @contextmanager
    def _naming_the_wheels_on_failure(self, folder: Path) -> Iterator[None]:
        try:
            yield
        except GpuimgError as error:
            if not (self.context.compiles and any(folder.glob("*.whl"))):
                raise
            kept = f"The finished wheels are kept. To build from them: --wheels {shlex.quote(str(folder))}"
            raise GpuimgError(error.problem, f"{error.fix}\n{kept}") from error

    def _read_kernels(self, engine: Engine, passes: Passes) -> Report:
        """Build the final stage, and read its GPU code: in the builder if the image's Python can run gpuimg."""
        if self.plan.release:
            dockerfile = self.folder / "kernels.Dockerfile"
            write_file(dockerfile, self.context.dockerfile + kernel_stages())
            folders = {**self._call.folders, "gpuimg-package": PACKAGE}
            passes.run(replace(self._call, dockerfile=dockerfile, folders=folders, export=self.folder))
            if text := (self.folder / "kernels.json").read_text():
                return Report.from_text(text)
        passes.run(replace(self._call, tags=[self._unverified]))
        passes.show(Status("reading the image's kernels"))
        return inspect_image(engine, self._unverified)

    def _verify(self, report: Report, passes: Passes) -> list[Finding]:
        request = self.plan.request
        verdicts = [judge(report, arch.plain, profile=request.profile.source) for arch in request.archs]
        for verdict in verdicts:
            if verdict.verdict == "missing" or not report.libraries:
                passes.run(replace(self._call, tags=[self._unverified]))
                raise GpuimgError(
                    f"The image that was built does not serve {verdict.arch}. {verdict.cause}",
                    f"It is kept as {self._unverified}. See whether the source sets archs of its own: {self.log}",
                )
        return [finding for verdict in verdicts if (finding := verdict.finding)]

    def _publish(self, final: BuildCall, passes: Passes) -> None:
        """Push the image and export the cache. Every step comes from the builder's cache."""
        delivery = self.delivery
        inline = [place for place in delivery.cache_to if "type=inline" in place]
        try:
            if delivery.push:
                passes.show(Status(f"pushing {self.tags[0]}"))
                passes.run(replace(final, push=True, attestations=delivery.attestations, cache_to=inline), "push")
            if delivery.cache_to:
                passes.run(replace(final, cache_to=delivery.cache_to), "export of the cache")
        except GpuimgError as error:
            raise GpuimgError(
                error.problem, f"The image is verified and kept as {self.tags[0]}. {error.fix}"
            ) from error
