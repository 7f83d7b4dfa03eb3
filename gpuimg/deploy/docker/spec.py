"""A container that is yet to be created, and whether an existing one is the same."""

import hashlib
import json
import os
from dataclasses import dataclass, replace
from itertools import chain

from gpuimg import labels
from gpuimg.deploy.docker.arguments import command, image_name, options, settings
from gpuimg.deploy.docker.gpu_routes import EngineSetup
from gpuimg.engine.records import Container, Image
from gpuimg.workload.apps import app_of
from gpuimg.workload.model import Workload

# The probe follows from the GPUs, so a fixed text stands for it. Changing this one would replace every service.
_GPU_PROBE_IN_DIGEST = "if command -v nvidia-smi; then nvidia-smi -L; fi"


@dataclass(frozen=True)
class ContainerSpec:
    workload: Workload
    setup: EngineSetup
    may_build: bool = False  # whether gpuimg is to build its image

    @property
    def image(self) -> str:
        return image_name(self.workload, self.setup)

    @property
    def secrets(self) -> dict[str, str]:
        """The secrets that are set, by name."""
        values = os.environ | dict(self.workload.secret_values)
        return {name: values[name] for name in self.workload.secrets if name in values}

    @property
    def arguments(self) -> list[str]:
        """The arguments of `create` or `run`, apart from those that say how it is attached."""
        words = [*chain.from_iterable(options(self.workload, self.setup)), *command(self.workload, self.setup)]
        return ["--name", self.workload.name, "--label", f"{labels.SETTINGS}={self._digest}", *words]

    def matches(self, container: Container, image: Image | None) -> bool:
        """Whether a container is what this would create. A secret that is not set just now is no change."""
        same_secrets = all(container.env.get(name) == value for name, value in self.secrets.items())
        same_image = not image or image.id.removeprefix("sha256:") == container.image_id.removeprefix("sha256:")
        return container.labels.get(labels.SETTINGS) == self._digest and same_secrets and same_image

    @property
    def _digest(self) -> str:
        """A digest of what was asked for. Workarounds and live readings are left out, so they replace nothing."""
        workload = app_of(self.workload.profile).for_digest(replace(self.workload, live_args=()))
        words = [*chain.from_iterable(settings(workload, self.setup)), *command(workload, self.setup)]
        words = [word.replace(workload.gpu_probe, _GPU_PROBE_IN_DIGEST) for word in words]
        return hashlib.sha256(json.dumps([words, workload.fetch_command]).encode()).hexdigest()[:16]
