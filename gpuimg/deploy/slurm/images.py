"""The images that Apptainer runs: a SIF, a saved image, or a registry's."""

import re
from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from gpuimg.engine import apptainer
from gpuimg.engine.sif import is_sif
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Notify
from gpuimg.image.sif import inspect_sif, sif_config, write_sif
from gpuimg.kernels.paths import read_path
from gpuimg.kernels.report import Report
from gpuimg.profiles import Profile
from gpuimg.registry.documents import ImageConfig
from gpuimg.text.files import cache_folder
from gpuimg.text.image_names import Repository, is_image_file, may_be_in_a_registry
from gpuimg.workload.images.facts import ImageFacts, official_image
from gpuimg.workload.images.sources import ImageSources

HOW_TO_BUILD = (
    "Where there is Docker or Podman, run: gpuimg build . --inventory cluster.json --output train.sif\n"
    "(`gpuimg gpus --json` writes cluster.json; on a cluster, add --slurm.) Copy the image here, and give --image."
)


class ApptainerImages(ImageSources):
    """Reads image files and, with `asks_registries`, registries. Apptainer cannot use an engine's images."""

    def __init__(self, notify: Notify, *, asks_registries: bool, converts: bool = False) -> None:
        """With `converts`, a registry's image becomes a SIF anyway, so its unknown kernels are read from that file."""
        super().__init__(notify, lambda: None, is_the_workloads_engine=False, asks_registries=asks_registries)
        self._converts = converts
        self._sifs: dict[tuple[str, str], Path] = {}
        self._files: dict[str, tuple[ImageConfig, Report | None, str]] = {}

    def read(
        self, profile: Profile, name: str, env: Mapping[str, str], cpu: str | None, *, with_kernels: bool
    ) -> ImageFacts | None:
        if not is_image_file(name):
            facts = super().read(profile, name, env, cpu, with_kernels=with_kernels)
            if not (self._converts and with_kernels) or (facts and facts.kernels) or official_image(profile, name):
                return facts
            converted = self.read(profile, str(self.as_sif(name, cpu)), env, cpu, with_kernels=True)
            return converted and replace(converted, name=name)
        if not with_kernels and is_sif(Path(name)):
            return ImageFacts.from_config(profile, name, sif_config(Path(name)), env)
        config, kernels, unread = self._read_file(name)
        return replace(ImageFacts.from_config(profile, name, config, env), kernels=kernels, unread=unread)

    def as_sif(self, name: str, cpu: str | None) -> Path:
        """Return the image as a SIF, converted once and cached, since a node may reach no registry."""
        if is_image_file(name) and is_sif(Path(name)):
            return Path(name)
        key = (name, cpu or "amd64")
        if key not in self._sifs:
            self._sifs[key] = self._convert(*key)
        return self._sifs[key]

    def _convert(self, name: str, cpu: str) -> Path:
        source = source_of(name)
        if is_image_file(name):
            config: ImageConfig | None = self._read_file(name)[0]
            size = Path(name).stat().st_size
        elif remote := self._ask(name, cpu) if self._may_ask(name, None) else None:
            config, size = remote.config, 2 * remote.size  # Its layers are compressed.
            source = f"docker://{Repository.of(name)}@{remote.digest}"
        else:
            config, size = None, 0
        stem = re.sub(r"[^\w.-]+", "_", name.rpartition("/")[2])[:64]
        file = cache_folder("sif") / f"{stem}-{sha256(ascii(config or name).encode()).hexdigest()[:12]}.sif"
        if not file.exists():
            apptainer.require(f"to convert {name}")
            apptainer.require_room(file.parent, size)
            self._notify(f"Converting {name} to {file}. This is done once for each image.")
            write_sif(source, config, file)
        elif not config and "@" not in name:
            self._notify(f"Taking {name} as it was when it was converted. To fetch it again, remove {file}")
        return file

    def _read_file(self, name: str) -> tuple[ImageConfig, Report | None, str]:
        """Return an image file's config, its kernels, and the reason if those could not be read."""
        if name not in self._files:
            self._files[name] = self._read_sif(Path(name)) if is_sif(Path(name)) else _read_archive(Path(name))
        return self._files[name]

    def _read_sif(self, path: Path) -> tuple[ImageConfig, Report | None, str]:
        config = sif_config(path)
        try:
            return config, inspect_sif(path, self._notify), ""
        except GpuimgError as error:
            return config, None, f"{error.problem} {error.fix}"


def _read_archive(path: Path) -> tuple[ImageConfig, Report, str]:
    if not path.exists():
        raise InputError(f"There is no image {path}.", "Check the path. `gpuimg build --output` writes one.")
    report, saved = read_path(path)
    if not saved or not saved.config:
        raise InputError(f"{path} is no SIF and no saved image.", "`gpuimg build --output` writes either.")
    return saved.config, report, ""


def source_of(name: str) -> str:
    """Name an image as Apptainer's commands take it."""
    if is_image_file(name):
        return name if is_sif(Path(name)) else apptainer.archive_source(Path(name))
    require_reachable(name)
    # Apptainer refuses a name with both a tag and a digest.
    return f"docker://{Repository.of(name)}@{name.partition('@')[2]}" if "@" in name else f"docker://{name}"


def require_reachable(name: str) -> None:
    if not is_image_file(name) and not may_be_in_a_registry(name):
        raise InputError(f"{name} could only be in a container engine, which is not used here.", HOW_TO_BUILD)
