"""Finding a profile: a built-in one by its name, or a user's by its path."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import get_args

from gpuimg.errors import InputError
from gpuimg.profiles.model import Profile, RecipeName, parse_held_archs
from gpuimg.text.files import read_text
from gpuimg.text.values import host_path
from gpuimg.text.yaml_reader import Document, suggest

BUILT_IN = (*get_args(RecipeName), "sglang", "jupyter")


def load_profile(name_or_path: str | Path, folder: Path = Path()) -> Profile:
    """Load a built-in profile by name, or a user's by path. A relative path starts at `folder`."""
    text = str(name_or_path)
    if text.lower() in BUILT_IN:
        return _built_in(text.lower())
    path = Path(host_path(text, folder))
    if not text.lower().endswith((".yaml", ".yml")) and not path.is_file():
        looks_like_image = ":" in text or "/" in text
        other = f"To run an image, use: torch --image {text}" if looks_like_image else "Or give a YAML file's path."
        raise InputError(f"There is no profile {text!r}.", f"{suggest(text, BUILT_IN)} {other}")
    return _read(Document(read_text(path, "profile"), str(path)))


@cache
def _built_in(name: str) -> Profile:
    text = (Path(__file__).parent / "data" / f"{name}.yaml").read_text(encoding="utf-8")
    return _read(Document(text, name, trusted=True))


def _read(document: Document) -> Profile:
    profile = document.read(Profile)
    if profile:
        _check_consistency(profile, document)
    document.finish()
    assert profile
    return replace(profile, source=document.source)


def _check_consistency(profile: Profile, document: Document) -> None:
    texts = [*profile.args, *profile.env.values(), *profile.health.command]
    for key in ("model", "port"):
        if getattr(profile, key) is None and any(f"{{{key}}}" in text for text in texts):
            document.complain((key,), f"This key is missing, but {{{key}}} is used.", "Add it.")
    if profile.port is None and (profile.health.path or profile.app or profile.host_network):
        document.complain(("port",), "This key is missing, but the app is a server.", "Add the port that it uses.")
    if profile.group and not profile.health.path:
        document.complain(("group",), "The ranks cannot tell whether the server is up.", "Add `health.path`.")
    for key, variable in (("token", profile.token), ("api_key", profile.api_key)):
        if variable and variable not in profile.secrets:
            document.complain((key,), f"{variable} is not among the secrets.", "Add it to `secrets`.")
    for number, image in enumerate(profile.images, 1):
        for cpu, archs in image.archs.items():
            with document.blaming("images", str(number), "archs", cpu):
                parse_held_archs(archs)
