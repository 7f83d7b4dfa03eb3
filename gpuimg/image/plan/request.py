"""What a user asks of an image, parsed and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path

from gpuimg.cuda.arch import ArchList
from gpuimg.cuda.version import Version
from gpuimg.image.plan import inputs
from gpuimg.image.plan.features import choose_features
from gpuimg.image.plan.inputs import Method, Secret
from gpuimg.image.plan.project.files import FileSet
from gpuimg.image.plan.project.model import Project
from gpuimg.image.plan.recipes import Recipe, recipe_named
from gpuimg.image.plan.requirements import Line, parse_line
from gpuimg.image.plan.settings import ImageSettings
from gpuimg.profiles import Profile, load_profile


@dataclass(frozen=True)
class Extension:
    """A package to compile against the image's torch."""

    name: str
    requirement: str = ""  # what pip fetches, unless there is a folder or gpuimg knows its repository
    files: FileSet | None = None  # those of its folder


@dataclass(frozen=True)
class Request:
    profile: Profile
    archs: ArchList
    method: Method = "source"
    platform: str = "x86_64"
    card_names: str = ""  # any text that names the cards which the archs stand for

    # Pins. A short one names a series: torch 2.14 is any 2.14.x.
    torch: Version | None = None
    cuda: Version | None = None
    python: Version | None = None
    driver: Version | None = None
    python_ranges: tuple[Line, ...] = ()  # what a project allows
    cuda_range: Line | None = None
    as_of: date | None = None  # the day whose releases to take
    wants_nearest: bool = False  # --torch nearest

    # Filled in by overrides.py and trial.py
    overrides_torch: bool = False  # whether the files' pins of torch were lifted
    nearest_to: Version | None = None  # the release of torch to stay close to
    python_near: Version | None = None
    is_torch_free: bool = False
    versions: Mapping[str, str] = field(default_factory=dict)  # of each resolved package; "" if not known yet
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    # How torch is compiled
    lean: bool = False
    keep: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    debug: bool = False
    jobs: int | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    source: Path | None = None
    wheels: Mapping[str, Path] = field(default_factory=dict)  # built earlier, by package

    # What else the image holds
    project: Project | None = None
    extensions: tuple[Extension, ...] = ()
    requirements: tuple[Line, ...] = ()  # of the project and of requirements files
    pip: tuple[Line, ...] = ()
    apt: tuple[str, ...] = ()

    # Where things come from
    base_image: str = ""
    devel_image: str = ""
    index_url: str = ""
    torch_index_url: str = ""
    secrets: tuple[Secret, ...] = ()

    settings: ImageSettings = field(default_factory=ImageSettings)  # all this as the user gave it

    @property
    def recipe(self) -> Recipe:
        return recipe_named(self.profile.build.recipe)

    @property
    def app_version(self) -> str:
        """The release of the profile's app. A profile that names none has the built-in profile's."""
        build = self.profile.build
        return inputs.release_name(build.version) if build.version else load_profile(build.recipe).build.version

    @property
    def has_torch(self) -> bool:
        return not (self.recipe.without_torch or self.is_torch_free)

    @property
    def is_locked(self) -> bool:
        return bool(self.project and self.project.dependencies.are_locked)

    @cached_property
    def profile_packages(self) -> list[Line]:
        place = f"the {self.profile.name} profile"
        return [parse_line(inputs.pip_package(text), place) for text in self.profile.build.pip]

    def lines_for(self, python: Version | None = None) -> list[Line]:
        """All the request's lines whose markers hold in the image: with that Python, or with any if it is None."""
        if python not in self._applying:
            lines = (*self.requirements, *self.profile_packages, *self.pip)
            self._applying[python] = [line for line in lines if line.applies(self.platform, python)]
        return self._applying[python]

    @cached_property
    def _applying(self) -> dict[Version | None, list[Line]]:
        return {}

    def without(self, line: Line) -> "Request":
        return replace(
            self,
            requirements=tuple(other for other in self.requirements if other is not line),
            pip=tuple(other for other in self.pip if other is not line),
            python_ranges=tuple(other for other in self.python_ranges if other is not line),
            cuda_range=None if line is self.cuda_range else self.cuda_range,
        )

    @property
    def features(self) -> frozenset[str]:
        return choose_features(self.archs, lean=self.lean, keep=self.keep, drop=self.drop)

    @property
    def source_only(self) -> list[str]:
        """What was asked for that an official wheel cannot give."""
        asked = {
            "+PTX": self.archs.ptx,
            "--lean": self.lean,
            "--without": self.drop,
            "--debug": self.debug,
            "--source": self.source,
            "--wheels": "torch" in self.wheels,
        }
        return [what for what, value in asked.items() if value]
