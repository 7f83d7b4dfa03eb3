"""Finding what a user names to inspect, and reading no more of it than the question needs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from gpuimg import labels
from gpuimg.background import in_background
from gpuimg.engine.client import Engine
from gpuimg.engine.compose import project_file_in
from gpuimg.engine.sif import is_sif
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Notify
from gpuimg.gpus.model import Gpu
from gpuimg.image.sif import inspect_sif, sif_config
from gpuimg.kernels.images import inspect_image, known_report
from gpuimg.kernels.paths import read_path
from gpuimg.kernels.remote import bytes_to_read, inspect_remote
from gpuimg.kernels.report import Report
from gpuimg.profiles import BUILT_IN, Profile, load_profile
from gpuimg.registry.documents import ImageConfig
from gpuimg.registry.offline import is_offline
from gpuimg.text.image_names import may_be_in_a_registry
from gpuimg.workload.images.facts import ImageFacts, official_image

if TYPE_CHECKING:
    from gpuimg.registry.images import Registries, RemoteImage

_LOOK_UPS_AT_ONCE = 8
_LOOKS_LIKE_A_PATH = re.compile(r"^[./~]|/$|^[^:]*\.(whl|zip|so(\.[0-9]+)*|[ao]|sif|tar|tgz|gz|xz|zst|cubin|fatbin)$")

_Source = Literal["path", "engine", "registry", "table"]
# Takes the total bytes to download, shows a progress bar, and yields a callback for each piece's size.
ShowDownload = Callable[[int], AbstractContextManager[Callable[[int], object] | None]]


@dataclass(frozen=True)
class Subject:
    """A path, or one platform of an image."""

    facts: ImageFacts
    source: _Source
    remote: RemoteImage | None = None

    @classmethod
    def of_image(cls, name: str, source: _Source, config: ImageConfig, cpus: Sequence[str] = ()) -> Subject:
        profile = config.labels.get(labels.PROFILE, "")
        profile = profile if re.fullmatch(r"\w[\w.-]*", profile) else ""  # It goes into commands that are suggested.
        return cls(ImageFacts.from_config(Profile(profile, source=profile), name, config, {}, cpus), source)

    @classmethod
    def of_path(cls, path: Path, cpu: str | None, name: str) -> Subject:
        report, saved = read_path(path, cpu)
        if saved and saved.config:
            return cls.of_image(name, "path", saved.config, saved.cpus).with_kernels(report)
        return cls(ImageFacts(name, Profile(""), kernels=report), "path")

    @classmethod
    def of_table(cls, name: str, cpu: str | None) -> Subject | None:
        """Look an official image up in the tables of the built-in profiles."""
        for profile in map(load_profile, BUILT_IN):
            if facts := official_image(profile, name):
                return cls(replace(facts, cpu=cpu if cpu and cpu in facts.archs else "amd64"), "table")
        return None

    @property
    def fails_to_load(self) -> bool:
        """Whether one of its packages cannot be imported, which fails it on every GPU."""
        return bool(self.facts.kernels and self.facts.kernels.loading.fails)

    def with_kernels(self, kernels: Report | None) -> Subject:
        return replace(self, facts=replace(self.facts, kernels=kernels))


@dataclass(frozen=True)
class Inspector:
    """Reads subjects, with the options that hold for all those of one command."""

    notify: Notify = lambda _: None
    show_download: ShowDownload = lambda _: nullcontext()
    complete: bool = False  # whether every library is wanted, and not just the verdicts

    def read(self, names: Sequence[str], gpus: Sequence[Gpu], cpu: str | None, *, remote: bool) -> list[Subject]:
        """Find every subject first, so that a wrong name fails before any download. Then read what `gpus` need."""
        subjects = [self._find(name, cpu, remote=remote) for name in names]
        for subject in subjects:
            _require_platform(subject, cpu)
            require_something_to_judge(subject, asks_of_gpus=bool(gpus))
        unread = [subject for subject in subjects if self.needs_layers(subject, gpus)]
        with self.downloading(unread) as read_layers:
            return [read_layers(subject) if subject in unread else subject for subject in subjects]

    def looking_up(
        self, wanted: Sequence[tuple[str, str]]
    ) -> AbstractContextManager[Mapping[tuple[str, str], Future[Subject]]]:
        """Start to read the configs of many images, each given by its name and a CPU."""
        registries = self._registries
        return in_background(lambda key: self._subject(registries.image(*key)), wanted, _LOOK_UPS_AT_ONCE)

    def needs_layers(self, subject: Subject, gpus: Sequence[Gpu], cpu: str | None = None) -> bool:
        return subject.remote is not None and not subject.facts.is_settled_for(() if self.complete else gpus, cpu)

    @contextmanager
    def downloading(self, subjects: Sequence[Subject]) -> Iterator[Callable[[Subject], Subject]]:
        """Announce the download for these images, and give the function that reads the layers of one."""
        if not subjects:
            yield lambda subject: subject
            return

        def read_layers(subject: Subject) -> Subject:
            assert subject.remote
            return subject.with_kernels(inspect_remote(subject.remote, on_bytes, complete=self.complete))

        with self.show_download(bytes_to_read(subject.remote for subject in subjects if subject.remote)) as on_bytes:
            yield read_layers

    def _subject(self, image: RemoteImage) -> Subject:
        """An image in a registry, with its kernels if the cache or gpuimg's record has them."""
        subject = Subject.of_image(image.name, "registry", image.config, image.cpus)
        return replace(subject, remote=image).with_kernels(known_report(image.config, complete=self.complete))

    @cached_property
    def _registries(self) -> Registries:
        from gpuimg.registry.images import Registries  # It brings an HTTP client, which a path does not need.

        if is_offline():
            raise InputError("GPUIMG_OFFLINE is set, so no registry is asked.", "Unset it.")
        return Registries(notify=self.notify)

    def _find(self, name: str, cpu: str | None, *, remote: bool) -> Subject:
        """Find a subject by name, trying in order: a path, a local image, a registry, and the profiles' tables."""
        if remote:
            return self._subject(self._registries.image(name, cpu))
        if is_sif(Path(name)):
            subject = Subject.of_image(name, "path", sif_config(Path(name)))
            return subject.with_kernels(inspect_sif(Path(name), self.notify, complete=self.complete))
        if name and (Path(name).exists() or _LOOKS_LIKE_A_PATH.search(name)):
            return Subject.of_path(Path(name), cpu, name)
        return self.find_image(name, cpu)

    def find_image(self, name: str, cpu: str | None) -> Subject:
        """Find the image that this machine would run: the engine's, else the registry's, else a table's."""
        may_ask = may_be_in_a_registry(name) and not is_offline()
        engine = self._engine
        if engine and (image := engine.image(name)) and (cpu in (None, image.architecture) or not may_ask):
            subject = Subject.of_image(name, "engine", ImageConfig.of_local(image))
            _require_platform(subject, cpu)
            return subject.with_kernels(inspect_image(engine, name, self.notify, complete=self.complete))
        absent = f"There is no file, folder or local image {name!r}{f' for linux/{cpu}' if cpu else ''}."
        if not may_ask:
            if listed := Subject.of_table(name, cpu):
                return listed
            raise self._not_asked(name, absent)
        try:
            return self._subject(self._registries.image(name, cpu))
        except GpuimgError as error:
            if listed := Subject.of_table(name, cpu):
                self.notify(f"Going by gpuimg's table. {error.problem}")
                return listed
            raise type(error)(f"{absent} {error.problem}", error.fix) from error

    def _not_asked(self, name: str, absent: str) -> InputError:
        if not self._engine:
            absent = f"There is no file or folder {name!r}, and without an engine it cannot be looked up as an image."
        if not may_be_in_a_registry(name):
            return InputError(absent, "Check the name." if self._engine else "Check the path, or start the engine.")
        pull = f", or run: {self._engine.program} pull {name}" if self._engine else "."
        return InputError(absent, f"Check the name. Unset GPUIMG_OFFLINE to ask its registry{pull}")

    @cached_property
    def _engine(self) -> Engine | None:
        return Engine.connect_if_any()


def require_something_to_judge(subject: Subject, *, asks_of_gpus: bool) -> None:
    """Refuse a folder that has nothing to judge. It is usually the wrong folder, and must not pass."""
    name, report = subject.facts.name, subject.facts.kernels
    if subject.source != "path" or not report or not Path(name).is_dir():
        return
    if report.has_kernels_to_judge or report.loading.fails or (report.loading.packages and not asks_of_gpus):
        return
    held = "GPU code" if report.loading.packages else "GPU code, and no installed package with a binary"
    fix = "Name the environment, such as .venv."
    if file := project_file_in(Path(name)):
        fix += f" For its Compose project, run: gpuimg inspect {file}"
    raise InputError(f"{name} holds no {held}, so there is nothing to judge.", fix)


def _require_platform(subject: Subject, cpu: str | None) -> None:
    name = subject.facts.name
    if cpu and not subject.facts.cpu:
        raise InputError(f"{name} is no image that names its platform.", "Leave --platform out.")
    if cpu and cpu != subject.facts.cpu:
        offered = " and ".join(f"linux/{each}" for each in subject.facts.archs)
        raise InputError(f"{name} has no platform linux/{cpu}, only {offered}.", "Choose another with --platform.")
