"""Where the facts about an image come from: its profile's table, an engine or a registry. Nothing is pulled."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from gpuimg import labels
from gpuimg.background import DeadlineError, within
from gpuimg.engine.client import Engine
from gpuimg.engine.connection import local_docker_listens
from gpuimg.errors import GpuimgError
from gpuimg.findings import Notify
from gpuimg.kernels.images import inspect_image, known_report
from gpuimg.profiles.model import LOCAL_REPOSITORY, Profile
from gpuimg.registry.documents import ImageConfig
from gpuimg.registry.images import Registries, RemoteImage
from gpuimg.registry.offline import is_offline
from gpuimg.text.image_names import Repository, may_be_in_a_registry, names_its_registry
from gpuimg.workload.images.facts import ImageFacts, official_image, other_official_tag

REGISTRY_SECONDS = 5


class ImageSources:
    """Reads images for one command. A registry that fails gives a note, and never an error."""

    def __init__(
        self,
        notify: Notify,
        connect: Callable[[], Engine | None],
        *,
        is_the_workloads_engine: bool,
        asks_registries: bool,
    ) -> None:
        """`connect` is called on first use. If the workloads run elsewhere, its images are only local copies."""
        self._notify, self._connect = notify, connect
        self._is_the_workloads_engine = is_the_workloads_engine
        self.asks_registries = asks_registries
        self._answers: dict[tuple[str, str], RemoteImage | None] = {}
        self._silent: set[str] = set()  # the registries that timed out

    @classmethod
    def at_hand(cls, notify: Notify, *, is_the_workloads_engine: bool) -> "ImageSources":
        """Read only from a Docker on this machine, and from no registry, so that nothing is waited for."""

        def connect() -> Engine | None:
            return Engine.connect_if_any() if local_docker_listens() else None

        return cls(notify, connect, is_the_workloads_engine=is_the_workloads_engine, asks_registries=False)

    @property
    def engine(self) -> Engine | None:
        """The engine that the workloads will run on, if it can be reached."""
        return self._engine if self._is_the_workloads_engine else None

    def built(self, profile: Profile) -> list[ImageFacts]:
        """List the images that gpuimg built there for a profile, newest first."""
        return built_images(self.engine, profile) if self.engine else []

    def read(
        self, profile: Profile, name: str, env: Mapping[str, str], cpu: str | None, *, with_kernels: bool
    ) -> ImageFacts | None:
        """Read an image as it would run with `env`, beyond what the profile's table says of it."""
        is_official = bool(official_image(profile, name))
        local = self._read_local(profile, name, env, with_kernels=with_kernels and not is_official)
        # A copy for another CPU says nothing of what another machine would pull.
        if local and (self._is_the_workloads_engine or cpu in (None, local.cpu)):
            return local
        return None if is_official else self._read_remote(profile, name, env, cpu or "amd64")

    def digest_of(self, profile: Profile, name: str) -> str | None:
        """Ask the registry for a tag's current digest, which covers all its platforms."""
        image = self._answer(name, "amd64", other_official_tag(profile, name))
        return image.digest if image else None

    def _read_local(
        self, profile: Profile, name: str, env: Mapping[str, str], *, with_kernels: bool
    ) -> ImageFacts | None:
        image = self._engine and self._engine.image(name)
        if not self._engine or not image:
            return None
        facts = ImageFacts.from_config(profile, name, ImageConfig.of_local(image), env)
        if not with_kernels:
            return facts
        try:
            report = inspect_image(self._engine, image.id, lambda text: self._notify(text.replace(image.id, name)))
            return replace(facts, kernels=report)
        except GpuimgError as error:
            return replace(facts, unread=error.problem)

    def _read_remote(self, profile: Profile, name: str, env: Mapping[str, str], cpu: str) -> ImageFacts | None:
        """Read an image's config from its registry. Its kernels come from its label, the cache or a related tag."""
        other_tag = other_official_tag(profile, name)
        if not (image := self._answer(name, cpu, other_tag)):
            return ImageFacts(name, profile, other_tag=other_tag) if other_tag else None
        facts = ImageFacts.from_config(profile, name, image.config, env, image.cpus)
        return replace(facts, kernels=known_report(image.config), other_tag=other_tag)

    def _answer(self, name: str, cpu: str, other_tag: ImageFacts | None) -> RemoteImage | None:
        if (name, cpu) not in self._answers:
            self._answers[name, cpu] = self._ask(name, cpu) if self._may_ask(name, other_tag) else None
        return self._answers[name, cpu]

    def _may_ask(self, name: str, other_tag: ImageFacts | None) -> bool:
        if not self.asks_registries or is_offline() or Repository.of(name).registry in self._silent:
            return False
        # Podman may find a short name in any registry that it is set to search.
        is_ambiguous = self.engine and self.engine.kind == "podman" and not names_its_registry(name) and not other_tag
        return may_be_in_a_registry(name) and not is_ambiguous

    def _ask(self, name: str, cpu: str) -> RemoteImage | None:
        registries, registry = self._registries, Repository.of(name).registry
        try:
            return within(REGISTRY_SECONDS, lambda: registries.image(name, cpu))
        except DeadlineError:
            self._silent.add(registry)
            reason = f"{registry} did not answer within {REGISTRY_SECONDS} s."
        except GpuimgError as error:
            reason = error.problem
        self._notify(f"Going on without the registry's word on {name}. {reason}")
        return None

    @cached_property
    def _engine(self) -> Engine | None:
        with suppress(GpuimgError):  # A broken engine is no reason to stop a command that can do without one.
            return self._connect()
        return None

    @cached_property
    def _registries(self) -> Registries:
        return Registries(self.engine.kind if self.engine else None)


def built_images(engine: Engine, profile: Profile) -> list[ImageFacts]:
    """List the local images that gpuimg built for a profile, newest first."""
    built = []
    for image in engine.images({labels.PROFILE: profile.name, labels.KERNELS: None}):
        # A user's image on top of ours inherits the labels, so the name counts too.
        if tags := [tag for tag in image.tags if tag.startswith(f"{LOCAL_REPOSITORY}/{profile.name}:")]:
            name = min(tags, key=lambda tag: tag == profile.local_image)
            built.append(ImageFacts.from_config(profile, name, ImageConfig.of_local(image), {}))
    return built
