"""Parsing the values that users give a build, so that none can break out of its place in a Dockerfile."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, get_args

from packaging.requirements import InvalidRequirement, Requirement

from gpuimg.cuda.releases import PLATFORMS
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.text.secrets import is_secret, mask_logins

Method = Literal["source", "wheel", "auto"]

CA_BUNDLE = "ca-bundle"

_APT_PACKAGE = re.compile(r"[a-z0-9][a-z0-9+.-]+(:[a-z0-9]+)?(=[A-Za-z0-9.+:~-]+)?")
_TAG = re.compile(
    r"([a-zA-Z0-9][a-zA-Z0-9.-]*(:[0-9]+)?/)?[a-z0-9]+(([./]|__?|-+)[a-z0-9]+)*(:\w[\w.-]{0,127})?", re.ASCII
)
_SET_BY_OPTIONS = {"TORCH_CUDA_ARCH_LIST": "--archs", "MAX_JOBS": "--jobs", "PYTORCH_BUILD_VERSION": "--torch"}


@dataclass(frozen=True)
class Secret:
    """A file or variable that the build can read, and that no layer keeps."""

    id: str
    file: Path | None = None
    variable: str = ""

    def __str__(self) -> str:
        return f"id={self.id},src={self.file}" if self.file else f"id={self.id},env={self.variable}"


def plain_text(text: str, what: str) -> str:
    """Return the text, or refuse it if it has a password or is more than one line."""
    if (hidden := mask_logins(text)) != text:
        fix = (
            "Put the login in a netrc file, and add: --secret id=netrc,src=$HOME/.netrc\n"
            "In a requirements file, ${NAME} can stand for a token. Export NAME, and add: --secret id=NAME"
        )
        raise InputError(f"The {what} {hidden!r} holds a login, which the image's history would keep.", fix)
    if not text.replace("\t", " ").isprintable():
        raise InputError(f"The {what} {text!r} has a line break or control character.", "Keep it to one line.")
    return text


def version(text: str | None, what: str) -> Version | None:
    """A version as users write it: 2.14, v2.14.1, 2.14.1+cu126, or cu126 for a toolkit."""
    if text is None or (what == "driver" and text.strip().lower() == "any"):
        return None
    plain = text.strip().lower().removeprefix("v").partition("+")[0]
    if what == "cuda" and plain.startswith("cu") and plain[2:].isdigit() and len(plain) > 4:
        plain = f"{plain[2:4]}.{plain[4:]}"
    try:
        version = Version.parse(plain)
    except InputError as error:
        example = {"torch": "2.14", "cuda": "12.8", "python": "3.12", "driver": "580, or any"}[what]
        raise InputError(f"--{what} {text!r} is not a version.", f"Write it like {example}.") from error
    return version.series if what == "python" else version


def day(text: str) -> date | None:
    """The value of --as-of. `now` and any day to come are None."""
    if text.strip().lower() == "now":
        return None
    try:
        parsed = date.fromisoformat(text.strip())
    except ValueError as error:
        raise InputError(f"--as-of {text!r} is not a day.", "Write it like 2023-06-01, or now.") from error
    return parsed if parsed <= date.today() else None


def platform(text: str) -> str:
    name = text.strip().lower().removeprefix("linux/").removesuffix("/v8")
    for cpu, named in PLATFORMS.items():
        if name in (cpu, named.removeprefix("linux/")):
            return cpu
    raise InputError(f"CUDA has no platform {text!r}.", f"Use --platform {' or '.join(PLATFORMS.values())}.")


def method(text: str) -> Method:
    methods: tuple[Method, ...] = get_args(Method)
    for known in methods:
        if text.strip().lower() == known:
            return known
    raise InputError(f"There is no method {text!r}.", f"Choose from {', '.join(methods)}.")


def normalised(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")


def requirement_name(line: str) -> str:
    match = re.match(r"\s*([A-Za-z0-9][\w.-]*)\s*($|[\[<>=!~;@#])", line)
    return normalised(match[1]) if match else ""


def pip_package(text: str) -> str:
    text = plain_text(text.strip(), "package")
    if not re.match(r"(git\+|https?://)\S+$", text):
        try:
            Requirement(text)
        except InvalidRequirement as error:
            fix = "Write it like 'transformers>=5', with one --pip for each package."
            raise InputError(f"{text!r} is not a Python package.", fix) from error
    return text


def apt_packages(lists: Iterable[str]) -> tuple[str, ...]:
    packages = tuple(word for text in lists for word in text.replace(",", " ").split())
    for package in packages:
        if not _APT_PACKAGE.fullmatch(package):
            raise InputError(f"{package!r} is not a system package.", "Write it like ffmpeg, or ffmpeg=VERSION.")
    return packages


def tag(text: str) -> str:
    """Check an image's tag. The engine would refuse a bad one only after the compile."""
    if not _TAG.fullmatch(text):
        raise InputError(f"{text!r} is not a name for an image.", "Write it like registry/name:tag, in small letters.")
    return text


def release_name(text: str) -> str:
    if not re.fullmatch(r"[0-9][0-9A-Za-z.-]{0,30}", text):
        raise InputError(f"The app's version {text!r} is not a release.", "Write it like 0.35.0, with no v.")
    return text


def url(text: str, option: str) -> str:
    if text and not re.fullmatch(r"https?://\S+", plain_text(text, option)):
        raise InputError(f"{option} {text!r} is not a URL.", "Write it like https://packages.example.com/simple.")
    return text


def variables(assignments: Iterable[str]) -> dict[str, str]:
    found = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise InputError(f"{name!r} is not a build variable.", "Write NAME=VALUE.")
        if name in _SET_BY_OPTIONS:
            raise InputError(f"{name} has an option of its own.", f"Use {_SET_BY_OPTIONS[name]}.")
        if is_secret(name, value):
            raise InputError(f"{name} looks like a secret, which a Dockerfile would keep.", f"Use --secret id={name}.")
        found[name] = plain_text(value, f"value of {name}")
    return found


def secret(text: str) -> Secret:
    """Parse a --secret: id=NAME,src=FILE, id=NAME,env=VARIABLE, or the bare name of a variable."""
    fields = dict(field.partition("=")[::2] for field in (text if "=" in text else f"id={text}").split(","))
    name, file = fields.pop("id", ""), fields.pop("src", "") or fields.pop("source", "")
    variable = fields.pop("env", name)
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or fields.keys() - {"type"}:
        # The text is not repeated: it may be the secret itself.
        raise InputError("A --secret is not in Docker's form.", "Write id=netrc,src=FILE or id=NAME,env=VARIABLE.")
    if file:
        return secret_file(name, Path(file))
    if variable not in os.environ:
        raise InputError(f"The secret {name} comes from the variable {variable}, which is not set.", "Export it.")
    return Secret(name, variable=variable)


def secret_file(name: str, path: Path) -> Secret:
    file = path.expanduser().absolute()
    if not file.is_file() or re.search(r'[,"]', str(file)):
        raise InputError(
            f"{path} cannot be the {name} file.", "Check that it exists, with no comma or quote in its path."
        )
    return Secret(name, file)
