"""Building a plan: run the quick steps, compile, verify the image's kernels, and only then tag and push."""

import shlex
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from gpuimg import labels
from gpuimg.cuda.releases import PLATFORMS
from gpuimg.engine.build import BuildCall, join_images, stores_images_in_engine
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.findings import Finding, Notify
from gpuimg.image.build.delivery import Delivery, check_delivery, check_options, goes_straight_to_the_registry
from gpuimg.image.build.destination import (
    DeliveredImage,
    Destination,
    EngineDestination,
    RegistryDestination,
    read_pushed,
)
from gpuimg.image.build.image_labels import oci_labels
from gpuimg.image.build.progress import ShowStatus, Status
from gpuimg.image.build.runner import BuildRunner
from gpuimg.image.dockerfile.context import copy_file_sets, staged
from gpuimg.image.dockerfile.render import kernel_stages, render
from gpuimg.image.plan.planner import FullPlan
from gpuimg.kernels.images import record
from gpuimg.kernels.report import Report
from gpuimg.kernels.verdict import judge, load_findings
from gpuimg.profiles.model import LOCAL_REPOSITORY
from gpuimg.text.files import PACKAGE, cache_folder, write_file
from gpuimg.text.image_names import Repository, tag_or_digest


@dataclass(frozen=True)
class Built:
    delivered: DeliveredImage
    tags: Sequence[str]
    seconds: float
    compiled: int
    cache_hits: int
    log: Path
    findings: Sequence[Finding]
    warnings: Sequence[str]  # each was passed to `warn` when it arose


class Build:
    """The build of one plan. Its context, its log and, until it succeeds, its wheels are in a folder of the cache."""

    def __init__(self, plan: FullPlan, delivery: Delivery) -> None:
        self.plan, self.delivery = plan, delivery
        self.context = render(plan)
        check_options(delivery, self.context)
        self.platform = PLATFORMS[plan.request.platform]
        origins = [files.folder for files in self.context.file_sets.values()]
        digest = sha256(f"{self.platform}{origins}{self.context.dockerfile}".encode()).hexdigest()
        name = f"{plan.request.profile.name}-{digest[:12]}"
        self.folder = cache_folder("builds") / name
        self.log = self.folder / "build.log"
        self.tags = delivery.tags or plan.tags
        settings = replace(plan.request.settings, network=delivery.network or plan.request.settings.network)
        self._labels = {**oci_labels(plan, self.context), **delivery.labels, labels.BUILD: settings.to_label()}
        self._labels |= {labels.ENVIRONMENT: plan.environment} if plan.environment else {}
        self._unverified_name = f"{LOCAL_REPOSITORY}/unverified:{name}"
        self._call = BuildCall(
            self.folder / "context",
            self.context.folders,
            secrets=[str(secret) for secret in plan.request.secrets],
            platform=self.platform,
            network=settings.network,
            builder=delivery.builder,
            cache_from=delivery.cache_from,
        )

    def write(self) -> Path:
        """Write the build context, for a build without gpuimg. A folder that is taken whole is not copied."""
        write_file(self._call.context / "Dockerfile", self.context.dockerfile)
        folders = copy_file_sets(self.context, self._call.context)
        self._call = replace(self._call, folders={stage: folders[stage] for stage in self.context.folders})
        return self._call.context

    @property
    def command(self) -> str:
        """A shell line that builds the image without gpuimg."""
        delivery = self.delivery
        call = replace(
            self._call,
            tags=self.tags,
            labels=delivery.labels,
            push=delivery.push,
            cache_to=delivery.cache_to,
            attestations=delivery.attestations,
        )
        return shlex.join(["docker", *call.arguments("docker")])

    def check(self, engine: Engine) -> list[str]:
        """Raise for what is sure to fail on this engine, and return warnings of what may."""
        return [*check_delivery(self.delivery, engine), *self._warnings(engine)]

    def _warnings(self, engine: Engine) -> Iterator[str]:
        if not stores_images_in_engine(engine, self.delivery.builder):
            return
        root, needed = engine.info.get("DockerRootDir"), self.plan.disk_gb
        if root and not engine.remote:
            with suppress(OSError):
                if (free := shutil.disk_usage(root).free // 10**9) < needed:
                    yield f"{root} has {free} GB free, and this build may take {needed}."
        if self.context.compiles and self.platform != f"linux/{engine.architecture}":
            yield f"The engine is {engine.architecture}, so it will emulate the compiler, for days. Use --builder."

    def preflight(self, engine: Engine, show: ShowStatus, warn: Notify) -> None:
        """Run all the steps that can fail before a compile."""
        with staged(self.context) as folders:
            self._preflight(BuildRunner(engine, self.log, show, warn, self.delivery.time_limit), folders)

    def _preflight(self, runner: BuildRunner, folders: Mapping[str, Path]) -> None:
        write_file(self._call.context / "Dockerfile", self.context.dockerfile)
        if self.context.compiles:
            runner.run(replace(self._call, folders=folders, target="preflight"))

    def run(self, engine: Engine, show: ShowStatus, warn: Notify) -> Built:
        with staged(self.context) as folders:
            return self._run(BuildRunner(engine, self.log, show, warn, self.delivery.time_limit), folders)

    def _run(self, runner: BuildRunner, folders: Mapping[str, Path]) -> Built:
        started, delivery, engine = time.monotonic(), self.delivery, runner.engine
        self._preflight(runner, folders)
        call = replace(self._call, folders=folders, secret_texts=delivery.compile_cache.secrets)
        destination: Destination = EngineDestination(runner, call, delivery, self._unverified_name)
        if goes_straight_to_the_registry(delivery, engine):
            destination = RegistryDestination(runner, call, delivery)

        wheels = delivery.wheels_out or self.folder / "wheels"
        sharing = delivery.compile_cache.shared(runner, call, self.context.base_image)
        with self._naming_the_wheels_on_failure(wheels):
            with sharing if self.context.compiles else nullcontext():
                self._compile(call, runner, wheels)
                report = self._read_kernels(call, runner, destination)
            findings = self._verify(report, destination)
            all_labels = self._labels | {labels.KERNELS: record(report, destination.unverified.layers)}
            delivered = destination.deliver(
                replace(call, tags=self._own_tags, labels=all_labels, cache_to=delivery.inline_cache)
            )
        shutil.rmtree(self.folder / "wheels", ignore_errors=True)

        if list(delivered.layers) != list(destination.unverified.layers):
            raise GpuimgError(
                f"{self.tags[0]} has other layers than the image that was verified.",
                "The builder lost its cache meanwhile, or a base image moved. Run the same command again.",
            )
        self._export_the_cache(call, runner)
        seconds = time.monotonic() - started
        return Built(
            delivered, self.tags, seconds, runner.compiled, runner.cache_hits, self.log, findings, runner.warnings
        )

    def _compile(self, call: BuildCall, runner: BuildRunner, wheels: Path) -> None:
        """Build the wheels into a folder. The others' requirements are resolved as soon as there is a torch."""
        names = self.context.wheels
        if "torch" in names:
            runner.run(replace(call, target="torch-wheel", export=wheels))
        if self.context.has_metadata_preflight:
            runner.run(replace(call, target="metadata-preflight"))
        for name in names:
            if name != "torch":
                runner.run(replace(call, target=f"{name}-wheel", export=wheels))

    @property
    def _own_tags(self) -> Sequence[str]:
        """The tags of this image. One of several platforms gets TAG-CPU, since an engine pushes only tags."""
        if not self.delivery.one_of_several_platforms:
            return self.tags
        return [f"{Repository.of(self.tags[0])}:{tag_or_digest(self.tags[0])}-{self.platform.removeprefix('linux/')}"]

    @contextmanager
    def _naming_the_wheels_on_failure(self, folder: Path) -> Iterator[None]:
        try:
            yield
        except GpuimgError as error:
            if not (self.context.compiles and any(folder.glob("*.whl"))):
                raise
            kept = f"The finished wheels are kept. To build from them: --wheels {shlex.quote(str(folder))}"
            raise GpuimgError(error.problem, f"{error.fix}\n{kept}") from error

    def _read_kernels(self, call: BuildCall, runner: BuildRunner, destination: Destination) -> Report:
        """Build the final stage, and read its GPU code and its loading: in the builder if the image has Python."""
        if not self.plan.request.recipe.without_torch:
            dockerfile = self.folder / "kernels.Dockerfile"
            write_file(dockerfile, self.context.dockerfile + kernel_stages())
            folders = {**call.folders, "gpuimg-package": PACKAGE}
            runner.run(replace(call, dockerfile=dockerfile, folders=folders, export=self.folder))
            return Report.from_text((self.folder / "kernels.json").read_text())
        runner.show(Status(f"reading the kernels of {destination.unverified.name}"))
        return destination.read_kernels()

    def _verify(self, report: Report, destination: Destination) -> list[Finding]:
        request = self.plan.request
        verdicts = [judge(report, arch.plain, rebuild=request.settings.command_for) for arch in request.archs]
        for verdict in verdicts:
            if verdict.verdict == "missing" or not (report.libraries or request.is_torch_free):
                name = destination.unverified.name
                raise GpuimgError(
                    f"The image that was built does not serve {verdict.arch}. {verdict.cause}",
                    f"It is kept as {name}. See whether the source sets archs of its own: {self.log}",
                )
        of_loading = load_findings(report.loading)
        if failures := [finding for finding in of_loading if finding.severity == "error"]:
            causes, fixes = "\n".join(each.cause for each in failures), "\n".join(each.fix for each in failures)
            raise GpuimgError(
                f"The image that was built has packages that cannot be imported.\n{causes}",
                f"{fixes}\nThe image is kept as {destination.unverified.name}.",
            )
        return [*(finding for verdict in verdicts if (finding := verdict.finding)), *of_loading]

    def _export_the_cache(self, call: BuildCall, runner: BuildRunner) -> None:
        if not self.delivery.separate_cache:
            return
        try:
            runner.run(replace(call, cache_to=self.delivery.separate_cache), "export of the cache")
        except GpuimgError as error:
            raise GpuimgError(
                error.problem, f"The image is verified and kept as {self.tags[0]}. {error.fix}"
            ) from error


def join_platforms(engine: Engine, builds: Sequence[Build], results: Sequence[Built]) -> str:
    """Tag the pushed images as one, check that each platform then gets its own, and return the tag's digest.

    Each platform has had a plan, a build and a verification of its own.
    """
    delivery = builds[0].delivery
    tag = delivery.tags[0]
    images = [f"{Repository.of(tag)}@{built.delivered.digest}" for built in results]
    join_images(engine, delivery.builder, images, delivery.tags)
    for build, built in zip(builds, results, strict=True):
        image = read_pushed(engine, tag, build.platform)
        if list(image.config.layers) != list(built.delivered.layers):
            problem = f"For {build.platform}, {tag} is not the image that was verified."
            raise GpuimgError(problem, "Check that no other job pushes the same tag, and run the command again.")
    return image.digest
