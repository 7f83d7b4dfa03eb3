"""Where a build runs and where its results go, and the checks that all of that will work before hours are spent."""

import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpuimg.engine.build import BuildCall, check_builder, run_build, stores_images_in_engine
from gpuimg.engine.client import Engine
from gpuimg.engine.logins import stored_login
from gpuimg.errors import GpuimgError, InputError
from gpuimg.image.build.compile_cache import CompileCache
from gpuimg.image.build.output import check_output
from gpuimg.image.build.runner import TimeLimit
from gpuimg.image.dockerfile.render import BuildContext
from gpuimg.image.plan.planner import FullPlan
from gpuimg.registry.client import NoAnswerError, UnreachableError, push_refusal
from gpuimg.text.image_names import Repository


@dataclass(frozen=True)
class Delivery:
    """Where a build runs and where its results go. None of it changes the Dockerfile."""

    tags: Sequence[str] = ()
    push: bool = False
    wheels_out: Path | None = None
    output: Path | None = None  # a file to write the image to as well
    builder: str = ""
    network: str = ""
    cache_from: Sequence[str] = ()
    cache_to: Sequence[str] = ()
    attestations: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    compile_cache: CompileCache = field(default_factory=CompileCache)
    time_limit: TimeLimit = field(default_factory=TimeLimit)
    one_of_several_platforms: bool = False  # then the tags are given later, to all of them together

    def apart(self, plan: FullPlan) -> "Delivery":
        """Return the delivery for one image of several, with a wheel folder and an output file of its own."""
        ending = plan.tag.rpartition(":")[2]
        output = self.output and self.output.with_stem(f"{self.output.stem}-{ending}")
        return replace(self, wheels_out=self.wheels_out and self.wheels_out / ending, output=output)

    @property
    def inline_cache(self) -> list[str]:
        """The --cache-to that goes into the image itself."""
        return [place for place in self.cache_to if "type=inline" in place]

    @property
    def separate_cache(self) -> list[str]:
        return [place for place in self.cache_to if place not in self.inline_cache]


def check_options(delivery: Delivery, context: BuildContext) -> None:
    if delivery.push and not delivery.tags:
        raise InputError("--push needs a name in a registry.", "Add --tag registry.example.com/team/torch:TAG")
    if delivery.attestations and not delivery.push:
        raise InputError(f"Only a registry keeps what --{delivery.attestations[0]} makes.", "Add --push and --tag.")
    if delivery.output and delivery.one_of_several_platforms:
        raise InputError("--output holds the image of one platform.", "Name that one alone with --platform.")
    if delivery.wheels_out and not context.wheels:
        raise InputError("This build compiles no wheel, so --wheels-out has none to write.", "Leave it out.")
    if delivery.wheels_out and delivery.wheels_out.exists() and not delivery.wheels_out.is_dir():
        raise InputError(f"--wheels-out {delivery.wheels_out} is a file.", "Name a folder.")


def check_delivery(delivery: Delivery, engine: Engine) -> list[str]:
    """Try now what a build needs only at its end. Raises for what will fail, and returns warnings of the rest."""
    if delivery.one_of_several_platforms and not delivery.push:
        raise InputError("Only a registry keeps one tag for several platforms.", "Add --push and --tag, or name one.")
    check_builder(engine)
    if delivery.one_of_several_platforms and engine.kind == "podman":
        raise InputError("gpuimg joins platforms with Docker's buildx.", "Name one platform, or build with Docker.")
    _try_builder(delivery, engine)
    if delivery.wheels_out:
        _try_folder(delivery.wheels_out)
    return [*(check_output(delivery.output) if delivery.output else ()), *_try_registries(delivery, engine)]


def _try_builder(delivery: Delivery, engine: Engine) -> None:
    """Build an image of one file with the same kinds of export. The user's own cache is not overwritten."""
    exports_cache = bool(delivery.separate_cache)
    asked = ["cache-to"] * exports_cache + list(delivery.attestations)
    with tempfile.TemporaryDirectory() as folder:
        call = BuildCall(
            Path(folder),
            builder=delivery.builder,
            cache_to=[f"type=local,dest={folder}/cache"] * exports_cache,
            attestations=delivery.attestations,
        )
        call.arguments(engine.kind)  # This raises for an option that Podman lacks.
        if engine.kind == "podman" or not asked:
            return
        Path(folder, "Dockerfile").write_text("FROM scratch\nCOPY Dockerfile /\n")
        lines: list[str] = []
        if not run_build(engine, call, lines.append).succeeded:
            said = next((line for line in lines if line.startswith("ERROR")), " ".join(lines[-1:]))
            raise GpuimgError(
                f"The builder cannot do --{' and --'.join(asked)}, so nothing was built.\n> {said}",
                "Turn on Docker's containerd image store, or name another builder with --builder: "
                "`docker buildx create` makes one.",
            )


def _try_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to --wheels-out {folder}: {error.strerror}.", "Name another folder.") from error


def _try_registries(delivery: Delivery, engine: Engine) -> Iterator[str]:
    images = [*(delivery.tags if delivery.push else ()), *filter(None, map(_cache_image, delivery.cache_to))]
    if not images:
        return
    for repository in dict.fromkeys(map(Repository.of, images)):
        if repository.on_loopback and (engine.remote or delivery.builder not in ("", "default")):
            yield f"Cannot tell whether a push to {repository} will work, since the builder has a loopback of its own."
            continue
        login = stored_login(repository.registry, engine.kind)
        try:
            refusal = push_refusal(repository, login)
        except NoAnswerError as error:
            if isinstance(error, UnreachableError) and not _has_own_route(delivery, engine, repository):
                fix = "Check the name and the network, or build now and push later."
                raise GpuimgError(f"{error.problem} Nothing was built.", fix) from error
            yield f"Cannot tell whether a push to {repository} will work. {error.problem}"
            continue
        if refusal:
            who = "with the stored login" if login else "without a login"
            raise GpuimgError(
                f"A push to {repository} is refused {who}: {refusal}. Nothing was built.",
                f"Check the name, and log in: {engine.program} login {repository.registry}",
            )


def goes_straight_to_the_registry(delivery: Delivery, engine: Engine) -> bool:
    """Whether the image can be pushed without being loaded. This machine must then verify it in the registry."""
    if not delivery.push or delivery.output or stores_images_in_engine(engine, delivery.builder):
        return False
    repository = Repository.of(delivery.tags[0])
    try:
        return not push_refusal(repository, stored_login(repository.registry, engine.kind))
    except NoAnswerError:
        return False


def _cache_image(place: str) -> str:
    """The image in a --cache-to, if it is one in a registry."""
    if "=" not in place:
        return place
    reference = re.search(r"(?:^|,)ref=([^,]+)", place)
    return reference[1] if reference and "type=registry" in place else ""


def _has_own_route(delivery: Delivery, engine: Engine, repository: Repository) -> bool:
    """Whether the builder may reach a registry that this process cannot."""
    configured = (engine.info.get("RegistryConfig") or {}).get("IndexConfigs") or {}
    insecure = not configured.get(repository.registry, {}).get("Secure", True)
    return bool(delivery.builder or engine.remote or engine.info.get("HttpsProxy") or insecure)
