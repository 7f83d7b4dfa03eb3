"""The setting that keeps gpuimg off the network."""

import os


def is_offline() -> bool:
    """Whether GPUIMG_OFFLINE forbids asking a registry or a model hub."""
    return os.environ.get("GPUIMG_OFFLINE", "").lower() not in ("", "0", "false", "no", "off")
