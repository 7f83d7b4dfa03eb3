"""What a user asks of an image, parsed and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gpuimg.cuda.arch import ArchList
from gpuimg.cuda.version import Version
from gpuimg.image.plan.features import choose_features
from gpuimg.image.plan.recipes import Recipe, recipe_named
from gpuimg.profiles import Profile

Method = Literal["source", "wheel", "auto"]


@dataclass(frozen=True)
class Extension:
    """A package to compile against the image's torch."""

    name: str
    requirement: str = ""  # what pip fetches, unless there is a folder or gpuimg knows its repository
    folder: Path | None = None


@dataclass(frozen=True)
class Secret:
    """A file or variable that the build can read, and that no layer keeps."""

    id: str
    file: Path | None = None
    variable: str = ""

    def __str__(self) -> str:
        return f"id={self.id},src={self.file}" if self.file else f"id={self.id},env={self.variable}"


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
    extensions: tuple[Extension, ...] = ()
    pip: tuple[str, ...] = ()
    apt: tuple[str, ...] = ()
    requirements: str = ""

    # Where things come from
    base_image: str = ""
    devel_image: str = ""
    index_url: str = ""
    torch_index_url: str = ""
    secrets: tuple[Secret, ...] = ()

    @property
    def recipe(self) -> Recipe:
        return recipe_named(self.profile.build.recipe)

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
