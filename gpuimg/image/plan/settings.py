"""What a user says about an image, as text: on the command line, under `build:` in gpuimg.yaml, or in its label."""

import json
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

from gpuimg import labels
from gpuimg.text.image_names import check_image
from gpuimg.text.values import host_path
from gpuimg.text.yaml_reader import About

Words = tuple[str, ...]

_FLAGS = {
    "build_vars": "--build-var",
    "drop": "--without",
    "extensions": "--extension",
    "keep": "--with",
    "secrets": "--secret",
    "version": "--app-version",
}
_PATHS = ("project", "requirements", "source", "wheels", "ca_bundle")


@dataclass(frozen=True, kw_only=True)
class ImageSettings:
    """The options of `gpuimg build` that describe an image. Those with an About are keys of `build:` too."""

    profile: str = ""  # its name if built in, else its path
    project: Annotated[str, About("A folder whose code and requirements go into the image.")] = ""
    method: Annotated[str, About("wheel, source or auto, which is the default.")] = ""
    archs: Annotated[Words, About("The archs to build for, if not those of its GPUs.")] = ()
    platform: str = ""
    version: Annotated[str, About("The app's release.")] = ""
    torch: Annotated[str, About("A release or series of torch, or nearest.")] = ""
    cuda: Annotated[str, About("A toolkit, such as 12.8.")] = ""
    python: Annotated[str, About("A Python, such as 3.13.")] = ""
    driver: Annotated[str, About("The oldest driver to serve, or any.")] = ""
    as_of: Annotated[str, About("The day as of which packages are resolved, or now.")] = ""

    lean: bool = False
    keep: Words = ()
    drop: Words = ()
    debug: bool = False
    build_vars: Words = ()
    jobs: int = 0

    extensions: Annotated[Words, About("Packages, git URLs or folders to compile against its torch.")] = ()
    pip: Annotated[Words, About("Python packages.")] = ()
    apt: Annotated[Words, About("System packages.")] = ()
    requirements: Annotated[Words, About("Requirements files.")] = ()

    source: str = ""
    wheels: str = ""
    base_image: Annotated[str, About("The final stage's base.", check_image)] = ""
    devel_image: Annotated[str, About("The image with the compiler.", check_image)] = ""
    index_url: Annotated[str, About("The package index.")] = ""
    torch_index_url: Annotated[str, About("The index of official wheels.")] = ""
    ca_bundle: Annotated[str, About("Certificates to trust while building.")] = ""
    secrets: Annotated[Words, About("Build secrets, such as id=netrc,src=FILE.")] = ()
    network: Annotated[str, About("The build's network, such as host.")] = ""

    @classmethod
    def of_image(cls, its_labels: Mapping[str, str]) -> "ImageSettings":
        """The settings that an image was built with. One from release 0.1.0 gives only its profile."""
        with suppress(KeyError, ValueError, AttributeError):
            stored = json.loads(its_labels[labels.BUILD])
            values: dict[str, Any] = {
                name: tuple(map(str, it)) if isinstance(it, list) else it for name, it in stored.items()
            }
            defaults = vars(cls())
            return cls(**{name: it for name, it in values.items() if type(it) is type(defaults.get(name, ...))})
        return cls(profile=its_labels.get(labels.PROFILE, ""))

    @property
    def given(self) -> dict[str, Any]:
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name))}

    def to_label(self) -> str:
        """JSON, with paths that hold from any folder and do not name the user's home."""
        home = json.dumps(f"{Path.home()}/").strip('"')
        return re.sub(f'(?<=["=]){re.escape(home)}', "~/", json.dumps(self.below(Path()).given))

    def overridden_by(self, other: "ImageSettings") -> "ImageSettings":
        return replace(self, **other.given)

    def below(self, folder: Path) -> "ImageSettings":
        """Make every path absolute, taking a relative one to be below `folder`."""

        def absolute(value: Any) -> Any:
            return tuple(map(absolute, value)) if isinstance(value, tuple) else host_path(value, folder)

        def with_absolute_file(secret: str) -> str:
            return re.sub(r"\b(src|source)=([^,]+)", lambda it: f"{it[1]}={absolute(it[2])}", secret)

        return replace(
            self,
            profile=absolute(self.profile) if "/" in self.profile else self.profile,
            **{name: absolute(value) for name, value in self.given.items() if name in _PATHS},
            extensions=tuple(absolute(it) if names_a_folder(it) else it for it in self.extensions),
            secrets=tuple(map(with_absolute_file, self.secrets)),
        )

    def command(self) -> str:
        """The shell line that builds an image with these settings."""
        options = self.given
        profile = options.pop("profile", "torch")
        subject = options.pop("project", "") if profile == "torch" else profile
        words = ["gpuimg", "build", *filter(None, [subject])]
        for name in sorted(options, key=lambda name: name != "archs"):
            flag, value = _FLAGS.get(name, f"--{name.replace('_', '-')}"), options[name]
            for item in value if isinstance(value, tuple) else [value]:
                words += [flag] if item is True else [flag, str(item)]
        return shlex.join(words)

    def for_other_gpus(self) -> "ImageSettings":
        """The settings without the archs, driver, platform and method, and without wheels built for the old archs."""
        return replace(self, archs=(), driver="", platform="", wheels="", method="auto")

    def command_for(self, arch: object, method: str = "auto") -> str:
        """The command that gives the same contents for another arch: by default, the cheapest one."""
        return replace(self.for_other_gpus(), archs=(str(arch),), method=method).below(Path()).command()


def names_a_folder(extension: str) -> bool:
    return extension.startswith((".", "~")) or ("/" in extension and "://" not in extension)
