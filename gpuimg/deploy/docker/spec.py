"""A container that is yet to be created, and whether an existing one is the same."""

import hashlib
import json
import os
from dataclasses import dataclass

from gpuimg import labels
from gpuimg.deploy.docker.arguments import command, image_name, options
from gpuimg.deploy.docker.gpu_routes import EngineSetup
from gpuimg.engine.records import Container, Image
from gpuimg.workload.model import Workload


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
        return ["--name", self.workload.name, "--label", f"{labels.SETTINGS}={self._digest}", *self._settings]

    def matches(self, container: Container, image: Image | None) -> bool:
        """Whether a container is what this would create. A secret that is not set just now is no change."""
        same_secrets = all(container.env.get(name) == value for name, value in self.secrets.items())
        same_image = not image or image.id.removeprefix("sha256:") == container.image_id.removeprefix("sha256:")
        return container.labels.get(labels.SETTINGS) == self._digest and same_secrets and same_image

    @property
    def _settings(self) -> list[str]:
        words = [word for option in options(self.workload, self.setup) for word in option]
        return words + command(self.workload, self.setup)

    @property
    def _digest(self) -> str:
        return hashlib.sha256(json.dumps([self._settings, self.workload.fetch_command]).encode()).hexdigest()[:16]
