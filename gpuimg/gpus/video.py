"""Which containers work on video, and which GPUs can encode it."""

import re
from collections.abc import Sequence

from gpuimg.cuda.arch import Arch
from gpuimg.engine.gpu_access import GpuAccess
from gpuimg.gpus.model import Gpu
from gpuimg.text.image_names import Repository

CAPABILITY = "video"

_ENCODING_APPS = re.compile(
    r"\b(jellyfin|plex|pms|emby(server)?|immich-server|tdarr(_node)?|unmanic|ersatztv|fileflows|handbrake|ffmpeg)\b"
)
_DECODING_APPS = re.compile(r"\b(frigate|deepstream)\b")
# The chips that are made for computing alone, as the A100 and the H100, and the smallest ones.
_ARCHS_WITHOUT_ENCODER = (Arch(8, 0), Arch(9, 0), Arch(10, 0), Arch(10, 3))
_CARDS_WITHOUT_ENCODER = re.compile(r"\b(GT 10[13]0|MX ?[1-4][0-9]0|Orin Nano)\b")


def lacks_encoder(gpu: Gpu) -> bool:
    """Whether it is known to have no NVENC."""
    return gpu.arch in _ARCHS_WITHOUT_ENCODER or bool(_CARDS_WITHOUT_ENCODER.search(gpu.name or ""))


def encodes_video(image: str, command: Sequence[str], access: GpuAccess) -> bool:
    """Whether a container encodes: its image or command shows it, or it asks for video and is no known decoder."""
    if _ENCODING_APPS.search(_app(image)) or any("nvenc" in word.lower() for word in command):
        return True
    return CAPABILITY in access.requested_capabilities and not _DECODING_APPS.search(_app(image))


def works_on_video(image: str, command: Sequence[str], access: GpuAccess) -> bool:
    """Whether a container encodes or decodes video, and so needs the driver's video libraries."""
    decodes = _DECODING_APPS.search(_app(image)) or any(re.search("nvdec|cuvid", word.lower()) for word in command)
    return bool(decodes) or encodes_video(image, command, access)


def _app(image: str) -> str:
    return Repository.of(image).path.rpartition("/")[2]
