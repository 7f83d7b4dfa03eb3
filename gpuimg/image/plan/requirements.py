"""The Python packages that a user asks for, each with the place where it was written."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import unquote

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, Specifier, SpecifierSet

from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.image.plan.inputs import normalised, plain_text
from gpuimg.text.files import read_text
from gpuimg.text.values import host_path

TORCH_FAMILY = ("torch", "torchvision", "torchaudio")
EVERY_PYTHON = [Version.parse(f"3.{minor}") for minor in range(5, 20)]

_INCLUDE = re.compile(r"(-r|--requirement|-c|--constraint)[\s=]*(?!https?:)(\S.*)")
_INDEX = re.compile(r"(?:-i|--index-url|--extra-index-url|-f|--find-links)[\s=]*(\S+)")
_EDITABLE = re.compile(r"^(-e|--editable)[\s=]*")
_LOCAL = re.compile(r"(?:[\w.-]+\s*@\s*)??(?:file:(?://)?)?(?P<path>[^\[;#@]+?)(?:#[^\[;]*)?(?P<rest>\s*[\[;].*)?")
_TORCH_INDEX = re.compile(r"(?:/whl|/pytorch-wheels)/(?:nightly/|test/)?(cu\d+|cpu|rocm[\d.]+|xpu|torch_stable)\b")
_IS_LOCAL = re.compile(r"([\w.-]+\s*@\s*)?(file:|[./~])|[\w.-]+/|[\w.+-]+\.whl$")
_MAX_INCLUDE_DEPTH = 10


@dataclass(frozen=True)
class Line:
    """A package, an option or a local path, as a requirements file would hold it."""

    text: str
    place: str  # such as "line 3 of requirements.txt"
    requirement: Requirement | None = None
    path: Path | None = None  # of a local folder or wheel, whose `requirement` has only its extras and marker
    index: str = ""  # the index that this option names, or that this package must come from
    is_constraint: bool = False  # it limits a package's version, and installs nothing
    is_locked: bool = False  # it is installed as it is, without its own requirements
    declared: str = ""  # its text in pyproject.toml, which uv reads together with that file's sources

    def __str__(self) -> str:
        requirement = self.requirement
        if requirement and not (requirement.url or self.path):
            return f"{requirement.name}{requirement.specifier} ({self.place})"
        return f"{self.text} ({self.place})"

    @cached_property
    def name(self) -> str:
        return normalised(self.requirement.name) if self.requirement else ""

    @property
    def extras(self) -> tuple[str, ...]:
        return tuple(sorted(self.requirement.extras)) if self.requirement else ()

    @property
    def url(self) -> str:
        """The address of its repository or file, if it does not come from an index."""
        return (self.requirement and self.requirement.url) or ""

    @property
    def source(self) -> str:
        """What pip is to fetch for it, without a marker or options."""
        if not self.requirement:
            return ""
        return self.requirement.url or f"{self.name}{self.requirement.specifier}"

    @property
    def exact_version(self) -> str:
        """The one version that it allows, if so, with any ending such as +cu128."""
        pins = self.requirement.specifier if self.requirement else ()
        return next((pin.version for pin in pins if pin.operator in ("==", "===") and "*" not in pin.version), "")

    @property
    def is_option(self) -> bool:
        return self.text.startswith("-") and not (self.requirement or self.path)

    @property
    def is_pin(self) -> bool:
        """Whether it says more than the package's name."""
        return bool(self.requirement and (self.requirement.specifier or self.requirement.url))

    def asking(self, versions: str) -> "Line":
        """The same line for other versions, such as "==2.5.1", or for any."""
        assert self.requirement
        extras = f"[{','.join(self.extras)}]" if self.extras else ""
        marker = f" ; {self.requirement.marker}" if self.requirement.marker else ""
        line = parse_line(f"{self.name}{extras}{versions}{marker}", self.place)
        return replace(line, is_constraint=self.is_constraint, declared=self.declared and line.text)

    def clashes_with(self, other: "Line") -> bool:
        """Whether one names a version that the other rules out."""
        pairs = ((self, other), (other, self))
        return any(it.exact_version and not rest.allows(it.exact_version.partition("+")[0]) for it, rest in pairs)

    def allows(self, version: str) -> bool:
        """Whether a release fits. An ending such as +cu128 names a build of it, and does not count."""
        pins = self.requirement.specifier if self.requirement else ()
        return all(Specifier(str(pin).partition("+")[0]).contains(version, prereleases=True) for pin in pins)

    def allows_series(self, series: Version) -> bool:
        """Whether some release of a series such as 3.12 fits."""
        pins = self.requirement.specifier if self.requirement else ()
        named = [pin.version for pin in pins if re.fullmatch(rf"{re.escape(str(series))}\.\d+", pin.version)]
        return any(map(self.allows, [f"{series}.0", f"{series}.99", *named]))

    def needs_newer_than(self, version: Version) -> bool:
        """Whether its lower bound is above a release, as that of >=3.12.7 is above 3.12.3."""
        pins = self.requirement.specifier if self.requirement else ()
        floors = [f">={pin.version}" for pin in pins if pin.operator in (">=", ">", "~=", "==") and "*" not in str(pin)]
        return not SpecifierSet(",".join(floors)).contains(str(version))

    def applies(self, platform: str, python: Version | None = None) -> bool:
        """Whether its marker holds in an image for that CPU, with that Python or with any."""
        marker = self.requirement and self.requirement.marker
        if not marker:
            return True
        pythons = [python] if python else [it for it in EVERY_PYTHON if it.minor >= 8]
        try:
            return any(_holds(marker, platform, str(series)) for series in pythons)
        except (ValueError, KeyError) as error:
            raise InputError(f"The marker of {self} means nothing: {marker}", "Correct it.") from error


@cache  # A lock repeats a few markers many times.
def _holds(marker: Marker, platform: str, python: str) -> bool:
    return marker.evaluate(_image_environment(platform, python))


def _image_environment(platform: str, python: str) -> dict[str, str]:
    return {
        "implementation_name": "cpython",
        "implementation_version": f"{python}.99",
        "os_name": "posix",
        "platform_machine": platform,
        "platform_python_implementation": "CPython",
        "platform_release": "6",
        "platform_system": "Linux",
        "python_full_version": f"{python}.99",
        "python_version": python,
        "sys_platform": "linux",
    }


def parse_line(text: str, place: str, folder: Path = Path()) -> Line:
    """Parse one line of a requirements file. A local path is below `folder`."""
    text = plain_text(text.strip(), f"text at {place},")
    bare = _EDITABLE.sub("", _without_comment(text.partition(" --hash=")[0]))
    if index := _INDEX.fullmatch(bare):
        is_folder = re.match("-f|--find-links", bare) and not re.search(r"://|\$\{", index[1])
        return Line(text, place, index=host_path(index[1], folder) if is_folder else index[1])
    bare = re.sub(r"\s+--.*", "", bare)  # such as --hash
    if _IS_LOCAL.match(bare) and (local := _LOCAL.fullmatch(bare)):
        path = Path(host_path(local["path"], folder))
        return Line(text, place, _parse_requirement(f"local{local['rest'] or ''}"), path)
    # uv refuses -e for a remote package, and an image has no use for it.
    text = _EDITABLE.sub("", text)
    if requirement := _parse_requirement(bare):
        return Line(text, place, requirement)
    if not re.match(r"-|#|.*(://|\$\{)", text):
        fix = "Write one to a line, like numpy==2.1.0. `pip list --format freeze` writes such a file."
        raise InputError(f"{place[0].upper()}{place[1:]} is not a Python package: {text}", fix)
    return Line(text, place)


def _without_comment(text: str) -> str:
    return re.sub(r"(^|\s)#.*", "", text).strip()


def _parse_requirement(text: str) -> Requirement | None:
    try:
        is_bare_url = re.match(r"[a-z+]+://", text)
        requirement = Requirement(f"{name_in_url(text)} @ {text}" if is_bare_url else text)
        if wheel := re.search(r"/[^/-]+-([^/-]+)-[^/]+\.whl($|[#?])", unquote(requirement.url or "")):
            requirement.specifier = SpecifierSet(f"=={wheel[1]}")
    except (InvalidRequirement, InvalidSpecifier):
        return None
    return requirement


def torch_variant_of(index: str) -> str:
    """The variant, such as cu128, of one of PyTorch's indexes or a mirror of one. Empty for any other index."""
    named = _TORCH_INDEX.search(index)
    return named[1] if named else ""


def name_in_url(url: str) -> str:
    """The name that a package at this address most likely has: its #egg, or that of its repository or file."""
    if egg := re.search(r"[#&]egg=([\w.-]+)", url):
        return normalised(egg[1])
    file = re.sub(r"[@#?;\s].*", "", url.partition("://")[2].partition("/")[2]).rstrip("/").rpartition("/")[2]
    return normalised(file.partition("-")[0] if file.endswith(".whl") else re.sub(r"\.(git|tar\.gz|zip)$", "", file))


def read_requirements(path: Path, top: Path | None = None, depth: int = 0) -> Iterator[Line]:
    """Read a requirements file with those that it includes. `top` is the project that it is in, if any."""
    if depth > _MAX_INCLUDE_DEPTH:
        raise InputError(f"The requirements file {path} includes itself.", "Remove the -r line that leads back to it.")
    name = os.path.relpath(path, top) if top else path
    for number, text in logical_lines(read_text(path, "requirements file")):
        yield from expand_line(text, f"line {number} of {name}", path.parent, top, depth)


def expand_line(text: str, place: str, folder: Path, top: Path | None, depth: int = 0) -> Iterator[Line]:
    """Yield a line of a file in `folder` or, for -r and -c, the lines of the file that it names."""
    if include := _INCLUDE.fullmatch(_without_comment(text)):
        constrains = include[1] in ("-c", "--constraint")
        for line in read_requirements(folder / include[2], top, depth + 1):
            yield replace(line, is_constraint=line.is_constraint or constrains)
    elif _without_comment(text):
        # pip looks for a folder of links beside the file first, and for any other path where it runs.
        links = _INDEX.fullmatch(_without_comment(text))
        yield parse_line(text, place, folder if links and (folder / links[1]).is_dir() else top or Path())


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Join the lines that end in a backslash, and give each the number of its first."""
    first, parts = 1, []
    for number, line in enumerate([*text.replace("\xa0", " ").splitlines(), ""], 1):
        parts.append(line.strip().removesuffix("\\").strip())
        if not _without_comment(line).endswith("\\"):
            yield first, " ".join(parts).strip()
            first, parts = number + 1, []
