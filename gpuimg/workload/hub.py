"""The user's settings for Hugging Face's hub, read as its own library reads them."""

import os
from contextlib import suppress
from pathlib import Path

from gpuimg.errors import GpuimgError
from gpuimg.text.files import read_text

TOKEN, ENDPOINT = "HF_TOKEN", "HF_ENDPOINT"
OLD_TOKEN = "HUGGING_FACE_HUB_TOKEN"  # The only name that its library knew until late 2023.
HOME = "HF_HOME"
# The variables that move each cache out of the home. The first that is set counts.
CACHE_VARIABLES = {"hub": ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "datasets": ("HF_DATASETS_CACHE",)}


def hub_token() -> str | None:
    """Return the token in the environment, or else the one that `hf auth login` stored."""
    if TOKEN in os.environ:
        return os.environ[TOKEN] or None
    path = os.environ.get("HF_TOKEN_PATH") or f"{_home()}/token"
    with suppress(GpuimgError, RuntimeError):
        return read_text(Path(path).expanduser(), "token").strip() or None
    return None


def cache_folders() -> dict[str, Path]:
    """Return the user's cache folders for models and data sets, by their names under HF_HOME. They may not exist."""
    folders = {}
    for name, variables in CACHE_VARIABLES.items():
        path = next(filter(None, map(os.environ.get, variables)), f"{_home()}/{name}")
        folders[name] = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 - Path's raises for ~nobody
    return folders


def _home() -> str:
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return os.environ.get(HOME) or f"{cache}/huggingface"
