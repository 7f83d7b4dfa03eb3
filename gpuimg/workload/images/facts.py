"""Whether an image serves a GPU, judged the same way wherever the facts about the image come from."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from gpuimg import labels
from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.toolkits import compatibility_floor, known_archs, last_driver_before, min_driver
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.findings import Finding, Severity
from gpuimg.gpus.assignment import Assignment
from gpuimg.gpus.model import Gpu
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.kernels.report import Report
from gpuimg.kernels.verdict import Verdict, judge, load_findings, with_loading
from gpuimg.profiles import OfficialImage, Profile
from gpuimg.profiles.model import parse_held_archs
from gpuimg.registry.documents import ImageConfig
from gpuimg.text.image_names import Repository, is_same_tag, tag_of
from gpuimg.workload.apps import app_of
from gpuimg.workload.images.driver_requirement import meets, required_cuda

_OLDER_IMAGE = "Upgrade the driver, or take an image for an older CUDA; `gpuimg build` chooses one."


@dataclass(frozen=True)
class ImageFacts:
    """What is known of an image. What is not known gives no finding."""

    name: str
    profile: Profile  # the profile that will run in it, for advice
    origin: Literal["table", "labels", "variables"] = "variables"  # of `archs` and `cuda`; variables are only a hint
    archs: Mapping[str, ArchList | None] = field(default_factory=dict)  # for each CPU platform that it is made for
    cuda: Version | None = None
    stated_driver: Version | None = None  # the oldest, where `cuda` does not decide it
    requirement: str = ""  # its NVIDIA_REQUIRE_CUDA
    cpu: str = ""  # the platform whose config and kernels were read
    kernels: Report | None = None
    unread: str = ""  # why reading the kernels failed
    other_tag: "ImageFacts | None" = None  # an official image of the same repository, to go by without `kernels`
    settings: ImageSettings | None = None  # those that gpuimg built it with

    @classmethod
    def from_table(cls, profile: Profile, image: OfficialImage) -> "ImageFacts":
        archs = {cpu: parse_held_archs(text) for cpu, text in image.archs.items()}
        return cls(image.name, profile, "table", archs, _version(image.cuda), _version(image.min_driver))

    @classmethod
    def from_config(
        cls, profile: Profile, name: str, config: ImageConfig, env: Mapping[str, str], cpus: Sequence[str] = ()
    ) -> "ImageFacts":
        """Read an image's config as it would run with `env`. `cpus` are its other platforms, if it has any."""
        its_labels = config.labels
        env = {**config.env, **env}
        archs = None
        with suppress(InputError):
            archs = parse_archs(its_labels.get(labels.ARCHS, ""))
        waived = env.get("NVIDIA_DISABLE_REQUIRE", "").lower() in ("1", "t", "true")
        return cls(
            name,
            profile,
            "labels" if labels.CUDA in its_labels else "variables",
            {**dict.fromkeys(cpus), config.cpu: archs} if config.cpu else {},
            _version(its_labels.get(labels.CUDA) or env.get("CUDA_VERSION", "")),
            _version(its_labels.get(labels.DRIVER, "")),
            requirement="" if waived else env.get("NVIDIA_REQUIRE_CUDA", "").strip(),
            cpu=config.cpu,
            settings=ImageSettings.of_image(its_labels) if labels.BUILD in its_labels else None,
        )

    @property
    def full_driver(self) -> Version:
        """The oldest driver that supports all of it."""
        if self.origin == "labels" and self.stated_driver:
            return self.stated_driver
        versions = [self.stated_driver, self.cuda and min_driver(self.cuda)]
        return max(filter(None, versions), default=Version.parse("0"))

    def archs_for(self, cpu: str | None = None) -> ArchList | None:
        """The archs that it holds for a CPU platform or, where that is unknown, for any."""
        lists = [archs for platform, archs in self.archs.items() if archs and cpu in (None, platform)]
        every = [arch for archs in lists for arch in archs]
        return ArchList.of(every, (arch for archs in lists for arch in archs.ptx)) if lists else None

    def served_archs(self) -> ArchList | None:
        """The archs on which no check fails or, if the checks rule out none, those of its labels."""
        known = {arch.plain for arch in known_archs()}
        served = {arch for arch in known if self.serves(Gpu("", arch=arch))}
        return ArchList.of(served) if served != known else self.archs_for()

    def serves(self, gpu: Gpu, cpu: str | None = None) -> bool:
        """Whether no check finds an error on this GPU. Load failures affect every GPU, so they are ignored here."""
        return all(finding.severity != "error" for finding in self._check_gpus(Assignment((gpu,)), cpu))

    def is_settled_for(self, gpus: Sequence[Gpu], cpu: str | None = None) -> bool:
        """Whether reading its layers would change nothing: its kernels are known, or it fails on all these GPUs."""
        return self.kernels is not None or (bool(gpus) and not any(self.serves(gpu, cpu) for gpu in gpus))

    def was_built_for(self, assignment: Assignment, cpu: str | None) -> bool:
        """Whether it is known to have machine code for these GPUs, and their driver to support it fully."""
        archs = self.archs_for(cpu)
        driver = assignment.driver
        if not archs or not self.cuda or (driver and driver < self.full_driver):
            return False
        return all(archs.runs_on(gpu.arch) for gpu in assignment.gpus if gpu.arch)

    def check(self, assignment: Assignment, cpu: str | None = None, *, enforced: bool = False) -> list[Finding]:
        """Check the image against GPUs and a CPU. `enforced` says that NVIDIA's toolkit acts on `requirement`."""
        kernels = self._kernels_for(cpu)
        faults = load_findings(kernels.loading) if kernels and assignment.count else []
        named = [replace(finding, cause=f"In {self.name}, {finding.cause}") for finding in faults]
        return [*self._check_gpus(assignment, cpu, enforced=enforced), *named]

    def _check_gpus(self, assignment: Assignment, cpu: str | None, *, enforced: bool = False) -> list[Finding]:
        findings = [*self._check_platform(assignment, cpu)]
        for gpu in {(gpu.arch, gpu.driver): gpu for gpu in assignment.gpus}.values():
            findings += self._check_kernels(gpu, gpu.arch, cpu) if gpu.arch else ()
        for gpu in assignment.gpus:
            findings += self._check_driver(gpu, enforced=enforced)
        return list(dict.fromkeys(findings))

    def verdict(self, gpu: Gpu, arch: Arch, cpu: str | None = None) -> Verdict:
        """Give the verdict for one GPU. The config can show `missing`; `native` and `jit` need kernels or a table."""
        if wrong := next(self._check_platform(Assignment((gpu,)), cpu), None):
            return Verdict(arch, "missing", cause=wrong.cause, fix=wrong.fix)
        if gpu.driver and (last := last_driver_before(gpu.driver, arch)):
            cause = f"Driver {gpu.driver} no longer supports GPUs of arch {arch}."
            return Verdict(arch, "missing", cause=cause, fix=f"Stay on driver {last}, the last that does.")
        if self.kernels:
            verdict = with_loading(self._judge(self.kernels, gpu, arch), self.kernels.loading)
        elif self.origin == "table" and (archs := self.archs_for(cpu or self.cpu)):
            verdict = self._verdict_of_table(archs, gpu, arch, cpu or self.cpu)
        else:
            verdict = Verdict(arch, "unknown", cause=self.unread or "Its kernels were not read.")
        finding = next(self._check_driver(gpu, enforced=False), None)
        if not finding or verdict.verdict == "missing":
            return verdict
        if finding.severity == "error":
            return Verdict(arch, "missing", cause=finding.cause, fix=finding.fix)
        return replace(verdict, warning=finding.cause)

    def _verdict_of_table(self, archs: ArchList, gpu: Gpu, arch: Arch, cpu: str) -> Verdict:
        if gap := next(self._check_table(gpu, arch, cpu), None):
            return Verdict(arch, "missing", cause=gap.cause, fix=gap.fix)
        return Verdict(arch, "native" if archs.runs_on(arch) else "jit", cause=f"It is built for {archs}.")

    def _judge(self, kernels: Report, gpu: Gpu, arch: Arch) -> Verdict:
        rebuild = self.settings.command_for if self.settings else None
        profile = self.profile.source if self.profile.can_be_built else ""
        return judge(kernels, arch, gpu.driver, profile=profile, rebuild=rebuild)

    def _check_platform(self, assignment: Assignment, cpu: str | None) -> Iterator[Finding]:
        if cpu and self.archs and cpu not in self.archs:
            cause = f"{self.name} is made for {' and '.join(self.archs)}, and the machine is {cpu}."
            fix = f"Take an image for linux/{cpu}."
            severity: Severity = "error" if assignment.count else "warning"  # Without a GPU it may be emulated.
            yield Finding("wrong-platform", severity, cause, fix)

    def _kernels_for(self, cpu: str | None) -> Report | None:
        return self.kernels if cpu in (None, self.cpu) or cpu not in self.archs else None

    def _check_kernels(self, gpu: Gpu, arch: Arch, cpu: str | None) -> Iterator[Finding]:
        # `archs` from labels do not count here: an image built on top inherits them, whatever it changed.
        kernels = self._kernels_for(cpu)
        if self.unread:
            yield Finding("kernels-unread", "warning", f"The image's kernels were not checked. {self.unread}")
        elif kernels and kernels.has_kernels_to_judge:
            if finding := self._judge(kernels, gpu, arch).finding:
                yield replace(finding, cause=f"{self.name} on {gpu}, which is {arch}: {finding.cause}")
        elif self.origin == "table":
            yield from self._check_table(gpu, arch, cpu)
        elif self.other_tag and not kernels:
            for finding in self.other_tag._check_table(gpu, arch, cpu):
                yield self._inferred(finding, self.other_tag, arch, cpu)

    def _check_table(self, gpu: Gpu, arch: Arch, cpu: str | None) -> Iterator[Finding]:
        if (archs := self.archs_for(cpu)) and not archs.serves(arch):
            held = ", ".join(map(str, archs))
            card = gpu if gpu.uuid else "The GPU"
            cause = f"{card} has compute capability {arch}, and {self.name} has kernels only for {held}."
            advice = app_of(self.profile).advice_for_old_card(min(archs)) if arch < min(archs) else None
            yield Finding("arch-missing", "error", cause, advice or self._advice_to_build(arch))

    def _advice_to_build(self, arch: Arch) -> str:
        if not self.profile.can_be_built:
            return f"Choose another GPU, or name an image for arch {arch} with --image."
        return f"Build one that has it: {ImageSettings(profile=self.profile.source).command_for(arch)}"

    def _inferred(self, finding: Finding, other: "ImageFacts", arch: Arch, cpu: str | None) -> Finding:
        """Infer a missing arch from another tag. That is certain only for an old arch, which no release restores."""
        if arch < min(other.archs_for(cpu) or [arch]) and _is_no_older(self.name, other.name):
            return replace(finding, cause=f"{finding.cause} {self.name} is no older.")
        fix = f"To be sure: gpuimg inspect {self.name} --archs {arch}"
        return Finding(finding.id, "warning", f"{finding.cause} {self.name} may have the same gap.", fix)

    def _check_driver(self, gpu: Gpu, *, enforced: bool) -> Iterator[Finding]:
        gpu = _with_comparable_driver(gpu)
        if not (driver := gpu.driver):
            return
        floor = max(filter(None, [self.cuda and compatibility_floor(self.cuda), self.stated_driver]), default=None)
        if self.requirement:
            if (met := meets(self.requirement, gpu)) is not True:
                cuda = required_cuda(self.requirement)
                # Only forward compatibility bridges two major versions, and consumer cards lack it.
                unbridged = gpu.is_consumer and cuda and driver < compatibility_floor(cuda)
                certain = met is False and (enforced or unbridged)
                outcome = "it will not run" if certain else "it may not run"
                cause = f"{self.name} requires {self.requirement.split()[0]}, which driver {driver} lacks: {outcome}."
                yield Finding("driver-too-old", "error" if certain else "warning", cause, _OLDER_IMAGE)
            return
        cause = f"{self.name} needs driver {self.full_driver} or newer, and the machine has {driver}."
        if floor and driver < floor:
            yield Finding("driver-too-old", "warning" if self.origin == "variables" else "error", cause, _OLDER_IMAGE)
        elif self.origin == "table" and driver < self.full_driver:
            cause += " It often runs all the same, except for kernels from PTX, and on a cluster's GeForce cards."
            yield Finding("driver-old", "warning", cause, _OLDER_IMAGE)


def official_images(profile: Profile) -> Sequence[ImageFacts]:
    return [ImageFacts.from_table(profile, image) for image in profile.images]


def official_image(profile: Profile, name: str) -> ImageFacts | None:
    """Look an image up in the profile's table, however its name is spelt."""
    return next((image for image in official_images(profile) if is_same_tag(image.name, name)), None)


def other_official_tag(profile: Profile, name: str) -> ImageFacts | None:
    """Find the table's nearest image of the same repository: the newest that is no newer than `name`, if any is."""
    related = [image for image in official_images(profile) if Repository.of(image.name) == Repository.of(name)]
    return next((image for image in related if _is_no_older(name, image.name)), related[-1] if related else None)


def _is_no_older(name: str, other: str) -> bool:
    """Whether the tags show that an image is of the same release as another, or a later one."""
    if tag_of(name).startswith(("latest", "nightly")):
        return True
    ours, theirs = (re.match(r"v?([0-9]{1,6}(\.[0-9]{1,6}){1,2})", tag_of(each)) for each in (name, other))
    return bool(ours and theirs and Version.parse(ours[1]) >= Version.parse(theirs[1]))


def _with_comparable_driver(gpu: Gpu) -> Gpu:
    """Replace a Jetson's driver version, which has its own numbering, with the one that its CUDA version implies."""
    return replace(gpu, driver=gpu.cuda and min_driver(gpu.cuda)) if gpu.is_jetson else gpu


def _version(text: str) -> Version | None:
    with suppress(InputError):
        return Version.parse(text)
    return None
